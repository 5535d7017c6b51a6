"""Tables with too many patterns to hold: fit on a sample, and certify on all the other rows."""

from dataclasses import dataclass

import numpy as np

from rocfuse.common.arrays import Array, seeded, sum_by
from rocfuse.common.errors import RocfuseError
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import Labelling
from rocfuse.counts.split import Plan
from rocfuse.ingest.counting import Choice, Counter
from rocfuse.ingest.labels import chance_by_class, check_both_classes
from rocfuse.ingest.new_rows import score_table
from rocfuse.reading.table import Table
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scored import Scored

SAMPLED = 50_000  # of each class


@dataclass(frozen=True, eq=False)
class Rest:
    """Held-out rows that stay where they are. Their counts are the table's, less the sample's."""

    table: Table
    labelling: Labelling
    totals: tuple[int, int]
    sample: PatternCounts | None = None
    evenly_weighted: bool = True

    @property
    def mass(self) -> Array:
        return np.array(self.totals)[:, None]

    def scored(self, ranking: Ranking) -> Scored:
        every = score_table(self.table, self.labelling, ranking)
        if self.sample is None:
            return every
        fitted = Scored.of(ranking, self.sample)
        scores, place = np.unique(np.r_[every.scores, fitted.scores], return_inverse=True)
        signed = np.hstack([every.counts.cases, -fitted.counts.cases])
        cases = np.array([sum_by(place, side, len(scores)) for side in signed])
        if cases.min() < 0 or tuple(cases.sum(axis=1)) != self.totals:
            raise RocfuseError(
                "The table gave other rows when it was read again. Save or cache it, then combine."
            )
        keys = np.zeros((len(scores), 1), every.counts.keys.dtype)
        counts = PatternCounts(every.counts.encoding, keys, cases, tags={"score": scores})
        levels = [np.maximum(a - b, 0) for a, b in zip(every.levels, fitted.levels, strict=True)]
        return Scored(counts, levels)


def stratified_sample(
    chosen: Choice, totals: tuple[int, int], plan: Plan | None, seed: int
) -> PatternCounts:
    held = (plan.negatives(totals[0]), plan.positives(totals[1])) if plan else (0, 0)
    # A sample's size varies by chance, so leave the held-out side some room above its plan.
    chances = [
        min(SAMPLED, max(total - kept - 3 * kept**0.5, total / 4)) / total
        for total, kept in zip(totals, held, strict=True)
    ]
    draw = int(seeded(seed, "sample", np.array(totals)).integers(2**30))
    label = chosen.labelling.label
    chance = chance_by_class(chosen.labelling, chances)
    batches = chosen.table.sampled([*chosen.names, label], label, chance, draw)
    sample = Counter(chosen.labelling, {name: name for name in chosen.names}).count(batches)
    check_both_classes(*sample.totals, "The sample")
    return sample
