"""Evidence from unseen rows that were each labelled with a known chance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rocfuse.certificate.certificate import Certificate, assumptions_of_chances
from rocfuse.certificate.evidence import Evidence, check_some_errors, without_guarantee
from rocfuse.certificate.thresholds import Cut
from rocfuse.certificate.uneven_rows import UnevenRates, UnevenRows
from rocfuse.certificate.weighted_rate import WeightedRate
from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, option, option_name
from rocfuse.common.wording import percent
from rocfuse.counts.roles import CHANCE
from rocfuse.curve.sweep import Sweep

RUNGS = (0.3, 0.55, 0.8, 1.1)  # as shares of the budget


@dataclass(frozen=True, kw_only=True)
class Uneven(Evidence):
    rows: UnevenRows
    worth: tuple[int, int]
    choosing: Callable[[], Sweep]
    exact: bool = True
    timed: bool = False

    @property
    def sizes(self) -> tuple[int, int]:
        return self.worth

    def choosing_sweep(self) -> Sweep:
        return self.choosing()

    def within_budget(self, max_fpr: float, confidence: float, randomize: bool) -> Cut:
        check_some_errors(max_fpr)
        rows = self.rows
        rows.check_could_be_labelled(self._within_reach(max_fpr))
        reach = rows.false_alarms.reach(max_fpr, confidence, coins=randomize)
        if reach is None:
            least = _least(rows.false_alarms, confidence)
            raise RocfuseError(self._too_few("false alarms", "max_fpr", max_fpr, least, confidence))
        entries, gamma = reach
        if entries == len(rows.scores):
            entries -= 1
            gamma = 1.0
        alarm = self._alarm(rows.scores[entries], gamma)
        tpr_lower = self._detection_near(alarm, max_fpr, confidence)
        return self._cut(rows.scores[entries], gamma, max_fpr, tpr_lower, confidence)

    def reaching_detection(self, min_tpr: float, confidence: float, randomize: bool) -> Cut:
        check_some_errors(1 - min_tpr)
        rows = self.rows
        reach = rows.misses.reach(1 - min_tpr, confidence, coins=randomize)
        if reach is None:
            most = 1 - _least(rows.misses, confidence)
            raise RocfuseError(self._too_few("detection", "min_tpr", min_tpr, most, confidence))
        entries, missed = reach
        if entries == len(rows.scores):
            entries -= 1
            missed = 1.0
        score = rows.misses.scores[entries]
        # The positives set this threshold, so only the negatives may bound its false alarms.
        fpr_upper = rows.labelled_false_alarms.upper(self._alarm(score, 1 - missed), confidence)
        return self._cut(score, 1 - missed, fpr_upper, min_tpr, confidence)

    def bounds_at(self, score: np.generic | None, confidence: float) -> Cut:
        rates = self.rows.rates(self._alarm(score, 1))
        fpr_upper = rates.fpr_bounds(confidence)[1]
        return self._cut(score, 1.0, fpr_upper, rates.tpr_bounds(confidence)[0], confidence)

    def within_alarm_rate(self, rate: float, prevalence: float | None, confidence: float) -> Cut:
        """Every row sets this threshold, so none is left to bound the two rates."""
        if prevalence is not None:
            raise RocfuseError(
                f"With {option(CHANCE)}, the share of alarms is certified at the table's own "
                f"prevalence. Leave out {option('prevalence')}."
            )
        cut = self.rows.traffic.certified_cut(rate, confidence)
        assert cut.certificate is not None
        bounds = replace(cut.certificate, fpr_upper=1.0, tpr_lower=0.0, negatives=0, positives=0)
        rates = UnevenRates(self.rows, self._alarm(cut.score, cut.gamma))
        return replace(cut, fpr=rates.fpr, tpr=rates.tpr, certificate=self.stated(bounds))

    def stated(self, bounds: Certificate) -> Certificate:
        assumes = assumptions_of_chances(self.rows.least_chance, timed=self.timed, exact=self.exact)
        return replace(bounds, assumes=assumes, exact=self.exact)

    def _alarm(self, score: np.generic | None, gamma: float) -> Array:
        scores = self.rows.scores
        if score is None:
            return np.zeros(len(scores))
        return np.where(scores == score, gamma, scores > score)

    def _cut(
        self,
        score: np.generic | None,
        gamma: float,
        fpr_upper: float,
        tpr_lower: float,
        confidence: float,
    ) -> Cut:
        rates = self.rows.rates(self._alarm(score, gamma))
        bounds = Certificate(
            fpr_upper=fpr_upper,
            tpr_lower=tpr_lower,
            confidence=confidence,
            negatives=rates.negatives,
            positives=rates.positives,
        )
        return Cut(
            score,
            gamma,
            fpr=rates.fpr,
            tpr=rates.tpr,
            certificate=self.stated(bounds),
            alarm_rate=rates.alarm_rate,
        )

    def _within_reach(self, max_fpr: float) -> Array:
        """Where the budget would run out, if the rows that had no chance are negatives."""
        rows = self.rows
        negatives = self._negatives() + rows.cases[2] * (rows.chance == 0)
        past = np.cumsum(negatives) > max_fpr * negatives.sum()
        return self._alarm(rows.scores[past.argmax()], 0) if past.any() else np.ones(len(past))

    def _negatives(self) -> Array:
        rows = self.rows
        return np.asarray(rows.cases[0] / rows.kept[0] / np.where(rows.chance > 0, rows.chance, 1))

    def _detection_near(self, alarm: Array, max_fpr: float, confidence: float) -> float:
        """A lower bound on detection, at a threshold that the false alarms' test has set.

        With unlabelled rows, that test saw the positives. So the bound is that of a stricter
        threshold among a few which the negatives alone fix, and which share the risk.
        """
        rows = self.rows
        if rows.complete:
            rungs = self._rungs(max_fpr)
            stricter = [rung for rung in rungs if (rung <= alarm).all()]
            if not stricter:
                return 0.0
            alarm = max(stricter, key=np.sum)
            confidence = 1 - (1 - confidence) / len(rungs)
        return 1 - rows.misses.upper(1 - alarm[::-1], confidence)

    def _rungs(self, max_fpr: float) -> list[Array]:
        negatives = self._negatives()
        scores = self.rows.scores[negatives > 0]
        if not len(scores):
            return []
        spent = np.cumsum(negatives[negatives > 0]) / negatives.sum()
        spent = spent[np.searchsorted(-scores, -scores, "right") - 1]  # with all that tie
        lowest = {scores[spent <= share * max_fpr].min(initial=scores[0] + 1) for share in RUNGS}
        return [self._alarm(score, 1) for score in sorted(lowest | {scores[0] + 1})]

    def _too_few(self, what: str, name: str, asked: float, best: float, confidence: float) -> str:
        ways = ["Label more of the cases whose chance is lowest"]
        if name == "max_fpr" and not self.rows.complete and self.rows.least_chance < 1:
            ways = ["Keep the unlabelled rows in the table", "label more"]
        if 0 < best < 1:
            shown = percent(best, "up" if name == "max_fpr" else "down")
            ways.append(f"set {option_name(name)} to {float(shown[:-1]) / 100:g}")
        return (
            f"Cannot certify {percent(asked)} {what} at {percent(confidence)} confidence: the "
            f"unseen rows have {sum(self.rows.totals):,} labels, and one label may stand for "
            f"{1 / self.rows.least_chance:,.0f} cases. {', '.join(ways)}, or {without_guarantee()}."
        )


def _least(rate: WeightedRate, confidence: float) -> float:
    """The lowest limit at which the search can start, with a margin for rounding."""
    limit = 1.05 * rate.upper(np.zeros(len(rate.scores)), confidence)
    while limit < 1 and rate.reach(limit, confidence, coins=False) is None:
        limit *= 1.25
    return min(limit, 1)


def check_ungrouped(grouped: bool, *, fitting: bool = False) -> None:
    if grouped:
        then = f", and leave out {option('group')}" if fitting else ""
        raise RocfuseError(
            f"Cannot bound rates with both {option('group')} and {option(CHANCE)}: the bounds need "
            "independent cases. Keep one row of each group, drawn at random whether it has a "
            f"label or not{then}."
        )
