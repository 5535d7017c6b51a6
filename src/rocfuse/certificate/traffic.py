"""A fair sample of all cases, labelled or not: the evidence about a share of alarms."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rocfuse.certificate.bounds import Alarms, allowed_errors, cases_needed, least_rate, upper
from rocfuse.certificate.certificate import certificate_for
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.arrays import Array, running_total, sum_by
from rocfuse.common.errors import RocfuseError, option, option_name
from rocfuse.common.wording import percent
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.split import draw
from rocfuse.curve.sweep import SLACK


@dataclass(frozen=True, eq=False, kw_only=True)
class Traffic:
    scores: Array
    """Distinct, and most suspicious first."""
    cases: Array
    """Three rows: negatives, positives, and cases without a label."""
    lacking: int = 0
    """Cases that the sample should have had, and that are taken to alarm."""

    @classmethod
    def of(cls, labelled: PatternCounts | None, unlabelled: PatternCounts | None) -> Traffic:
        """Each has a "score" tag."""
        return cls.summed(*side_by_side(labelled, unlabelled, "score"))

    @classmethod
    def summed(cls, scores: Array, cases: Array) -> Traffic:
        distinct, place = np.unique(scores, return_inverse=True)
        cases = np.array([sum_by(place, side, len(distinct)) for side in cases])
        return cls(scores=distinct[::-1].astype(np.int64), cases=cases[:, ::-1])

    @property
    def size(self) -> int:
        return int(self.cases.sum()) + self.lacking

    def mixed_as(self, totals: Array, rng: np.random.Generator) -> Traffic:
        """Thinned to the mix of a sample of the table with these totals, or of these shares.

        The sample's size is fixed first, so that each of its three kinds is likely to suffice.
        """
        have = self.cases.sum(axis=1)
        wanted = totals > 0
        usable = np.maximum(have - np.sqrt(have), 0.7 * have)
        if totals.dtype.kind != "f":
            usable = np.where(have == totals, have, usable)
        size = math.floor((usable[wanted] / totals[wanted]).min() * totals.sum())
        if totals.dtype.kind == "f":
            drawn = rng.multinomial(size, totals / totals.sum())
        else:
            drawn = draw(totals, size, rng)
        taken = np.minimum(drawn, have).tolist()
        cases = np.array([draw(side, n, rng) for side, n in zip(self.cases, taken, strict=True)])
        return replace(self, cases=cases, lacking=size - sum(taken))

    def at_prevalence(self, prevalence: float, rng: np.random.Generator) -> Traffic:
        return self.mixed_as(np.array([1 - prevalence, prevalence, 0]), rng)

    def alarms(self, chance: Array) -> float:
        return float(chance @ self.cases.sum(axis=0))

    def measured_cut(self, rate: float) -> Cut:
        return self._cut(self._point(math.floor(rate * self.size * (1 + SLACK))))

    def certified_cut(self, rate: float, confidence: float) -> Cut:
        """The recipe of `certified_budget`, with every case in the negatives' part.

        Both classes move this threshold, but each only against its own count: the more of them
        alarm, the stricter it is. So a class's bound fails here only if it fails at one threshold
        that the other cases fix. For that, ties must not lower the count of false alarms.
        """
        allowed = allowed_errors(self.size, rate, confidence)
        if allowed < self.lacking:
            raise RocfuseError(self._too_few(rate, confidence))
        point = self._point(allowed)
        negatives, positives, _ = self.cases.sum(axis=1).tolist()
        _, true, others = self.cases[:, :point].sum(axis=1).tolist()
        false = min(negatives, allowed - self.lacking - true - others)
        alarms = Alarms(false=false, negatives=negatives, true=true, positives=positives)
        most = min(rate, float(upper(allowed, self.size, confidence)))
        bounds = certificate_for(alarms, confidence)
        bounds = replace(bounds, alarm_rate_upper=most, cases=self.size)
        return replace(self._cut(point), certificate=bounds)

    def _point(self, allowed: int) -> int:
        alarms = running_total(self.cases.sum(axis=0))
        return max(0, int(np.searchsorted(alarms, allowed - self.lacking, "right")) - 1)

    def _cut(self, point: int) -> Cut:
        fpr, tpr = (side[:point].sum() / (side.sum() or math.nan) for side in self.cases[:2])
        score = self.scores[point] if point < len(self.scores) else None
        rate = self.cases[:, :point].sum() / (self.cases.sum() or math.nan)
        return Cut(score, 0.0, fpr=float(fpr), tpr=float(tpr), alarm_rate=float(rate))

    def _too_few(self, rate: float, confidence: float) -> str:
        looser = ""
        if self.size and not self.lacking:
            least = least_rate(self.size, confidence)
            looser = f"raise {option_name('max_alarm_rate')} to {least:g}, "
        return (
            f"Cannot certify alarms on {percent(rate)} of cases at {percent(confidence)} "
            f"confidence: that needs a fair sample of at least {cases_needed(rate, confidence):,} "
            f"unseen cases, and these rows give {self.size - self.lacking:,}. Add rows, which need "
            f"no labels, {looser}or pass {option('confidence', None)} for a rule without a "
            "guarantee."
        )


def side_by_side(
    labelled: PatternCounts | None, unlabelled: PatternCounts | None, tag: str
) -> tuple[Array, Array]:
    """The entries of both: their tag, and their negatives, positives and unlabelled cases."""
    tags = []
    cases = []
    if labelled is not None:
        tags.append(labelled.tags[tag])
        cases.append(np.pad(labelled.cases, ((0, 1), (0, 0))))
    if unlabelled is not None:
        tags.append(unlabelled.tags[tag])
        cases.append(np.pad(unlabelled.cases[:1], ((2, 0), (0, 0))))
    return np.concatenate(tags), np.hstack(cases)
