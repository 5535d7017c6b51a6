"""The commands that use a saved rule: `check`, `export`, and `predict`, which writes rows out."""

import csv
import gzip
import io
import json
import re
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from rocfuse.api.rule import Rule, load, record_of
from rocfuse.cli.shared import check_outputs, open_rows, open_table, pick, print_json
from rocfuse.common.documents import atomic
from rocfuse.common.errors import RocfuseError, option, warn
from rocfuse.export import TARGETS
from rocfuse.monitoring.checking import BROKEN
from rocfuse.serving.predicting import Predictor

_UNWRITTEN = re.compile(
    r"(?i)\.(xls.?|ods|(nd)?jsonl?|arff|feather|arrow|orc|avro|zip|bz2|xz|zst)(\.gz)?$"
)


def run_predict(options: Namespace) -> int:
    check_outputs(options)
    _check_format(options.output)
    record = record_of(_open_rule(options.rule))
    table = open_table(options, detectors=record.decision.ranking.encoding.names)
    table.check_unused(options.column)
    predictor = Predictor(record, table, seed=options.seed, ids=options.id, strict=options.strict)

    def frames() -> Iterator[pl.DataFrame]:
        for batch, alarm in predictor.verdicts(table.columns):
            if batch.whole:
                rows = batch.whole()
            else:
                rows = pl.DataFrame({name: batch.cells(name) for name in table.columns})
            yield rows.with_columns(pl.Series(options.column, alarm.astype(np.int8)))

    _write_rows(frames(), [*(table.header or table.columns), options.column], options.output)
    return 0


def run_check(options: Namespace) -> int:
    rule = _open_rule(options.rule)
    rows = open_rows(options, detectors=rule.detectors, label=record_of(rule).labelling.label)
    roles = pick(options, "label", "positive", "count", "group")
    result = rule.check(rows, options.confidence, max_fpr=options.max_fpr, **roles)
    if options.json:
        print_json(asdict(result))
    else:
        print(result)
    return 1 if result.verdict == BROKEN else 0


def run_export(options: Namespace) -> int:
    check_outputs(options)
    writer = import_module(f"rocfuse.export.{options.to}")
    content = writer.file_of(record_of(_open_rule(options.rule)), **_settings(options))
    if options.output:
        with atomic(options.output) as stream:
            stream.write(content)
    else:
        sys.stdout.buffer.write(content)
    return 0


def _settings(options: Namespace) -> dict[str, str]:
    """The options that were given for the chosen target. Those of another get a warning."""
    known = {name for names in TARGETS.values() for name in names}
    settings = {}
    for name, value in vars(options).items():
        if name not in known or value is None:
            continue
        if name in TARGETS[options.to]:
            settings[name] = value
        else:
            warn(f"{option(name)} has no effect with --to {options.to}. Leave it out.")
    return settings


def _open_rule(path: str) -> Rule:
    rule = load(path)
    if not isinstance(rule, Rule):
        raise RocfuseError(f"{path} holds counts, not a rule. Make a rule with: rocfuse fit")
    return rule


def _check_format(target: str | None) -> None:
    if target and _UNWRITTEN.search(target):
        raise RocfuseError(
            f"Cannot write {target}. End its name with .csv, .tsv, .csv.gz or .parquet."
        )


def _write_rows(frames: Iterable[pl.DataFrame], header: Sequence[str], target: str | None) -> None:
    if target is None or target == "-":
        with tempfile.TemporaryFile() as draft:  # a late error must not leave half a table
            _write_text(frames, header, ",", draft)
            draft.seek(0)
            shutil.copyfileobj(draft, sys.stdout.buffer)
        return
    name = target.lower()
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with atomic(target) as stream:
        if name.endswith((".parquet", ".pq")):
            _write_parquet(frames, stream)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                _write_text(frames, header, delimiter, packed)  # type: ignore[arg-type]
        else:
            _write_text(frames, header, delimiter, stream)


def _write_text(
    frames: Iterable[pl.DataFrame], header: Sequence[str], delimiter: str, stream: IO[bytes]
) -> None:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter, lineterminator="\n").writerow(header)  # names may repeat
    stream.write(line.getvalue().encode())
    for frame in frames:
        flat = pl.DataFrame([_flat(column) for column in frame.iter_columns()])
        stream.write(flat.write_csv(include_header=False, separator=delimiter).encode())


def _flat(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    if not column.dtype.is_nested() and column.dtype not in (pl.Binary, pl.Duration):
        return column
    spell = partial(json.dumps, default=_plain) if column.dtype.is_nested() else _plain
    cells = [None if cell is None else spell(cell) for cell in column.to_list()]
    return pl.Series(column.name, cells, pl.String)


def _plain(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def _write_parquet(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    with tempfile.TemporaryDirectory(prefix="rocfuse-") as folder:
        parts: list[Path] = []
        try:
            for frame in frames:
                parts.append(Path(folder) / f"{len(parts)}.parquet")
                frame.write_parquet(parts[-1])
            whole = parts[0] if len(parts) == 1 else Path(folder) / "whole.parquet"
            if len(parts) > 1:
                pl.scan_parquet(parts, glob=False, low_memory=True).sink_parquet(whole)
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error)) from error
        with whole.open("rb") as written:
            shutil.copyfileobj(written, stream)
