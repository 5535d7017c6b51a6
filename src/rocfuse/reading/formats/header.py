"""Finding the header among the first rows of a sheet or a text file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rocfuse.common.errors import RocfuseError, read_option, warn
from rocfuse.reading.options import Expected, is_number
from rocfuse.reading.table import check_width, loosely, numbered

Row: TypeAlias = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

HEAD_ROWS = 200


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def reach(cells: Sequence[str]) -> int:
    """The width without trailing empty cells."""
    return next((len(cells) - back for back, c in enumerate(reversed(cells)) if c.strip()), 0)


def names_expected(cells: Sequence[str], expected: Expected) -> bool:
    wanted = set(map(loosely, expected.names))
    return bool(wanted) and 2 * len(wanted.intersection(map(loosely, cells))) >= len(wanted)


def find_header(head: list[Row], name: str, expected: Expected, given: int | None) -> Header:
    rows = [(line, cells) for line, cells in head if filled(cells) and line >= (given or 0)]
    if given and not rows:
        raise RocfuseError(
            f"{name} has nothing from line {given:,} on. Lower {read_option('header_row')}."
        )
    if not rows:
        raise RocfuseError(f"{name} is empty. It needs a header, and a row for each case.")
    place = 0 if given else _likeliest(rows, expected)
    line, cells = rows[place]
    if place:
        warn(
            f"Took line {line} of {name} as the header, and skipped what is above it. To choose "
            f"another, pass {read_option('header_row')}."
        )
    # A column with no name counts only if it holds something.
    below = (reach(row[: len(cells)]) for _, row in rows[place:])
    check_width(width := max(below))
    return Header(line, cells[:width])


def _likeliest(rows: list[Row], expected: Expected) -> int:
    usual = Counter(reach(cells) for _, cells in rows).most_common(1)[0][0]
    wide = [place for place, (_, cells) in enumerate(rows[:50]) if 2 * filled(cells) > usual] or [0]
    named = [place for place in wide if names_expected(rows[place][1], expected)]
    if named and not all(map(is_number, expected.names)):  # numbers would match rows of data
        return max(named, key=lambda place: filled(rows[place][1]))
    first_data = next((p for p in wide[1:] if _mostly_numbers(rows[p][1])), wide[0] + 1)
    above = [place for place in wide if place < first_data]
    return max(above, key=lambda place: (filled(rows[place][1]), _after_gap(rows, place)))


def _mostly_numbers(cells: list[str]) -> bool:
    return 2 * sum(map(is_number, cells)) > filled(cells)


def _after_gap(rows: list[Row], place: int) -> bool:
    return place > 0 and rows[place][0] > rows[place - 1][0] + 1


def unique_names(cells: Sequence[str]) -> list[str]:
    """Tidied, and with a name of its own for each blank or repeated one."""
    names = [
        " ".join(cell.lstrip("\ufeff").split()) or f"Unnamed: {n}" for n, cell in enumerate(cells)
    ]
    return numbered(names)
