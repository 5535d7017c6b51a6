"""A table after its one split."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rocfuse.api.counts import Counts
from rocfuse.common.arrays import Array, seeded
from rocfuse.common.errors import RocfuseError, check_share, option, warn
from rocfuse.common.wording import listed, quoted
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import Labelling
from rocfuse.counts.split import Plan, draw, independent_totals, one_case_per_group, split
from rocfuse.encoding.binning import check_bins_fit
from rocfuse.ingest.counting import Counted, count_for
from rocfuse.ingest.labels import check_both_classes, labelled
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scored import Scored, level_counts, level_sums

if TYPE_CHECKING:
    from rocfuse.fitting.large import Rest

LEAST_TO_RESAMPLE, MOST_TO_RESAMPLE = 10, 10_000


@dataclass(frozen=True, eq=False)
class Sides:
    exact: PatternCounts
    """The fitting cases, with every value as it was."""
    held: PatternCounts | Rest | None
    names: list[str]
    labelling: Labelling
    seed: int = 0
    table_negatives: int | None = None
    """All independent negatives, if the split was automatic."""
    unused: tuple[int, int] = (0, 0)
    """Negatives and positives of a large table that are on neither side."""
    plan_fpr: float = 0.01

    @cached_property
    def fitting(self) -> PatternCounts:
        """The fitting cases in levels, which they alone chose."""
        return self.exact if self.known else self.exact.binned()

    def scored(self, ranking: Ranking) -> Scored | None:
        """The held-out cases that are independent of each other."""
        if self.held is None:
            return None
        if not isinstance(self.held, PatternCounts):
            return self.held.scored(ranking)
        check_bins_fit(ranking.encoding, self.held.encoding)
        scored = Scored.of(ranking, self._certifying)
        return (
            replace(scored, levels=level_counts(ranking.encoding, self.held))
            if scored.grouped
            else scored
        )

    @cached_property
    def _certifying(self) -> PatternCounts:
        assert isinstance(self.held, PatternCounts)
        return one_case_per_group(self.held, self.seed)

    @property
    def known(self) -> bool:
        """Whether these are probabilities rather than cases."""
        return not any(self.exact.totals)

    @property
    def parts(self) -> list[PatternCounts | Rest]:
        return [self.exact] if self.held is None else [self.exact, self.held]

    @property
    def totals(self) -> tuple[int, int]:
        negatives, positives = np.sum(
            [self.unused, *(part.totals for part in self.parts)], axis=0
        ).tolist()
        return negatives, positives

    @property
    def prevalence(self) -> float:
        if self.known:
            return math.nan
        mass = np.sum([part.mass.sum(axis=1) for part in self.parts if all(part.totals)], axis=0)
        return float((mass[1] + self.unused[1]) / (mass.sum() + sum(self.unused)))

    def held_levels(self, ranking: Ranking) -> list[Array]:
        """Each detector's levels over the cases that `scored` gives, with their weights."""
        if not isinstance(self.held, PatternCounts):
            assert self.held is not None
            return self.held.scored(ranking).levels
        cases, encoding = self._certifying, ranking.encoding
        return level_sums(
            encoding, encoding.translate(cases.encoding, cases.levels), cases.rate_mass
        )

    def baseline_rates(self) -> tuple[float, float] | None:
        """The current rule's fpr and tpr, on the held-out rows if there are any."""
        counts = self._certifying if isinstance(self.held, PatternCounts) else self.exact
        if "baseline" not in counts.tags:
            return None
        mass = counts.rate_mass
        fpr, tpr = (side @ counts.tags["baseline"] / (side.sum() or math.nan) for side in mass)
        return float(fpr), float(tpr)

    @property
    def can_resample(self) -> bool:
        return min(self.exact.totals) >= LEAST_TO_RESAMPLE

    def resamplable(self) -> PatternCounts:
        """The fitting cases for a study: enough for folds, and few enough to refit often."""
        counts = self.fitting
        if not self.can_resample:
            raise RocfuseError(
                f"This needs at least {LEAST_TO_RESAMPLE} fitting rows of each class to resample, "
                f"and there are {min(counts.totals)}. Label more, or hold out fewer with "
                f"{option('holdout')}."
            )
        if len(counts) <= 2 * MOST_TO_RESAMPLE:
            return counts
        warn(f"The study uses a sample of at most {MOST_TO_RESAMPLE:,} fitting rows of each class.")
        rng = seeded(self.seed, "study")
        return counts.part(
            np.array(
                [draw(side, min(int(side.sum()), MOST_TO_RESAMPLE), rng) for side in counts.cases]
            )
        )

    def only(self, names: list[str]) -> Sides:
        """Fewer detectors on the same split."""
        return replace(self, exact=self.exact.only(names), names=names)


def plan_for(holdout: Any, needed: int) -> Plan | None:
    """None if the table is not to be split. `needed` is what the planned budget takes."""
    if holdout is None:
        raise RocfuseError("holdout=None is unclear. Pass 0 to hold nothing out, or 'auto'.")
    if isinstance(holdout, str) and holdout == "auto":
        return Plan(needed=needed)
    if isinstance(holdout, numbers.Real) and holdout != 0:
        return Plan(check_share("holdout", holdout, ends=False))
    return None


def divide(found: Counted, holdout: Any, needed: int, seed: int) -> Sides:
    counts, plan = found.counts, plan_for(holdout, needed)
    sides = Sides(counts, None, found.names, found.labelling, seed)
    if plan is None:
        return (
            sides
            if isinstance(holdout, numbers.Real)
            else replace(sides, held=_second_table(found, holdout))
        )
    if isinstance(holdout, str):
        sides = replace(sides, table_negatives=independent_totals(counts)[0])
    fitting, held = split(counts, plan, seed)
    if not all(fitting.totals):
        raise RocfuseError(
            f"After the split, no {'positive' if fitting.totals[0] else 'negative'} rows are left "
            "to fit on: they all fall in the held-out groups or times. Label more, or change "
            f"{option('holdout')}."
        )
    return replace(sides, exact=fitting, held=held if len(held) else None)


def _second_table(found: Counted, rows: Any) -> PatternCounts:
    for role, name in found.labelling.roles().items():
        if name == f"<{role}>" and not isinstance(rows, Counts):
            raise RocfuseError(
                f"With a second table as {option('holdout')}, give {role}= as the name of a "
                "column that both tables have, not as an array."
            )
    if isinstance(rows, Counts):
        held = rows._of(found.names, found.labelling)
    else:
        roles = found.labelling.roles()
        held = count_for(*labelled(rows, found.labelling, None, found.names, **roles), found.names)
    if (
        "time" in held.tags
        and held.tags["time"].min(initial=np.inf) < found.counts.tags["time"].max()
    ):
        warn("Some rows of the held-out table are earlier than the last fitting row.")
    if found.labelling.group and "group" not in held.tags:
        raise RocfuseError("Counts keep no groups. Pass the held-out rows themselves.")
    if not held.totals[0]:
        check_both_classes(*held.totals, "The held-out table")
    if both := set(found.counts.tags.get("group", [])) & set(held.tags.get("group", [])):
        raise RocfuseError(
            f"Some groups are in both tables: {listed(sorted(map(quoted, both)), 3)}. "
            "A group must stay on one side; move them, or let rocfuse split one table."
        )
    if len(held) == len(found.counts) > 1 and _same_cases(found.counts, held):
        raise RocfuseError(
            "The held-out table has the very same rows as the fitting table, so it is no evidence "
            f"about new cases. Pass other rows, or {option('holdout', 'auto')}."
        )
    return held


def _same_cases(a: PatternCounts, b: PatternCounts) -> bool:
    return (
        a.encoding.same_as(b.encoding)
        and np.array_equal(a.keys, b.keys)
        and np.array_equal(a.cases, b.cases)
    )
