"""A table of text cells under a header: what CSV, Excel, JSON and ARFF all come down to."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, warn
from rocfuse.common.progress import tracked
from rocfuse.common.wording import listed, quoted
from rocfuse.reading.formats.header import Row, reach, unique_names
from rocfuse.reading.numbers import DecimalMarks
from rocfuse.reading.table import Batch, Style, Table, loosely

BLOCK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Block:
    cells: pl.DataFrame
    """Text, with null for an empty cell."""
    lines: Array
    widths: Array
    """How many cells each row came with."""
    last: bool = False

    def rows(self, kept: Array) -> Block:
        if kept.all():
            return self
        return Block(self.cells.filter(kept), self.lines[kept], self.widths[kept], self.last)


def block_of(rows: Sequence[Row], names: list[str], last: bool, *, padded: bool = False) -> Block:
    """`padded` says that a short row is normal here, and its missing cells are empty."""
    width, widths = len(names), np.array([len(cells) for _, cells in rows], int)
    even = [cells for _, cells in rows]
    for odd in np.flatnonzero(widths != width):
        if widths[odd] > width or padded:
            widths[odd] = max(width, reach(even[odd]))
        even[odd] = [*even[odd], *[""] * width][:width]
    columns = zip(*even, strict=True) if even else [()] * width
    frame = pl.DataFrame([pl.Series(n, c, pl.String) for n, c in zip(names, columns, strict=True)])
    lines = np.array([line for line, _ in rows], int)
    return Block(frame.select(pl.all().replace("", None)), lines, widths, last)


def blocks_of(rows: Iterable[Row], names: list[str], *, padded: bool) -> Iterator[Block]:
    """The last block takes in a short remainder, so that a footer is never split."""
    source, size = iter(rows), max(100, BLOCK_CELLS // len(names))
    block = list(itertools.islice(source, size))
    while len(ahead := list(itertools.islice(source, 50))) == 50:
        yield block_of(block, names, False, padded=padded)
        block = ahead + list(itertools.islice(source, size))
    yield block_of(block + ahead, names, True, padded=padded)


class GridTable(Table):
    unit = "line"
    header: list[str]

    def __init__(self, name: str, header: list[str], marks: DecimalMarks) -> None:
        self.name, self.header, self.unique = name, header, unique_names(header)
        self._marks, self.categorical = marks, frozenset[str]()
        self.columns, self.aliases = list(self.unique), {}
        self._copies: dict[str, list[str]] = {}
        if self._first.cells.is_empty() and self._first.last:
            raise RocfuseError(f"{name} has a header but no rows. It needs a row for each case.")
        self.streams = not self._first.last
        self._merge_copies()

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The rows of data, from the top."""

    @cached_property
    def _first(self) -> Block:
        return next(self.blocks())

    def _merge_copies(self) -> None:
        """Columns that share a name and their content are one column."""
        copies: dict[str, list[str]] = {}
        for cell, name in zip(self.header, self.unique, strict=True):
            copies.setdefault(" ".join(cell.split()), []).append(name)
        for shared, (first, *others) in copies.items():
            cells = self._first.cells
            if shared and others and all(cells[first].equals(cells[name]) for name in others):
                self.columns = [
                    shared if n == first else n for n in self.columns if n not in others
                ]
                self.aliases = {**self.aliases, **{name: name for name in (first, *others)}}
                self._copies[shared] = [first, *others]
            elif shared and others:
                self.ambiguous = {**self.ambiguous, loosely(shared): [first, *others]}

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        for shared in self._copies.keys() & set(names):
            warn(f"Column {quoted(shared)} stands more than once with the same values; used once.")
        blocks = tracked(self.blocks(), f"Reading {self.name}") if self.streams else [self._first]
        return map(self._batch, blocks)

    def head(self, names: Sequence[str]) -> Batch:
        return self._batch(self._first)

    def _batch(self, block: Block) -> Batch:
        cells = block.cells

        def where(row: int) -> str:
            return f"{self.unit} {block.lines[row]} of {self.name}"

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
            return Style(decimal, categorical=name in self.categorical)

        return Batch(len(cells), lambda name, rows: column(name)[rows], where, style, lambda: cells)
