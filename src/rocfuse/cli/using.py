"""The commands that use a saved rule: `predict`, `check` and `export`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from importlib import import_module

import numpy as np
import polars as pl

from rocfuse.api.rule import record_of
from rocfuse.cli.shared import check_outputs, new_rows, open_rule, open_table, pick, print_json
from rocfuse.cli.writing import check_format, rows_of, write_rows
from rocfuse.common.documents import atomic
from rocfuse.common.errors import RocfuseError, option, warn
from rocfuse.export import TARGETS
from rocfuse.monitoring.checking import BROKEN
from rocfuse.reading.table import Table
from rocfuse.rule.record import Record
from rocfuse.serving.predicting import Predictor
from rocfuse.serving.rounds import next_calls

NEXT = "next_detector"


def run_predict(options: Namespace) -> int:
    check_outputs(options)
    check_format(options.output)
    record = record_of(open_rule(options.rule))
    table = open_table(options, detectors=record.decision.ranking.encoding.names)
    if options.next:
        return _write_next(record, table, options)
    table.check_unused(options.column)
    predictor = Predictor(
        record, table, ids=options.id, **pick(options, "seed", "strict", "on_missing")
    )

    def frames() -> Iterator[pl.DataFrame]:
        for batch, alarm in predictor.verdicts(table.columns):
            yield rows_of(table, batch).with_columns(
                pl.Series(options.column, alarm.astype(np.int8))
            )

    write_rows(frames(), [*(table.header or table.columns), options.column], options.output)
    return 0


def _write_next(record: Record, table: Table, options: Namespace) -> int:
    """The output can be filled in and read again, so it has a column for every detector."""
    usual = {"seed": None, "id": None, "strict": False, "on_missing": "continue"}
    for name, value in usual.items():
        if getattr(options, name) != value:
            raise RocfuseError(f"{option(name)} is for final verdicts. Leave it out with --next.")
    renewed = [name for name in (NEXT, options.column) if name in table.columns]
    if NEXT not in renewed:
        table.check_unused(options.column)
    kept = [name for name in table.columns if name not in renewed]
    absent = [name for name in record.decision.ranking.encoding.names if not table.has(name)]

    def frames() -> Iterator[pl.DataFrame]:
        for batch, names, chance in next_calls(record.decision, table, table.columns):
            rows = rows_of(table, batch)
            rows.columns = table.columns
            needed = pl.Series(NEXT, names.tolist(), pl.String)
            alarm = pl.Series(
                options.column, chance if record.decision.randomized else chance.astype(np.int8)
            )
            empty = [pl.lit(None, pl.String).alias(name) for name in absent]
            yield rows.select(kept).with_columns(
                *empty, needed, alarm.set(needed.is_not_null(), None)
            )

    write_rows(frames(), [*kept, *absent, NEXT, options.column], options.output)
    return 0


def run_check(options: Namespace) -> int:
    rule = open_rule(options.rule)
    result = rule.check(**new_rows(options, rule), **pick(options, "confidence", "max_fpr"))
    if options.json:
        print_json(asdict(result))
    else:
        print(result)
    return 1 if result.verdict == BROKEN else 0


def run_export(options: Namespace) -> int:
    check_outputs(options)
    writer = import_module(f"rocfuse.export.{options.to}")
    content = writer.file_of(record_of(open_rule(options.rule)), **_settings(options))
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
