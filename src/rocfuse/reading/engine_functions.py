"""Runs a Python function where a lazy frame's rows are, which Narwhals cannot ask for."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseWarning
from rocfuse.reading.engine_hooks import Lazy, engine_of, wrapped

COMPUTED = "__rocfuse_computed__"


@dataclass(frozen=True)
class Function:
    """From a batch of the columns in `uses` to a column of `kind`, which is int or float."""

    compute: Callable[[Any], Array]
    kind: type
    uses: list[str]

    def __call__(self, rows: Any) -> Array:
        # A warning would come once for each batch, on a machine that nobody watches.
        with warnings.catch_warnings(action="ignore", category=RocfuseWarning):
            return self.compute(rows).astype(self.kind)


def with_computed(frame: Lazy, function: Function, keep: list[str]) -> Lazy:
    """The columns in `keep`, then `COMPUTED`. The frame's names must be plain identifiers.

    On a cluster, the workers need rocfuse installed.
    """
    engine, native = engine_of(frame), frame.to_native()
    if engine == "duckdb":
        return wrapped(_on_duckdb(native, function, keep))
    hook = {"spark": _on_spark, "dask": _on_dask, "polars": _on_polars}[engine]
    extended = wrapped(hook(native, function))
    return extended.drop([name for name in frame.collect_schema() if name not in keep])


def _on_spark(native: Any, function: Function) -> Any:
    from pyspark.sql import types

    def extended(batches: Iterator[Any]) -> Iterator[Any]:
        import pyarrow as pa

        for batch in batches:
            values = function(pa.table(batch.select(function.uses)))
            yield batch.append_column(COMPUTED, pa.array(values))

    kind = types.LongType() if function.kind is int else types.DoubleType()
    schema = types.StructType([*native.schema.fields, types.StructField(COMPUTED, kind)])
    return native.mapInArrow(extended, schema)


def _on_duckdb(native: Any, function: Function, keep: list[str]) -> Any:
    """`map` goes through pandas, which changes types and confuses NULL with NaN.

    So the kept columns travel as text that is never NULL, and are cast back.
    """
    import duckdb

    packed = [f"COALESCE('=' || CAST({name} AS VARCHAR), '') AS text{name}" for name in keep]
    schema = {f"text{name}": duckdb.sqltype("VARCHAR") for name in keep}
    schema[COMPUTED] = duckdb.sqltype("BIGINT" if function.kind is int else "DOUBLE")
    mapped = native.project(", ".join(packed + function.uses)).map(
        lambda rows: rows.assign(**{COMPUTED: function(rows[function.uses])})[list(schema)],
        schema=schema,
    )
    types = dict(zip(native.columns, native.types, strict=True))
    unpacked = [
        duckdb.SQLExpression(f"SUBSTR(NULLIF(text{name}, ''), 2)").cast(types[name]).alias(name)
        for name in keep
    ]
    return mapped.project(*unpacked, duckdb.ColumnExpression(COMPUTED))


def _on_dask(native: Any, function: Function) -> Any:
    """One pass over whole partitions: Dask may cut a selection of columns into other ones."""
    return native.map_partitions(
        lambda rows: rows.assign(**{COMPUTED: function(rows[function.uses])}),
        meta={**native.dtypes, COMPUTED: function.kind},
    )


def _on_polars(native: Any, function: Function) -> Any:
    import polars as pl

    column = pl.struct(function.uses).map_batches(
        lambda rows: pl.Series(function(rows.struct.unnest())),
        return_dtype=pl.Int64 if function.kind is int else pl.Float64,
        is_elementwise=True,
    )
    return native.with_columns(column.alias(COMPUTED))
