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
from rocfuse.common.errors import option, warn
from rocfuse.export import TARGETS
from rocfuse.monitoring.checking import BROKEN
from rocfuse.serving.predicting import Predictor


def run_predict(options: Namespace) -> int:
    check_outputs(options)
    check_format(options.output)
    record = record_of(open_rule(options.rule))
    table = open_table(options, detectors=record.decision.ranking.encoding.names)
    table.check_unused(options.column)
    predictor = Predictor(record, table, seed=options.seed, ids=options.id, strict=options.strict)

    def frames() -> Iterator[pl.DataFrame]:
        for batch, alarm in predictor.verdicts(table.columns):
            yield rows_of(table, batch).with_columns(
                pl.Series(options.column, alarm.astype(np.int8))
            )

    write_rows(frames(), [*(table.header or table.columns), options.column], options.output)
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
