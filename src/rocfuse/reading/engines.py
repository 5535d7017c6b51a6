"""Lazy frames. The engine groups and filters, through Narwhals; only results reach this process."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.reading import engine_hooks
from rocfuse.reading.engine_hooks import Lazy
from rocfuse.reading.frames import memory_table
from rocfuse.reading.table import (
    Batch,
    Table,
    TooManyPatternsError,
    check_named_once,
    check_width,
    loosely,
    numbered,
)

CASES = "__rocfuse_cases__"
HEAD_ROWS = 1000


def engine_table(source: Any) -> EngineTable | None:
    """The source as a table, if it is a lazy frame."""
    try:
        frame = nw.from_native(source, pass_through=True)
    except nw.exceptions.DuplicateError:
        return None  # reading it as an eager frame names the columns
    if not isinstance(frame, nw.LazyFrame):
        return None
    given = engine_hooks.column_names(frame)
    check_width(len(given))
    names = numbered(given)  # a join may repeat one
    check_named_once(list(map(str, names)))
    # Each engine reads some names as more than names: a.b as a path, * or ^a$ as a pattern.
    plain_names = [f"_c{place}_" for place in range(len(names))]
    ambiguous: dict[str, list[str]] = {}
    for old, new in zip(given, names, strict=True):
        if old != new:
            ambiguous.setdefault(loosely(old), []).append(new)
    table = EngineTable(engine_hooks.renamed(frame, plain_names), names)
    table.ambiguous = ambiguous
    return table


class EngineTable(Table):
    streams = True

    def __init__(self, frame: Lazy, names: Sequence[Any]) -> None:
        """The frame's own column names must be plain; `names` are those to go by."""
        self.frame = frame
        self._names = list(names)
        self.columns = list(map(str, names))
        self.inner = dict(zip(self.columns, frame.collect_schema(), strict=True))

    def native(self) -> Any:
        return engine_hooks.renamed(self.frame, self._names).to_native()

    def only(self, names: Sequence[str]) -> EngineTable:
        names = list(dict.fromkeys(names))
        return EngineTable(self.frame.select([self.inner[name] for name in names]), names)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """Every row, for callers that want an answer for each."""
        part = self.only(names)
        yield _collected(part.frame, part.columns)

    def head(self, names: Sequence[str]) -> Batch:
        part = self.only(names)
        if set(part.frame.collect_schema().dtypes()) == {nw.Boolean()}:
            return _collected(part.frame.head(0), part.columns)  # the types say it all
        return _collected(part.frame.head(HEAD_ROWS), part.columns)

    def counted(self, names: Sequence[str], most: int) -> Iterator[Batch]:
        part = self.only(names)
        groups = part.frame.group_by(list(part.inner.values()), drop_null_keys=False)
        distinct = groups.agg(nw.len().alias(CASES))
        batch = _collected(distinct.head(most + 1), [*part.columns, CASES])
        if batch.rows > most:
            raise TooManyPatternsError(most)
        repeats = np.asarray(batch.cells(CASES), np.int64)
        yield replace(batch, repeats=repeats, where=lambda _: "some row")

    def sampled(
        self, names: Sequence[str], label: str, chance: Callable[[Batch], Array], seed: int
    ) -> Iterator[Batch]:
        """`chance` must go by a row's label alone."""
        part = self.only(names)
        for number, (rows, share) in enumerate(part.strata(label, chance)):
            yield _collected(engine_hooks.sample(rows, share, seed + number), part.columns)

    def strata(self, label: str, chance: Callable[[Batch], Array]) -> Iterator[tuple[Lazy, float]]:
        """The rows of each label, with the share of them to keep."""
        if not label:
            yield self.frame, float(chance(self.head(self.columns))[0])
            return
        name = self.inner[label]
        values = self.frame.select(name).unique().collect()
        shares = chance(next(_as_table(values, [label]).batches([label]))).tolist()
        for value, share in sorted(zip(values[name].to_list(), shares, strict=True), key=str):
            if share:
                yield self.frame.filter(nw.col(name) == nw.lit(value)), share

    def with_computed(
        self,
        name: str,
        compute: Callable[[Table], Array],
        kind: type,
        uses: list[str],
        keep: list[str],
    ) -> EngineTable:
        """The columns in `keep` and one more, computed where the rows are, a batch at a time."""

        def from_native(rows: Any) -> Array:
            return compute(_as_table(nw.from_native(rows, eager_only=True), uses))

        kept = [own for own in self._names if str(own) in keep]
        inner_kept = [self.inner[str(own)] for own in kept]
        inner_uses = [self.inner[column] for column in uses]
        function = engine_hooks.Function(compute=from_native, kind=kind, uses=inner_uses)
        frame = engine_hooks.with_computed(self.frame, function, inner_kept)
        return EngineTable(frame, [*kept, name])


def _as_table(frame: nw.DataFrame[Any], names: list[str]) -> Table:
    columns = [column.to_native() for column in frame.iter_columns()]
    return memory_table(dict(zip(names, columns, strict=True)))


def _collected(frame: Lazy, names: list[str]) -> Batch:
    return next(_as_table(frame.collect(), names).batches(names))
