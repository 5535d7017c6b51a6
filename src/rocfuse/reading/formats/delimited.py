"""CSV and its kin. Polars parses the cells, but pads short rows and knows no line numbers."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError
from rocfuse.reading.formats.grid import HELD_BACK, Block, GridTable, Row, unique_names
from rocfuse.reading.formats.layout import HEAD_ROWS, filled, find_header, reach, tidied
from rocfuse.reading.formats.streams import MAX_LINE, File
from rocfuse.reading.numbers import DecimalMarks
from rocfuse.reading.options import Expected, Options
from rocfuse.reading.table import Table, check_width

DELIMITERS = "\t;|,"  # on a tie the comma loses, since it is also a decimal mark
BLOCK = 8_000_000  # characters
_LINE_BREAK = re.compile(r"\r\n?|\n")


def delimited_table(file: File, options: Options, expected: Expected) -> Table:
    lines = _first_lines(file, options.header_row or 0)
    delimiter = options.delimiter
    if lines and (hint := re.fullmatch(r'\W*sep=(.)"?\s*', lines[0])):
        lines[0] = "\n"
        delimiter = delimiter or hint[1]
    delimiter = delimiter or _likeliest_delimiter(lines)
    spaced = delimiter == " " or _has_spaces_before_quotes(lines, delimiter)
    head = list(_first_rows(lines, delimiter, spaced))
    line, header = find_header(head, file.name, expected, options.header_row)
    if delimiter in "\t " and _has_row_names(head, line, len(header)):
        header = ["", *header]
    body = _Body(file, delimiter, spaced, unique_names(header))
    first_line = line + 1 + len(_LINE_BREAK.findall(",".join(header)))
    return GridTable(
        file.name,
        header,
        blocks=lambda: tidied(body.blocks(first_line), header, file.name, expected),
        marks=DecimalMarks(options.decimal, delimiter),
    )


@dataclass(frozen=True)
class _Body:
    """The rows under the header."""

    file: File
    delimiter: str
    spaced: bool
    """Whether spaces at the start of a cell are padding."""
    names: list[str]

    def blocks(self, line: int) -> Iterator[Block]:
        stretches = self.file.stretches(BLOCK, skipped_lines=line - 1)
        held = ""
        for stretch in itertools.chain(stretches, [""]):
            last = len(stretch) < BLOCK
            text = held + stretch
            if text and not text.endswith("\n"):
                text += "\n"
            data = self._standard(text, line).encode()
            starts, lines, widths = self._measure(data, line)
            unclosed = len(data) - starts[-1]
            if unclosed > MAX_LINE or (unclosed and last):
                raise self._unclosed(lines[-1])
            rows = len(widths) if last else max(0, len(widths) - HELD_BACK)
            if rows or last:
                yield Block(self._cells(data[: starts[rows]]), lines[:rows], widths[:rows], last)
            if last:
                return
            held = data[starts[rows] :].decode()
            line = lines[rows]

    def _cells(self, data: bytes) -> pl.DataFrame:
        # Polars goes by the first row for the width, and by the first bytes for compression.
        empty_row = self.delimiter * (len(self.names) - 1) + "\n"
        return pl.read_csv(
            empty_row.encode() + data,
            has_header=False,
            separator=self.delimiter,
            schema=dict.fromkeys(self.names, pl.String),
            null_values="",
            truncate_ragged_lines=True,
        ).slice(1)

    def _measure(self, data: bytes, line: int) -> tuple[Array, Array, Array]:
        """Where each row starts, as a byte and as a line, and then the rest; each row's width."""
        codes = np.frombuffer(data, np.uint8)
        outside_quotes = ~np.logical_xor.accumulate(codes == ord('"'))
        breaks = np.flatnonzero(codes == ord("\n"))
        ends_row = np.flatnonzero(outside_quotes[breaks])
        starts: Array = np.r_[0, breaks[ends_row] + 1]
        delimiters = np.flatnonzero((codes == ord(self.delimiter)) & outside_quotes)
        before = np.searchsorted(delimiters, starts)
        widths = np.diff(before) + 1
        if (widths > len(self.names)).any():  # empty cells beyond the last column are harmless
            padding = f' \t\r\n"{self.delimiter}'.encode()
            content = np.r_[0, np.flatnonzero(~np.isin(codes, list(padding)))]
            last_content = content[content.searchsorted(np.asarray(starts[1:])) - 1]
            reached = np.searchsorted(delimiters, last_content) - before[:-1] + 1
            widths = np.minimum(widths, np.maximum(reached, len(self.names)))
        return starts, line + np.r_[0, ends_row + 1], widths

    def _standard(self, text: str, line: int) -> str:
        """As RFC 4180 has it: no padding, no lone carriage return, and 5" disk in quotes."""
        delimiter = rf"\x{ord(self.delimiter):02x}"
        ends = rf"{delimiter}\r\n"
        opened = '"[^"]*(?:""[^"]*)*'
        bare = rf'[^ "{ends}][^"{ends}]*' if self.spaced else rf'[^"{ends}]*'
        standard = rf'^(({opened}"|{bare})({delimiter}|\r?\n))*({opened})?$'
        if pl.Series([text]).str.contains(standard).item():
            return text

        def mended(found: re.Match[str]) -> str:
            if found["stray"]:
                return '"' + found["stray"].replace('"', '""') + '"'
            if found["trailing"]:
                raise self._unclosed(line + len(_LINE_BREAK.findall(text, 0, found.start())))
            return "\n" if found[0] == "\r" else found["quoted"] or ""

        quoted = rf'(?P<quoted>{opened}"?)(?P<trailing>[^{ends}]?)'
        stray = rf'(?P<stray>[^"{ends}]+"[^{ends}]*)'
        cell = f" *+{quoted}| *+{stray}| +" if self.spaced else f"{quoted}|{stray}"
        return re.sub(rf"(?<![^{ends}])(?:{cell})|\r(?!\n)", mended, text)

    def _unclosed(self, line: int) -> RocfuseError:
        return RocfuseError(
            f"A quote in line {line} of {self.file.name} is not closed properly. The file may be "
            "truncated; inside a quoted cell, write a quote twice."
        )


def _first_lines(file: File, header_row: int) -> list[str]:
    lines: list[str] = []
    size = rows = 0
    for line in file.stretches():
        if '"' not in line:  # before a line of a million cells is parsed four times over
            check_width(max(map(line.count, DELIMITERS)) + 1)
        lines.append(line)
        size += len(line)
        if line.strip():
            rows += 1
        enough = rows >= HEAD_ROWS or (size > 2_000_000 and rows > 2) or len(lines) > 100_000
        if enough and len(lines) > header_row + 2:
            break
    return lines


def _first_rows(lines: list[str], delimiter: str, spaced: bool) -> Iterator[Row]:
    """Titles and notes give these any width. A fault among them is met again in the body."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced)
    line = 1
    with suppress(csv.Error):
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1


def _likeliest_delimiter(lines: list[str]) -> str:
    """The one that splits the most rows into the same number of cells."""

    def agreement(delimiter: str) -> int:
        rows = _first_rows(lines, delimiter, spaced=delimiter != "\t")
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1 and filled(cells))
        return max(widths.values(), default=0)

    used = [line for line in lines if line.strip()]
    best = max(DELIMITERS, key=agreement)
    if not agreement(best):
        return " " if agreement(" ") >= max(2, len(used) - 1) else ","
    decimals = all(re.fullmatch(r"\s*-?\d+(,\d+)?\s*", line) for line in used[1:])
    if best == "," and decimals and "," not in used[0]:  # one column, with decimal commas
        return ";"
    return best


def _has_spaces_before_quotes(lines: list[str], delimiter: str) -> bool:
    """As in `1, "a, b"`. Otherwise leading spaces are kept, since they are part of the cell."""
    outside = re.sub(rf'(?m)(^|{re.escape(delimiter)})"[^"]*(""[^"]*)*"', "", "".join(lines))
    return f'{delimiter} "' in outside


def _has_row_names(head: list[Row], header_line: int, width: int) -> bool:
    """R's write.table leaves the column of row names out of the header."""
    rows = [cells for line, cells in head if line > header_line and filled(cells)]
    all_wider = set(map(reach, rows)) == {width + 1}
    return all_wider and len({cells[0] for cells in rows}) == len(rows) > 1
