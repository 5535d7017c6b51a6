"""Excel workbooks."""

from __future__ import annotations

import itertools
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from typing import Any

import openpyxl

from rocfuse.common.errors import RocfuseError, read_option
from rocfuse.common.wording import listed, number, quoted
from rocfuse.reading.formats.grid import Block, GridTable, blocks_of
from rocfuse.reading.formats.header import HEAD_ROWS, Row, filled, find_header, names_expected
from rocfuse.reading.formats.streams import File
from rocfuse.reading.formats.tidy import tidied
from rocfuse.reading.numbers import DecimalMarks
from rocfuse.reading.options import Expected, Options
from rocfuse.reading.table import loosely

MAX_UNPACKED = 500_000_000


class ExcelTable(GridTable):
    unit = "row"

    def __init__(self, file: File, options: Options, expected: Expected) -> None:
        self._expected = expected
        self._file, most = file, HEAD_ROWS + (options.header_row or 0)
        with self._workbook() as book:
            heads = {s.title: list(itertools.islice(_rows(s), most)) for s in book.worksheets}
        self._sheet = _chosen_sheet(heads, file.name, options.sheet, expected)
        self._header = find_header(heads[self._sheet], file.name, expected, options.header_row)
        super().__init__(file.name, self._header.cells, DecimalMarks(options.decimal))

    @contextmanager
    def _workbook(self) -> Iterator[Any]:
        try:
            with zipfile.ZipFile(self._file.path) as archive:
                if "[Content_Types].xml" not in archive.namelist():
                    raise RocfuseError(
                        f"{self._file.name} is an archive. Unpack it, or save it as .xlsx."
                    )
                if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED:
                    raise RocfuseError(
                        f"{self._file.name} unpacks to more than {MAX_UNPACKED // 10**6} MB, which "
                        "is the limit for a workbook. Save the sheet as CSV."
                    )
            with self._file.path.open("rb") as stream:
                with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                    book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
                with closing(book):
                    yield book
        except RocfuseError:
            raise
        except Exception as error:  # openpyxl lets through whatever its XML and zip readers raise
            raise self._file.damaged(str(error)) from error

    def blocks(self) -> Iterator[Block]:
        return tidied(
            blocks_of(self._body(), self.unique, padded=True),
            self._header,
            self.name,
            self._expected,
        )

    def _body(self) -> Iterator[Row]:
        """Without the empty rows at the end, which formatting alone can create by the million."""
        with self._workbook() as book:
            last = self._header.line
            for line, cells in _rows(book[self._sheet]):
                if line > last and any(cells):
                    yield from ((empty, []) for empty in range(last + 1, line))
                    yield line, cells
                    last = line


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers record a wrong size, which would cut the sheet short
    for line, cells in enumerate(sheet.iter_rows(), 1):
        yield line, list(map(_text, cells))


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time.min:
        return str(value if "h" in cell.number_format.lower() else value.date())
    if type(value) is int and set(cell.number_format) == {"0"}:  # an id shown as 007
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, float):
        return number(value)
    return "" if value is None else str(value).upper() if isinstance(value, bool) else str(value)


def _chosen_sheet(
    heads: dict[str, list[Row]], name: str, asked: str | None, expected: Expected
) -> str:
    if asked is not None:
        numbered = [title for place, title in enumerate(heads, 1) if str(place) == asked]
        found = [title for title in heads if loosely(title) == loosely(asked)] or numbered
        fault = f"has no sheet {quoted(asked)}"
    else:
        used = [title for title, head in heads.items() if any(filled(cells) for _, cells in head)]
        named = [t for t in used if any(names_expected(cells, expected) for _, cells in heads[t])]
        found, fault = (
            named or used or list(heads)[:1],
            "has several likely sheets",
        )
    if len(found) != 1:
        raise RocfuseError(
            f"{name} {fault}. Choose one of {listed(map(quoted, heads))} "
            f"with {read_option('sheet')}."
        )
    return found[0]
