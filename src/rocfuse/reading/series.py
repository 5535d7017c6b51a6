"""One column in memory, from any library, as numbers, times or text."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError
from rocfuse.common.wording import quoted
from rocfuse.encoding.keys import Bits
from rocfuse.reading.table import Cells, Style

EXACT = 2**53  # from here on a float may round a whole number; as text it stays as it is
WORTH_PACKING = 50_000  # rows


def declared_style(values: Any, decimal: str) -> Style:
    return Style(decimal, categorical=_is_categorical(values), order=_declared_order(values))


def packed_bits(values: Any) -> Bits | None:
    """Polars' Booleans, left eight to a byte: unpacking takes longer than all of counting."""
    if not _is_instance(values, "polars", "Series") or len(values) < WORTH_PACKING:
        return None
    if values.dtype != sys.modules["polars"].Boolean or values.has_nulls():
        return None
    import nanoarrow

    (array,) = nanoarrow.c_array_stream(values.rechunk())
    return Bits(np.frombuffer(array.view().buffer(1), np.uint8), array.offset, array.length, array)


def _is_instance(values: Any, library: str, kind: str) -> bool:
    """Without the time that importing the library would take."""
    return library in sys.modules and isinstance(values, getattr(sys.modules[library], kind))


def _is_categorical(values: Any) -> bool:
    kind = str(getattr(values, "dtype", None) or getattr(values, "type", "")).lower()
    return kind.startswith(("categor", "enum", "dictionary"))


def _declared_order(values: Any) -> tuple[str, ...]:
    """From the type itself, since Narwhals lists categories as they first occur."""
    kind = getattr(values, "dtype", None)
    if hasattr(kind, "pyarrow_dtype"):
        values = sys.modules["pyarrow"].array(values)
    if getattr(getattr(values, "type", None), "ordered", False):  # Arrow
        whole = values.combine_chunks() if hasattr(values, "chunks") else values
        return tuple(map(str, whole.dictionary.to_pylist()))
    if str(kind).startswith("Enum") or getattr(kind, "ordered", False):  # Polars, or pandas
        return tuple(map(str, values.dtype.categories))
    return ()


def cells_of(values: Any, name: str) -> Cells:
    """Any one-dimensional collection as numbers, times or text."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        values = values.tolist()
    elif _is_instance(values, "polars", "Series"):
        return _polars_cells(values)
    elif not isinstance(values, np.ndarray | list | tuple | range):
        values = _series_values(values)
    array = _as_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise RocfuseError(
            f"{quoted(name.strip('<>'))} has the shape {array.shape}, but it needs one value for "
            "each row. For class probabilities, pass the positive class's column."
        )
    return array if array.dtype.kind in "biufMm" else _as_text(array.tolist())


def _as_array(values: Any) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:
        return np.fromiter(values, object)
    if isinstance(values, list | tuple) and array.dtype.kind == "f" and has_huge(array):
        return np.array(values, object)
    # NumPy would spell a list's None or NaN as a word if other cells are text.
    return np.array(values, object) if array.dtype.kind == "U" else array


def has_huge(numbers: Array) -> bool:
    return bool(((np.abs(numbers) >= EXACT) & np.isfinite(numbers)).any())


def _polars_cells(series: Any) -> Cells:
    import polars as pl

    kind = series.dtype
    if isinstance(kind, pl.BaseExtension):
        stored = _polars_cells(series.ext.storage())
        is_period = kind.ext_name() == "pandas.period"  # stored as a count of days or months
        return np.asarray(stored).astype("m8[s]") if is_period else stored
    wide = kind.is_decimal() or kind in (pl.Int128, pl.UInt128)
    if wide or (kind.is_integer() and series.has_nulls()):
        numbers = series.cast(pl.Float64).to_numpy()
        return pl.Series(series.cast(pl.String)) if has_huge(numbers) else np.asarray(numbers)
    if (kind == pl.Boolean and series.has_nulls()) or kind == pl.Null:
        series = series.cast(pl.Float64)
    elif kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Time):
        return _as_text(series.to_list())
    elif not (kind.is_numeric() or kind.is_temporal() or kind == pl.Boolean):
        return pl.Series(series.cast(pl.String))
    return np.asarray(series.to_numpy())


def _series_values(values: Any) -> Any:
    import narwhals as nw

    if _is_instance(values, "pyarrow", "Array"):
        values = sys.modules["pyarrow"].chunked_array([values])
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return list(values) if isinstance(values, Iterator) else values
    if not series.null_count():
        return series.to_numpy()
    gaps = series.is_null().to_numpy()
    if series.dtype.is_integer() and has_huge(series.drop_nulls().to_numpy()):
        return [None if gap else value for value, gap in zip(series, gaps, strict=True)]
    if _is_categorical(values):  # Arrow fills a gap with some category
        return np.where(gaps, np.array(None), series.to_numpy().astype(object))
    if series.dtype.is_integer() or series.dtype in (nw.Boolean, nw.Decimal):
        series = series.cast(nw.Float64)
    return series.to_numpy()


def _as_text(values: list[Any]) -> Cells:
    import polars as pl

    def spell(value: object) -> str | None:
        if value is None or isinstance(value, str):
            return value
        return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

    numeric = (int, float, np.number, np.bool_)
    if all(value is None or isinstance(value, numeric) for value in values):
        array = np.array([np.nan if value is None else value for value in values])
        rounded = array.dtype.kind == "f" and any(
            isinstance(v, int | np.integer) and abs(int(v)) >= EXACT for v in values
        )
        if array.dtype != object and not rounded:
            return array
    return pl.Series([spell(value) for value in values], dtype=pl.String)
