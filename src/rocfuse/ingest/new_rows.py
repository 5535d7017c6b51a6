"""New rows become the levels that a frozen encoding knows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.parallel import each
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import Labelling
from rocfuse.counts.tally import TAG, accumulate, tally, untagged
from rocfuse.encoding.binning import observe
from rocfuse.encoding.column import Column
from rocfuse.encoding.detector import Detector, Unseen, report
from rocfuse.encoding.encoding import Encoding
from rocfuse.ingest.counting import located, observed_tags
from rocfuse.ingest.labels import Labels, chance_by_class, labelled_rows
from rocfuse.reading.cells import read_values
from rocfuse.reading.engines import EngineTable
from rocfuse.reading.table import Batch, Table, TooManyPatternsError
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scored import Scored, level_sums


class LevelReader:
    """Encodes batches, and reports unseen values once for the whole table."""

    def __init__(self, table: Table, encoding: Encoding, strict: bool = False) -> None:
        self._table, self._encoding, self._strict = table, encoding, strict
        self.columns = table.find(encoding.names, "detector column")
        self.unseen: Unseen = {name: Counter() for name in encoding.names}

    def batches(self, also: Sequence[str] = ()) -> Iterator[tuple[Batch, list[Array]]]:
        for batch in self._table.batches([*self.columns, *also]):
            levels = self.levels(batch)
            if self._strict:
                report(self.unseen, strict=True)
            yield batch, levels
        report(self.unseen, strict=False)

    def levels(self, batch: Batch) -> list[Array]:
        def encode(pair: tuple[Detector, str]) -> Array:
            detector, column = pair[0], read_values(batch, pair[1])
            self.unseen[detector.name].update(detector.strangers(column, batch.repeats))
            return detector.encode(column)

        return each(encode, zip(self._encoding, self.columns, strict=True), batch.rows)


SCORE = "__rocfuse_score__"
ENGINE_PATTERNS = 100_000  # up to here, scoring the distinct rows on the driver is the cheaper way
ENGINE_SCORES = 10_000_000
SAMPLED = 20_000  # of each class


def score_table(table: Table, labelling: Labelling, ranking: Ranking) -> Scored:
    """With an empty label name, every row is counted as a negative."""
    labelling = located(table, labelling)
    if not isinstance(table, EngineTable):
        return _streamed(table, table.batches, labelling, ranking)
    try:
        return _streamed(
            table, lambda names: table.counted(names, ENGINE_PATTERNS), labelling, ranking
        )
    except TooManyPatternsError:
        return _in_engine(table, labelling, ranking)


def _streamed(
    table: Table,
    batches: Callable[[list[str]], Iterator[Batch]],
    labelling: Labelling,
    ranking: Ranking,
) -> Scored:
    encoding = ranking.encoding
    reader, labels = LevelReader(table, encoding), Labels(labelling.label, labelling.positive)
    totals = [np.zeros((2, size + 1)) for size in encoding.sizes]

    def parts() -> Iterator[PatternCounts]:
        for batch in batches([*reader.columns, *labelling.roles().values()]):
            batch, positive, cases, weights = labelled_rows(batch, labels, labelling)
            levels = reader.levels(batch)
            both = np.array([~positive, positive]) * (1 if cases is None else cases)
            for total, more in zip(totals, level_sums(encoding, levels, both), strict=True):
                total += more
            yield _tally(ranking.score(levels), batch, labelling, positive, cases, weights)

    counts = accumulate(parts())
    labels.finish()
    return Scored(untagged(counts), totals, reader.unseen, labels.unlabelled)


def _tally(
    scores: Array,
    batch: Batch,
    labelling: Labelling,
    positive: Array,
    cases: Array | None,
    weights: Array | None,
) -> PatternCounts:
    score, nothing = (
        observe(TAG + "score", Column(scores)),
        observe("", Column(np.zeros(batch.rows, bool))),
    )
    return tally([nothing, score, *observed_tags(batch, labelling, weights)], positive, cases)


def _in_engine(table: EngineTable, labelling: Labelling, ranking: Ranking) -> Scored:
    """The engine scores every row and counts the scores. The levels are judged from a sample."""

    def scores(rows: Table) -> Array:
        batches = LevelReader(rows, ranking.encoding).batches()
        return np.concatenate([ranking.score(levels) for _, levels in batches])

    columns, roles = (
        table.find(ranking.encoding.names, "detector column"),
        list(labelling.roles().values()),
    )
    narrow = table.only(columns + roles)
    (batch,) = narrow.with_computed(SCORE, scores, int, columns, roles).counted(
        [SCORE, *roles], ENGINE_SCORES
    )
    labels = Labels(labelling.label, labelling.positive)
    batch, positive, cases, weights = labelled_rows(batch, labels, labelling)
    labels.finish()
    counts = untagged(
        _tally(np.asarray(batch.cells(SCORE)), batch, labelling, positive, cases, weights)
    )
    shares = [min(1, SAMPLED / max(total, 1)) for total in counts.totals]
    chance = chance_by_class(labelling, shares) if labelling.label else lambda _: np.array(shares)
    some = _streamed(
        table, lambda names: narrow.sampled(names, labelling.label, chance, 0), labelling, ranking
    )
    scale = (np.array(counts.totals) / np.maximum(some.counts.totals, 1))[:, None]
    return Scored(counts, [both * scale for both in some.levels], some.unseen, labels.unlabelled)
