"""One column of scores, with no two values rounded into a tie unless the user is told."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, warn
from rocfuse.common.wording import quoted
from rocfuse.encoding.column import VERDICT_WORDS, Column
from rocfuse.ingest.strays import stray_word
from rocfuse.reading.cells import cell_text, parse_text, values_of
from rocfuse.reading.series import has_huge
from rocfuse.reading.table import Batch, Cells, Style


@dataclass(frozen=True, eq=False)
class Grades:
    """Ordered categories, from low to high."""

    names: tuple[str, ...]
    column: Column


def read_score(batch: Batch, name: str) -> tuple[Array, Grades | None]:
    """Numbers; or for ordered categories, each one's place among them."""
    cells = batch.cells(name)
    if not isinstance(cells, np.ndarray) and (grades := _grades(batch.style(name))):
        places = np.where(grades.column.missing(), np.nan, np.arange(len(grades.names)))
        return cells.replace_strict(grades.names, places.tolist(), default=None).to_numpy(), grades
    column = values_of(cells, batch, name).with_verdicts_as_numbers()
    if column.word_index is not None:
        raise _refusal(batch, name, column)
    return _unrounded(cells, column.numbers, name), None


def _grades(style: Style) -> Grades | None:
    """Categories that are all numbers or verdicts go by their value instead."""
    import polars as pl

    if not style.order:
        return None
    column = parse_text(pl.Series(style.order, dtype=pl.String), style).with_verdicts_as_numbers()
    return Grades(style.order, column) if column.words else None


def _refusal(batch: Batch, name: str, column: Column) -> RocfuseError:
    assert column.word_index is not None
    odd = np.array([*(word not in VERDICT_WORDS for word in column.words), False])
    row = int(odd[column.word_index].argmax())
    if np.isnan(column.numbers).all():
        return RocfuseError(
            f"{cell_text(batch, name, row)}. A score needs numbers, verdicts or ordered "
            "categories: declare their order, recode them as numbers, or let combine() rank them."
        )
    word = column.spellings[column.words[column.word_index[row]]]
    return stray_word(cell_text(batch, name, row), name, word)


def _unrounded(cells: Cells, numbers: Array, name: str) -> Array:
    """Only times and huge numbers in text can have lost anything."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind not in "Mm":
            return numbers
        exact: list[object] = cells[~np.isnat(cells)].astype(np.int64).tolist()
    elif numbers.dtype.kind == "f" and has_huge(numbers):
        text = cells.filter(numbers == numbers)
        if not (whole := text.cast(int, strict=False)).has_nulls():
            numbers = numbers.astype(np.longdouble)  # on most machines it holds 64 bits, and NaN
            numbers[numbers == numbers] = whole.to_numpy()
        exact = list(map(_as_decimal, text))
    else:
        return numbers
    if len(set(exact)) > len(np.unique(numbers[numbers == numbers])):
        warn(
            f"Some scores in {quoted(name)} differ too finely to tell apart, and count as ties. "
            "Pass their ranks, or subtract the smallest first."
        )
    return numbers


def _as_decimal(text: str) -> Decimal | str:
    try:
        return Decimal(text)
    except InvalidOperation:
        return text


def narrowed(scores: Array) -> Array:
    """Whole numbers that had to share a type with NaN become integers again once it is gone."""
    if scores.dtype != np.longdouble or not (np.abs(scores) < 2.0**63).all():
        return scores
    whole = scores.astype(np.int64)
    return whole if (whole == scores).all() else scores
