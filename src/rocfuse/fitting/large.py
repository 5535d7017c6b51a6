"""Tables with too many patterns to hold: fit on a sample, and certify on all the other rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array, seeded, sum_by
from rocfuse.common.errors import RocfuseError, warn
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import Labelling
from rocfuse.fitting.sides import Sides, plan_for
from rocfuse.ingest.counting import Counter, class_totals
from rocfuse.ingest.labels import chance_by_class, check_both_classes, labelled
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


def sampled_sides(
    table: Table, labelling: Labelling, names: Sequence[str], holdout: Any, needed: int, seed: int
) -> Sides:
    totals = class_totals(table, labelling)
    check_both_classes(*totals)
    plan = plan_for(holdout, needed)
    held = (plan.negatives(totals[0]), plan.positives(totals[1])) if plan else (0, 0)
    # A sample's size varies by chance, so leave the held-out side some room above its plan.
    chances = [
        min(SAMPLED, max(n - h - 3 * h**0.5, n / 4)) / n for n, h in zip(totals, held, strict=True)
    ]
    draw = int(seeded(seed, "sample", np.array(totals)).integers(2**30))
    batches = table.sampled(
        [*names, labelling.label], labelling.label, chance_by_class(labelling, chances), draw
    )
    sample = Counter(labelling, dict(zip(names, names, strict=True))).count(batches)
    check_both_classes(*sample.totals, "The sample")
    others = totals[0] - sample.totals[0], totals[1] - sample.totals[1]
    warn(
        f"The table has too many patterns to hold, so the ranking is fitted on a stratified sample "
        f"of {sum(sample.totals):,} rows. The other {sum(others):,} are "
        f"{'held out' if plan else 'unused'}."
    )
    sides = Sides(sample, None, list(names), labelling, seed)
    if plan:
        return replace(sides, held=Rest(table, labelling, others, sample))
    if isinstance(holdout, int | float):
        return replace(sides, unused=others)
    second, own = labelled(holdout, labelling, None, names)
    return replace(sides, held=Rest(second, own, class_totals(second, own)), unused=others)
