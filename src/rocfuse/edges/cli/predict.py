"""`rocfuse predict`."""

from __future__ import annotations

import sys
from argparse import Namespace

import polars as pl

from rocfuse.api.predicting import Predictor
from rocfuse.common.errors import RocfuseError
from rocfuse.common.files import write_text
from rocfuse.common.wording import quoted
from rocfuse.edges.cli.shared import check_outputs, open_rule, open_table


def run(options: Namespace) -> int:
    check_outputs(options)
    rule, table = open_rule(options.rule), open_table(options)
    if table.has(options.column):
        raise RocfuseError(
            f"The input already has a column {quoted(options.column)}. "
            "Name the new one with --column."
        )
    predictor = Predictor(rule._record, table, options.seed, options.id, options.strict)
    text = pl.concat(
        pl.DataFrame({name: batch.cells(name) for name in table.columns} | {options.column: alarm})
        for batch, alarm in predictor.verdicts(table.columns)
    ).write_csv()
    if options.output:
        write_text(options.output, text)
    else:
        sys.stdout.write(text)
    return 0
