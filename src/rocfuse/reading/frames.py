"""Tables that are already in memory: data frames, arrays and dicts of columns."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rocfuse.common.errors import RocfuseError
from rocfuse.common.wording import listed, quoted
from rocfuse.reading.series import cells_of, declared_style, packed_bits
from rocfuse.reading.table import Batch, Cells, Style, Table, Wrapper, check_named_once, check_width

if TYPE_CHECKING:
    import polars as pl


class MemoryTable(Table):
    def __init__(self, columns: Mapping[Any, Any], decimal: str | None = None) -> None:
        check_width(len(columns))
        self._values = values = {str(name): column for name, column in columns.items()}
        self._rows = _common_length(values)
        self._style = cache(lambda name: _style(values[name], name, where_in_memory, decimal))
        self.columns = list(values)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        yield Batch(
            rows=self._rows,
            read=self._read,
            where=where_in_memory,
            style=self._style,
            bits=lambda name: packed_bits(self._values[name]),
        )

    def _read(self, name: str, rows: slice) -> Cells:
        values = self._values[name]
        if rows.stop - rows.start < self._rows:
            values = getattr(values, "iloc", values)[rows]
        return cells_of(values, name)


class WithArrays(Wrapper):
    """A table with more columns, which came as arrays beside it."""

    def __init__(self, table: Table, arrays: Mapping[str, Any]) -> None:
        super().__init__(table)
        self._arrays = {name: cells_of(values, name) for name, values in arrays.items()}
        self.columns = [*table.columns, *arrays]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        start = 0
        for batch in self._table.batches([name for name in names if name not in self._arrays]):
            self._check_length(start + batch.rows, ended=False)
            read = partial(self._read, batch, start)
            yield replace(batch, read=read, style=partial(self._style, batch))
            start += batch.rows
        self._check_length(start, ended=True)

    def _read(self, batch: Batch, start: int, name: str, rows: slice) -> Cells:
        if name in self._arrays:
            return self._arrays[name][start + rows.start : start + rows.stop]
        return batch.read(name, rows)

    def _style(self, batch: Batch, name: str) -> Style:
        return Style() if name in self._arrays else batch.style(name)

    def _check_length(self, rows: int, *, ended: bool) -> None:
        for name, cells in self._arrays.items():
            if len(cells) < rows or (ended and len(cells) > rows):
                raise RocfuseError(
                    f"The {name.strip('<>')} array has length {len(cells):,}, which is not the "
                    "table's number of rows. Give one value for each row."
                )


def polars_batch(frame: pl.DataFrame, where: Callable[[int], str]) -> Batch:
    return Batch(
        rows=len(frame),
        read=lambda name, rows: cells_of(frame.get_column(name)[rows], name),
        where=where,
        style=lambda name: _style(frame.get_column(name), name, where),
        whole=lambda: frame,
        bits=lambda name: packed_bits(frame.get_column(name)),
    )


def _style(
    values: Any, name: str, where: Callable[[int], str], decimal: str | None = None
) -> Style:
    """Asked only of columns of text."""
    from rocfuse.reading.numbers import DecimalMarks

    if decimal is None and not isinstance(text := cells_of(values, name), np.ndarray):
        decimal = DecimalMarks(None).of(name, text, others=list, where=where)
    return declared_style(values, decimal or ".")


def where_in_memory(row: int) -> str:
    return f"the row at index {row}"


def memory_table(source: Any, decimal: str | None = None) -> MemoryTable:
    return MemoryTable(_columns_of(source), decimal)


def _columns_of(source: Any) -> Mapping[Any, Any]:
    """A matrix has no names, so its columns are called Y1, Y2, ... as in the paper."""
    if isinstance(source, Mapping):
        one_row = all(map(is_one_value, source.values()))
        return {name: [v] for name, v in source.items()} if one_row else source
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        names = dict.fromkeys(itertools.chain.from_iterable(source))
        return {name: [row.get(name) for row in source] for name in names}
    if not isinstance(source, np.ndarray | list | tuple):
        return _frame_columns(source)
    matrix = source if isinstance(source, np.ndarray) else np.array(source, object)
    if matrix.dtype.names:
        return {name: matrix[name] for name in matrix.dtype.names}
    if matrix.ndim != 2:
        raise RocfuseError(
            f"An array of detectors needs the shape (rows, detectors), not {matrix.shape}. "
            "For a single row or a single detector, reshape it."
        )
    matrix = np.asarray(matrix) if isinstance(matrix, np.matrix) else matrix
    return {f"Y{place + 1}": column for place, column in enumerate(matrix.T)}


def is_one_value(value: object) -> bool:
    """Rather than a column of them."""
    if isinstance(value, str | bytes) or getattr(value, "ndim", None) == 0:
        return True
    return not isinstance(value, Sized | Iterator)


def _frame_columns(source: Any) -> dict[Any, Any]:
    import narwhals as nw

    try:
        frame = nw.from_native(source, eager_only=True)
    except nw.exceptions.DuplicateError:
        check_named_once(list(map(str, getattr(source, "column_names", None) or source.columns)))
        raise
    except TypeError:
        raise RocfuseError(
            f"Cannot read a {type(source).__name__} as a table. Pass a path, a data frame, "
            "a dict of columns or a 2-D array."
        ) from None
    return {name: frame.get_column(name).to_native() for name in frame.columns}


def _common_length(columns: Mapping[str, Any]) -> int:
    lengths = {
        name: len(v) if isinstance(v, Sized) and not is_one_value(v) else 1
        for name, v in columns.items()
    }
    if len(set(lengths.values())) > 1:
        found = listed(f"{quoted(name)} has {length:,}" for name, length in lengths.items())
        raise RocfuseError(f"The columns differ in length: {found}. Give one value for each row.")
    return max(lengths.values(), default=0)
