"""Rows of a sheet or text file that are not data: blank rows, repeated headers and a footer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, read_option, warn
from rocfuse.common.wording import counted, quoted
from rocfuse.encoding.column import MISSING_WORDS, VERDICT_WORDS
from rocfuse.reading.formats.grid import Block
from rocfuse.reading.formats.header import Header
from rocfuse.reading.options import Expected, is_number
from rocfuse.reading.table import loosely

MAX_FOOTER = 20
_SUMMARY = re.compile(
    r"(?i)\s*((grand |sub)?totals?|sum|summe|gesamt|mean|average|median|count)\W*$"
)
_NOTE = re.compile(
    r"(?i)\s*(sources?\b|notes?\b|generated|exported|printed|page \d|end of|#\D|[*(`©])"
)


def tidied(
    blocks: Iterable[Block], header: Header, name: str, expected: Expected
) -> Iterator[Block]:
    for block in blocks:
        blank = _blank(block)
        dropped = _repeated_headers(block, header, name) | _spacers(block, blank, name, expected)
        if block.last:
            dropped |= _footer(block, blank, name)
        block = block.rows(~dropped)
        check_widths(block, name)
        yield block


def _empty(column: pl.Series) -> Array:
    return np.asarray((column.str.strip_chars().fill_null("") == "").to_numpy())


def _blank(block: Block) -> Array:
    rows = np.flatnonzero(block.widths <= block.cells.width)
    for column in block.cells.iter_columns():
        if not len(rows):
            break
        rows = rows[_empty(column if len(rows) == len(column) else column.gather(rows))]
    blank = np.zeros(len(block.lines), bool)
    blank[rows] = True
    return blank


def _spacers(block: Block, blank: Array, name: str, expected: Expected) -> Array:
    """A row of bare separators is a real case on which every detector abstained, unless some
    other column, such as the label or an id, is filled in all the other rows."""
    if block.cells.width == 1:  # there, an empty line is an empty cell
        return np.asarray(np.logical_and.accumulate(blank[::-1])[::-1] & block.last)
    if not blank.any():
        return blank
    detectors, short = set(map(loosely, expected.detectors)), block.widths < block.cells.width
    others = (
        column for column in block.cells.iter_columns() if loosely(column.name) not in detectors
    )
    if all(_empty(column)[~blank].any() for column in others):
        return np.asarray(blank & short)
    if (blank & ~short).any():
        warn(f"Skipped {counted(int((blank & ~short).sum()), 'empty row')} of {name}.")
    return blank


def _repeated_headers(block: Block, header: Header, name: str) -> Array:
    repeated = np.zeros(len(block.lines), bool)
    wanted = [loosely(cell) for cell in header.cells]
    texts = [
        place for place, cell in enumerate(header.cells) if cell.strip() and not is_number(cell)
    ]
    if texts:
        column = block.cells.to_series(texts[-1])
        suspects = column.str.contains(f"(?i){pl.escape_regex(header.cells[texts[-1]].strip())}")
        for row in suspects.arg_true().to_list()[:100_000]:
            cells = (loosely((cell or "").lstrip("\ufeff")) for cell in block.cells.row(row))
            repeated[row] = list(cells) == wanted
    if repeated.any():
        warn(f"Skipped a repeat of the header in line {block.lines[repeated][0]} of {name}.")
    return repeated


def _footer(block: Block, blank: Array, name: str) -> Array:
    footer = np.zeros(len(block.lines), bool)
    rows = np.flatnonzero(~blank)
    numeric = [_holds_values(column.head(200)) for column in block.cells.iter_columns()]
    for row in rows[: -MAX_FOOTER - 1 : -1].tolist():
        apart = bool(blank[max(0, row - 5) : row].any())
        short = block.widths[row] < block.cells.width
        if row == rows[0] or not _is_footer(block.cells.row(row), numeric, short, apart):
            break
        footer[row] = True
    if footer.any():
        first = int(footer.argmax())
        text = " ".join(filter(None, block.cells.row(first)))
        warn(f"Skipped a footer from line {block.lines[first]} of {name}: {quoted(text)}.")
        footer[rows[rows < first][-1] + 1 :] = True
    return footer


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.strip().lower() in (*VERDICT_WORDS, *MISSING_WORDS)


def _holds_values(column: pl.Series) -> bool:
    cells = column.drop_nulls().to_list()
    return 2 * sum(map(_is_value, cells)) >= len(cells)


def _is_footer(
    cells: tuple[str | None, ...], numeric: list[bool], short: bool, apart: bool
) -> bool:
    given = [(place, cell) for place, cell in enumerate(cells) if cell and cell.strip()]
    if not given or _is_value(given[0][1]):
        return False
    place, first = given[0]
    alone = len(given) == 1 and len(cells) > 1
    if _SUMMARY.match(first):
        return numeric[place] or apart or first.strip()[0].lower() in "tg"
    if _NOTE.match(first):
        return alone or short or (numeric[place] and apart)
    # A full row with only its first cell filled may be a case's id; a note is short, or prose.
    signs = apart + numeric[place] + short + (" " in first.strip())
    return (alone and signs >= 2 and (apart or numeric[place])) or (
        short and apart and numeric[place]
    )


def check_widths(block: Block, name: str) -> None:
    width = block.cells.width
    ragged = np.flatnonzero(np.maximum(block.widths, 1) != width)
    if len(ragged):
        row = ragged[0]
        cut_short = block.last and row == len(block.lines) - 1 and block.widths[row] < width
        cause = (
            "The file may be truncated."
            if cut_short
            else "A cell that holds the delimiter needs quotes."
        )
        raise RocfuseError(
            f"The header of {name} has {counted(width, 'column')}, but line {block.lines[row]} has "
            f"{block.widths[row]:,}. {cause} Correct that line, or pass "
            f"{read_option('delimiter')} or {read_option('header_row')} if those were misjudged."
        )
