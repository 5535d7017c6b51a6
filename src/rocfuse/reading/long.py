"""Long form, with a row for each case and detector, read as a row for each case."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, warn
from rocfuse.common.wording import counted, quoted
from rocfuse.encoding.encoding import name_order
from rocfuse.reading.cells import as_text, read_identifiers
from rocfuse.reading.options import Expected
from rocfuse.reading.table import Batch, Style, Table, check_width, loosely

MAX_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class _Placed:
    """A column of the wide table: the rows of a source column that fill it, and their cases."""

    source: _Loaded
    name: str
    rows: Array
    cases: Array


class _Loaded:
    """Whole columns as text."""

    def __init__(self, table: Table, ids: Sequence[str], others: Sequence[str]) -> None:
        parts, self._wheres = [], []
        self.styles: dict[str, Style] = {}
        for batch in table.batches([*ids, *others]):
            columns = {name: as_text(batch.cells(name)) for name in others}
            for name in ids:
                found = read_identifiers(batch, name)
                columns[name] = pl.Series(found.words, dtype=pl.String).gather(found.word_index)  # type: ignore[arg-type]
            for name in others:
                if self.styles.get(name, Style()).decimal == ".":
                    self.styles[name] = batch.style(name)
            parts.append(pl.DataFrame(columns))
            self._wheres.append((batch.rows, batch.where))
        self.cells = pl.concat(parts)

    def where(self, row: int) -> str:
        for rows, where in self._wheres:
            if row < rows:
                return where(row)
            row -= rows
        raise IndexError(row)


class LongTable(Table):
    def __init__(
        self, table: Table, long: Sequence[str], truth: Table | None, expected: Expected
    ) -> None:
        case, detector, output = table.find(long)
        given = [role for role in expected.roles if loosely(role) != loosely(case)]
        if expected.detectors and truth is None:  # a rule's new rows need no labels
            given = list(filter(table.has, given))
        from_truth = [
            role for role in given if truth is not None and (truth.has(role) or not table.has(role))
        ]
        carried = table.find([role for role in given if role not in from_truth])
        source = _Loaded(table, [case, detector], [output, *carried])
        ids = source.cells[case].unique(maintain_order=True)
        self._ids, cases = ids, _places(source.cells[case], ids)
        self._placed = {
            case: _Placed(source, case, *_once_each(source, case, cases, ids, "", None))
        }
        self._add_detectors(source, detector, output, cases, expected)
        for name in carried:
            self._add(name, source, name, cases, None, f"values of {quoted(name)}")
        if truth is not None:
            self._add_truth(truth, case, from_truth)
        self.columns, self.reserved = list(self._placed), (case,)

    def _add_detectors(
        self, source: _Loaded, detector: str, output: str, cases: Array, expected: Expected
    ) -> None:
        groups = (
            source.cells[detector].to_frame("name").with_row_index("row").group_by("name").all()
        )
        check_width(len(groups))
        if len(groups) * len(self._ids) > MAX_CELLS:
            raise RocfuseError(
                f"{len(self._ids):,} cases by {len(groups):,} detectors pass the limit of "
                f"{MAX_CELLS:,} cells for long form. Keep fewer detectors."
            )
        found = {
            name: rows.to_numpy() for name, rows in zip(groups["name"], groups["row"], strict=True)
        }
        # A detector that a rule knows may simply have answered none of these cases.
        known = set(map(loosely, found))
        found |= {
            name: np.empty(0, int) for name in expected.detectors if loosely(name) not in known
        }
        for name in sorted(found, key=name_order):
            self._add(name, source, output, cases, found[name], f"outputs of {quoted(name)}")

    def _add_truth(self, truth: Table, case: str, roles: list[str]) -> None:
        (key,), names = truth.find([case], "case column"), truth.find(roles)
        source = _Loaded(truth, [key], names)
        cases = _places(source.cells[key], self._ids)
        if strangers := int((cases < 0).sum()):
            warn(f"Left out {counted(strangers, 'row')} of the truth whose case has no outputs.")
        for name in names:
            self._add(
                name, source, name, cases, np.flatnonzero(cases >= 0), f"values of {quoted(name)}"
            )

    def _add(
        self, name: str, source: _Loaded, column: str, cases: Array, rows: Array | None, what: str
    ) -> None:
        if name in self._placed:
            raise RocfuseError(
                f"{quoted(name)} names both a detector and a column. Rename one of them."
            )
        self._placed[name] = _Placed(
            source, column, *_once_each(source, column, cases, self._ids, what, rows)
        )

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        def read(name: str, rows: slice) -> pl.Series:
            placed = self._placed[name]
            index = np.full(len(self._ids), -1)
            index[placed.cases] = placed.rows
            return placed.source.cells[placed.name].gather(pl.Series(index[rows]).replace(-1, None))

        def style(name: str) -> Style:
            return self._placed[name].source.styles.get(self._placed[name].name, Style())

        yield Batch(len(self._ids), read, lambda row: f"case {quoted(self._ids[row])}", style)


def _places(values: pl.Series, ids: pl.Series) -> Array:
    return values.replace_strict(ids, pl.int_range(len(ids), eager=True), default=-1).to_numpy()


def _once_each(
    source: _Loaded, column: str, cases: Array, ids: pl.Series, what: str, rows: Array | None
) -> tuple[Array, Array]:
    """One filled row for each case that has any, and those cases. Repeats must agree."""
    rows = np.arange(len(cases)) if rows is None else rows
    rows = rows[source.cells[column].gather(rows).is_not_null().to_numpy()]
    found, first, place = np.unique(cases[rows], return_index=True, return_inverse=True)
    text = source.cells[column].gather(rows).str.strip_chars().str.to_lowercase()
    if len(clash := (text != text.gather(first[place])).arg_true()):
        row = int(rows[clash[0]])
        raise RocfuseError(
            f"Case {quoted(ids[int(cases[row])])} has two different {what}; "
            f"see {source.where(row)}. Keep one of them."
        )
    return rows[first], found
