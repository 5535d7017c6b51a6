"""A table of text cells under a header: what CSV, Excel, JSON and ARFF all come down to."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, warn
from rocfuse.common.jobs import tracked
from rocfuse.common.wording import listed, quoted
from rocfuse.reading.numbers import DecimalMarks
from rocfuse.reading.table import Batch, Style, Table, loosely, numbered

Row: TypeAlias = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

BLOCK_CELLS = 2_000_000
AHEAD = 50  # rows; a shorter remainder joins the last block, so that a footer is never split


@dataclass(frozen=True, eq=False)
class Block:
    cells: pl.DataFrame
    """Text, with null for an empty cell."""
    lines: Array
    widths: Array
    """How many cells each row came with."""
    last: bool


def unique_names(header: Sequence[str]) -> list[str]:
    """Tidied, and with a name of its own for each blank or repeated one."""
    names = [" ".join(cell.lstrip("\ufeff").split()) for cell in header]
    return numbered([name or f"Unnamed: {place}" for place, name in enumerate(names)])


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def reach(cells: Sequence[str]) -> int:
    """The width without trailing empty cells."""
    return next((len(cells) - back for back, c in enumerate(reversed(cells)) if c.strip()), 0)


def block_of(rows: Sequence[Row], names: list[str], last: bool) -> Block:
    width = len(names)
    widths = np.array([len(cells) for _, cells in rows], int)
    even = [cells for _, cells in rows]
    for odd in np.flatnonzero(widths != width):
        if widths[odd] > width:  # empty cells beyond the last column are harmless
            widths[odd] = max(width, reach(even[odd]))
        even[odd] = (even[odd] + [""] * width)[:width]
    text = pl.DataFrame(even, dict.fromkeys(names, pl.String), orient="row")
    lines = np.array([line for line, _ in rows], int)
    return Block(text.select(pl.all().replace("", None)), lines, widths, last)


def blocks_of(rows: Iterable[Row], header: list[str]) -> Iterator[Block]:
    names = unique_names(header)
    size = max(100, BLOCK_CELLS // len(names))
    rows = iter(rows)
    block = list(itertools.islice(rows, size))
    while len(ahead := list(itertools.islice(rows, AHEAD))) == AHEAD:
        yield block_of(block, names, last=False)
        block = ahead + list(itertools.islice(rows, size))
    yield block_of(block + ahead, names, last=True)


class GridTable(Table):
    """`blocks` gives the rows of data from the top, and `unit` is what their places are called."""

    def __init__(
        self,
        name: str,
        header: list[str],
        *,
        blocks: Callable[[], Iterator[Block]],
        marks: DecimalMarks,
        unit: str = "line",
        categorical: Collection[str] = (),
    ) -> None:
        self._name = name
        self._blocks = blocks
        self._marks = marks
        self._unit = unit
        self._categorical = categorical
        self._first = next(blocks())
        if self._first.cells.is_empty() and self._first.last:
            raise RocfuseError(f"{name} has a header but no rows. It needs a row for each case.")
        self.header = header
        self.columns = self._first.cells.columns
        self.streams = not self._first.last
        self._copies: dict[str, list[str]] = {}
        self._merge_copies(header)

    def _merge_copies(self, header: list[str]) -> None:
        """Columns that share a name and their content are one column."""
        cells = self._first.cells
        namesakes: dict[str, list[str]] = {}
        for written, name in zip(header, cells.columns, strict=True):
            namesakes.setdefault(" ".join(written.split()), []).append(name)
        for shared, (first, *others) in namesakes.items():
            if not shared or not others:
                continue
            if all(cells[first].equals(cells[name]) for name in others):
                kept = [name for name in self.columns if name not in others]
                self.columns = [shared if name == first else name for name in kept]
                self.aliases = {**self.aliases, **{name: name for name in (first, *others)}}
                self._copies[shared] = [first, *others]
            else:
                self.ambiguous = {**self.ambiguous, loosely(shared): [first, *others]}

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        for shared in self._copies.keys() & set(names):
            warn(f"Column {quoted(shared)} stands more than once with the same values; used once.")
        if self.streams:
            return map(self._batch, tracked(self._blocks(), f"Reading {self._name}"))
        return iter([self.head(names)])

    def head(self, names: Sequence[str]) -> Batch:
        return self._batch(self._first)

    def _batch(self, block: Block) -> Batch:
        cells = block.cells
        lines = block.lines  # `where` may outlive the cells

        def where(row: int) -> str:
            return f"{self._unit} {lines[row]} of {self._name}"

        def column(name: str) -> pl.Series:
            first, *others = self._copies.get(name, [name])
            if not all(cells[first].equals(cells[other]) for other in others):
                raise RocfuseError(
                    f"The columns named {quoted(name)} differ after {where(0)}. Choose one of "
                    f"{listed(map(quoted, [first, *others]))}, or rename them."
                )
            return cells.get_column(first)

        def style(name: str) -> Style:
            decimal = self._marks.of(name, column(name), cells.iter_columns, where)
            return Style(decimal, categorical=name in self._categorical)

        return Batch(
            rows=len(cells),
            read=lambda name, rows: column(name)[rows],
            where=where,
            style=style,
            whole=lambda: cells,
        )
