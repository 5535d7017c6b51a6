"""Excel workbooks, read by calamine."""

from __future__ import annotations

import re
import warnings
import zipfile
import zlib

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from rocfuse.common.errors import RocfuseError, read_option
from rocfuse.common.wording import listed, number, quoted
from rocfuse.reading.formats.grid import GridTable, Row, blocks_of
from rocfuse.reading.formats.layout import HEAD_ROWS, filled, find_header, has_names, reach, tidied
from rocfuse.reading.formats.streams import File
from rocfuse.reading.numbers import DecimalMarks
from rocfuse.reading.options import Expected, Options
from rocfuse.reading.table import Table, loosely

MAX_UNPACKED = 500_000_000


def workbook_table(file: File, options: Options, expected: Expected) -> Table:
    try:
        styles = _styles(file)
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheet = _chosen_sheet(book, file.name, options, expected)
            rows = _rows(book, sheet)
    except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, RuntimeError) as error:
        raise file.damaged(str(error)) from error
    if re.search(rb'formatCode="00+"', styles):
        _restore_leading_zeros(rows, file, sheet)
    head = rows[: HEAD_ROWS + (options.header_row or 0)]
    line, header = find_header(head, file.name, expected, options.header_row)
    body = [(place, cells[: max(len(header), reach(cells))]) for place, cells in rows[line:]]
    while body and not any(body[-1][1]):
        body.pop()
    return GridTable(
        file.name,
        header,
        blocks=lambda: tidied(blocks_of(body, header), header, file.name, expected),
        marks=DecimalMarks(options.decimal),
        unit="row",
    )


def _styles(file: File) -> bytes:
    """Refuses an archive that is no workbook, or too large a one."""
    with zipfile.ZipFile(file.path) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise RocfuseError(f"{file.name} is an archive. Unpack it, or save it as .xlsx.")
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED:
            raise RocfuseError(
                f"{file.name} unpacks to more than {MAX_UNPACKED // 10**6} MB, which is the limit "
                "for a workbook. Save the sheet as CSV."
            )
        return archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""


def _rows(book: CalamineWorkbook, sheet: str, most: int | None = None) -> list[Row]:
    values = book.get_sheet_by_name(sheet).to_python(skip_empty_area=False, nrows=most)
    return [(line, list(map(_text, cells))) for line, cells in enumerate(values, 1)]


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return number(value) if isinstance(value, float) else str(value)


def _restore_leading_zeros(rows: list[Row], file: File, sheet: str) -> None:
    """An id shown as 007 is the number 7 in the format 000, and calamine gives no formats."""
    import openpyxl

    with file.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        page = openpyxl.load_workbook(stream, read_only=True, data_only=True)[sheet]
        page.reset_dimensions()  # some writers record a wrong size
        for (_, cells), formatted in zip(rows, page.iter_rows(), strict=False):
            for place, cell in enumerate(formatted):
                if type(cell.value) is int and set(cell.number_format) == {"0"}:
                    cells[place] = str(cell.value).zfill(len(cell.number_format))


def _chosen_sheet(book: CalamineWorkbook, name: str, options: Options, expected: Expected) -> str:
    titles = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    if (asked := options.sheet) is not None:
        found = [title for title in titles if loosely(title) == loosely(asked)]
        found = found or [title for place, title in enumerate(titles, 1) if str(place) == asked]
        fault = f"has no sheet {quoted(asked)}"
    else:
        most = HEAD_ROWS + (options.header_row or 0)
        heads = {title: [cells for _, cells in _rows(book, title, most)] for title in titles}
        used = [title for title in titles if any(map(filled, heads[title]))]
        named = [title for title in used if any(has_names(row, expected) for row in heads[title])]
        found = named or used or titles[:1]
        fault = "has several likely sheets"
    if len(found) != 1:
        raise RocfuseError(
            f"{name} {fault}. Choose one of {listed(map(quoted, titles))} "
            f"with {read_option('sheet')}."
        )
    return found[0]
