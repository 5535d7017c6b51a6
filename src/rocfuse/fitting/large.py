"""Tables with too many patterns to hold: fit on a sample, and certify on all the other rows."""

from dataclasses import dataclass, replace

import numpy as np

from rocfuse.common.arrays import Array, seeded
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import CHANCE, Labelling
from rocfuse.counts.split import Plan
from rocfuse.counts.tally import by_tags
from rocfuse.ingest.counting import Choice, Classes, Counter
from rocfuse.ingest.labels import chance_by_class, check_both_classes
from rocfuse.ingest.new_rows import score_table
from rocfuse.ingest.unlabelled import changed_table
from rocfuse.reading.table import Table
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scored import Scored

SAMPLED = 50_000  # of each class


@dataclass(frozen=True, eq=False)
class Rest:
    """Held-out rows that stay where they are. Their counts are the table's, less the sample's."""

    table: Table
    labelling: Labelling
    whole: Classes
    sample: PatternCounts | None = None
    evenly_weighted: bool = True

    @property
    def uneven(self) -> bool:
        return self.labelling.has(CHANCE)

    @property
    def totals(self) -> tuple[int, int]:
        fitted = (0, 0) if self.sample is None else self.sample.totals
        return self.whole.totals[0] - fitted[0], self.whole.totals[1] - fitted[1]

    @property
    def mass(self) -> Array:
        fitted = 0 if self.sample is None else self.sample.mass.sum(axis=1)
        return np.asarray(self.whole.traffic - fitted)[:, None]

    def scored(self, ranking: Ranking) -> Scored:
        every = score_table(self.table, self.labelling, ranking)
        if self.sample is None:
            return every
        fitted = Scored.of(ranking, self.sample)
        tags = {n: np.r_[own, fitted.counts.tags[n]] for n, own in every.counts.tags.items()}
        signed = np.hstack([every.counts.cases, -fitted.counts.cases])
        counts = by_tags(tags, signed)
        if counts.cases.min() < 0 or counts.totals != self.totals:
            raise changed_table()
        levels = [np.maximum(a - b, 0) for a, b in zip(every.levels, fitted.levels, strict=True)]
        return replace(every, counts=counts, levels=levels)


def sample_chances(totals: tuple[int, int], plan: Plan | None) -> list[float]:
    """A negative's chance of being fitted on, and a positive's."""
    held = (plan.negatives(totals[0]), plan.positives(totals[1])) if plan else (0, 0)
    # A sample's size varies by chance, so leave the held-out side some room above its plan.
    return [
        min(SAMPLED, max(total - kept - 3 * kept**0.5, total / 4)) / total
        for total, kept in zip(totals, held, strict=True)
    ]


def stratified_sample(
    chosen: Choice, totals: tuple[int, int], chances: list[float], seed: int
) -> PatternCounts:
    draw = int(seeded(seed, "sample", np.array(totals)).integers(2**30))
    label = chosen.labelling.label
    chance = chance_by_class(chosen.labelling, chances)
    batches = chosen.table.sampled(
        [*chosen.names, *chosen.labelling.roles().values()], label, chance, draw
    )
    sample = Counter(chosen.labelling, {name: name for name in chosen.names}).count(batches)
    check_both_classes(*sample.totals, "The sample")
    return sample
