"""New rows, scored a batch at a time, so that memory follows scores and not rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rocfuse.counts.labelling import Labelling
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.tally import TAG, accumulate, tally, untagged
from rocfuse.encoding.column import Column
from rocfuse.encoding.levels import observe
from rocfuse.reading.cells import read_amounts
from rocfuse.reading.counting import located, observed_tags
from rocfuse.reading.labels import Labels, labelled_rows
from rocfuse.reading.levels import LevelReader
from rocfuse.reading.table import Table
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scored import Scored, level_sums


def score_table(table: Table, labelling: Labelling, ranking: Ranking) -> Scored:
    """With an empty label name, every row is counted as a negative."""
    labelling, encoding = located(table, labelling), ranking.encoding
    reader, labels = LevelReader(table, encoding), Labels(labelling.label, labelling.positive)
    totals = [np.zeros((2, size + 1)) for size in encoding.sizes]

    def parts() -> Iterator[PatternCounts]:
        for batch in table.batches([*reader.columns, *labelling.roles().values()]):
            if labelling.label:
                batch, positive, cases, weights = labelled_rows(batch, labels, labelling)
            else:
                positive, weights = np.zeros(batch.rows, bool), None
                cases = read_amounts(batch, labelling.count, "count") if labelling.count else None
            levels = reader.levels(batch)
            both = np.array([~positive, positive]) * (1 if cases is None else cases)
            for total, more in zip(totals, level_sums(encoding, levels, both), strict=True):
                total += more
            score = observe(TAG + "score", Column(ranking.score(levels)))
            nothing = observe("", Column(np.zeros(batch.rows, bool)))
            yield tally(
                [nothing, score, *observed_tags(batch, labelling, weights)], positive, cases
            )

    counts = accumulate(parts())
    labels.finish()
    return Scored(untagged(counts), totals, reader.unseen, labels.unlabelled)
