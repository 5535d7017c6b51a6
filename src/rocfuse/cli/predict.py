"""`rocfuse predict`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import polars as pl

from rocfuse.api.predicting import Predictor
from rocfuse.cli.shared import check_outputs, open_rule, open_table
from rocfuse.cli.writing import check_format, write_rows


def run(options: Namespace) -> int:
    check_outputs(options)
    check_format(options.output)
    rule = open_rule(options.rule)
    table = open_table(options, detectors=rule.detectors)
    table.check_unused(options.column)
    predictor = Predictor(rule._record, table, options.seed, options.id, options.strict)

    def frames() -> Iterator[pl.DataFrame]:
        for batch, alarm in predictor.verdicts(table.columns):
            rows = (
                batch.whole()
                if batch.whole
                else pl.DataFrame({n: batch.cells(n) for n in table.columns})
            )
            yield rows.with_columns(pl.Series(options.column, alarm.astype(np.int8)))

    write_rows(frames(), [*(table.header or table.columns), options.column], options.output)
    return 0
