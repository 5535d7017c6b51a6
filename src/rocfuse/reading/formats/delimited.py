"""CSV and its kin.

Polars parses the stretches that are plainly regular. Anything with quotes or odd rows goes to the
standard library's parser, which knows each row's line and width; Polars pads short rows silently.
"""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TextIO

import numpy as np
import polars as pl

from rocfuse.common.errors import RocfuseError
from rocfuse.reading.formats.grid import Block, GridTable, block_of
from rocfuse.reading.formats.header import HEAD_ROWS, Row, filled, find_header, reach
from rocfuse.reading.formats.streams import MAX_LINE, File, survey
from rocfuse.reading.formats.tidy import tidied
from rocfuse.reading.numbers import DecimalMarks
from rocfuse.reading.options import Expected, Options
from rocfuse.reading.table import check_width

DELIMITERS = "\t;|,"  # on a tie the comma loses, since it is also a decimal mark
BLOCK = 8_000_000  # characters
TAIL = 65_536


class DelimitedTable(GridTable):
    def __init__(self, file: File, options: Options, expected: Expected) -> None:
        self._expected = expected
        self._file, self._encoding = file, survey(file, options.encoding)
        with file.text(self._encoding) as stream:
            lines = _head_lines(stream, options.header_row or 0)
        hint = re.fullmatch(r'\W*sep=(.)"?\s*', lines[0]) if lines else None
        lines = ["\n", *lines[1:]] if hint else lines
        self._delimiter = options.delimiter or (hint[1] if hint else _likeliest_delimiter(lines))
        self._spaced = self._delimiter == " " or _spaces_before_quotes(lines, self._delimiter)
        head = self._head(lines)
        self._header = find_header(head, file.name, expected, options.header_row)
        if self._has_row_names(head):
            self._header = replace(self._header, cells=["", *self._header.cells])
        super().__init__(
            file.name, self._header.cells, DecimalMarks(options.decimal, self._delimiter)
        )

    def _head(self, lines: list[str]) -> list[Row]:
        head: list[Row] = []
        with suppress(RocfuseError):  # the sample may end inside quotes; a real fault comes again
            head.extend(self._rows(lines, 1))
        return head if any(filled(cells) for _, cells in head) else list(self._rows(lines, 1))

    def _has_row_names(self, head: list[Row]) -> bool:
        """R's write.table leaves the column of row names out of the header."""
        rows = [cells for line, cells in head if line > self._header.line and filled(cells)]
        wider = {reach(cells) for cells in rows} == {len(self._header.cells) + 1}
        return wider and self._delimiter in "\t " and len({row[0] for row in rows}) == len(rows) > 1

    def _rows(self, lines: Iterable[str], first: int) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        reader = csv.reader(
            lines, delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True
        )
        line = first
        try:
            for cells in reader:
                yield line, cells
                line = first + reader.line_num
        except csv.Error as error:
            raise RocfuseError(
                f"A quote in line {line} of {self._file.name} is not closed properly ({error}). "
                "The file may be truncated; inside a quoted cell, write a quote twice."
            ) from None

    def blocks(self) -> Iterator[Block]:
        return tidied(self._raw_blocks(), self._header, self.name, self._expected)

    def _raw_blocks(self) -> Iterator[Block]:
        with self._file.text(self._encoding) as stream:
            line = self._header.line + self._skip_header(stream)
            text = stream.read(BLOCK) + stream.readline()
            while True:
                ahead = stream.read(TAIL) + stream.readline()
                last = len(ahead) < TAIL
                text, ahead = (text + ahead, "") if last else (text, ahead)
                block, lines, ahead = self._parsed(text, line, last, ahead, stream)
                yield block
                if last:
                    return
                line, text = line + lines, ahead + stream.read(BLOCK) + stream.readline()

    def _skip_header(self, stream: TextIO) -> int:
        """Returns how many lines the header itself takes."""
        for _ in range(self._header.line - 1):
            stream.readline()
        counter = itertools.count()
        next(
            self._rows((text for text, _ in zip(stream, counter, strict=False)), self._header.line)
        )
        return next(counter)

    def _parsed(
        self, text: str, line: int, last: bool, ahead: str, stream: TextIO
    ) -> tuple[Block, int, str]:
        """The block, the lines that it took, and what is left of `ahead`."""
        if (cells := self._regular(text)) is not None:
            lines = np.arange(line, line + len(cells))
            return Block(cells, lines, np.full(len(cells), cells.width), last), len(cells), ahead
        own, spare = io.StringIO(text, newline="").readlines(), io.StringIO(ahead, newline="")
        taken, rows = 0, []

        def feed() -> Iterator[str]:
            nonlocal taken
            for taken, each in enumerate(itertools.chain(own, spare, stream), 1):  # noqa: B007
                yield each

        for row in self._rows(feed(), line):  # a quoted cell may run past the block
            if row[1] or len(self.unique) == 1 or taken > len(own) - 50:
                rows.append(row)
            if taken >= len(own):
                break
        return block_of(rows, self.unique, last), taken, spare.read()

    def _regular(self, text: str) -> pl.DataFrame | None:
        """Polars refuses a long row. So if the delimiters add up, no row is short either."""
        if not text or '"' in text or self._spaced or len(self.unique) == 1:
            return None
        data = text.encode()
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
        rows = data.count(b"\n") + (not data.endswith(b"\n"))
        if data.count(self._delimiter.encode()) != rows * (len(self.unique) - 1):
            return None
        try:
            schema = dict.fromkeys(self.unique, pl.String)
            cells = pl.read_csv(
                data, has_header=False, separator=self._delimiter, schema=schema, quote_char=None
            )
        except pl.exceptions.PolarsError:
            return None
        return cells if len(cells) == rows else None


def _head_lines(stream: TextIO, at_least: int) -> list[str]:
    lines, size, rows = [], 0, 0
    for line in stream:
        if '"' not in line:  # before a line of a million cells is parsed four times over
            check_width(max(map(line.count, DELIMITERS)) + 1)
        lines.append(line)
        size, rows = size + len(line), rows + bool(line.strip())
        enough = rows >= HEAD_ROWS or (size > 2_000_000 and rows > 2) or len(lines) > 100_000
        if enough and len(lines) > at_least + 2:
            break
    return lines


def _likeliest_delimiter(lines: list[str]) -> str:
    """The one that splits the most rows into the same number of cells."""

    def agreement(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t")
            widths.update(len(cells) for cells in rows if filled(cells))
        several = [rows for width, rows in widths.items() if width > 1]
        return max(several, default=0)

    first = next((line for line in lines if line.strip()), "")
    scores = {delimiter: agreement(delimiter) for delimiter in DELIMITERS}
    best, rows = max(scores, key=scores.__getitem__), sum(1 for line in lines if line.strip())
    if best == "," and scores[","] < rows and "," not in first and _one_column_of_decimals(lines):
        return ";"
    if not scores[best] and agreement(" ") >= max(2, rows - 1):
        return " "
    return best if scores[best] else ","


def _one_column_of_decimals(lines: list[str]) -> bool:
    return all(re.fullmatch(r"\s*(-?\d+(,\d+)?)?\s*", line) for line in lines[1:])


def _spaces_before_quotes(lines: list[str], delimiter: str) -> bool:
    """As in `1, "a, b"`. Otherwise leading spaces are kept, since they are part of the cell."""
    between = re.escape(delimiter)
    outside = re.sub(rf'(?m)(^|{between})"[^"]*(""[^"]*)*"', "", "".join(lines))
    return f'{delimiter} "' in outside
