"""A fitted ranking, with the rows that were held out to certify its rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from rocfuse.api.curve import Curve
from rocfuse.api.new_rows import same_rows, score_new
from rocfuse.api.rule import Rule
from rocfuse.api.selection import Selection
from rocfuse.certificate.aims import Aim
from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, check_whole, option, warn
from rocfuse.common.files import PathLike
from rocfuse.common.wording import counted
from rocfuse.encoding.detector import report
from rocfuse.encoding.encoding import Encoding
from rocfuse.estimators.estimate import Estimate, Options, estimator_named
from rocfuse.fitting.origins import RankedRows
from rocfuse.fitting.overview import overview
from rocfuse.fitting.sides import Sides
from rocfuse.fitting.smaller import beside_full, compacted, shortened
from rocfuse.fitting.thresholding import Thresholder
from rocfuse.ingest.labels import check_both_classes
from rocfuse.ingest.new_rows import LevelReader
from rocfuse.reading.sources import rows_for
from rocfuse.scorers.scored import Scored, level_counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Combination:
    """Ranks patterns by likelihood ratio. Made by `combine`, `from_distribution`, `from_rates`."""

    def __init__(
        self, sides: Sides, estimate: Estimate, estimator: str, notes: Sequence[str] = ()
    ) -> None:
        self._sides, self._estimator, self._notes = sides, estimator, list(notes)
        self._full = Thresholder(sides, sides.fitting, estimate)
        self._ranking = self._full.ranking

    @property
    def detectors(self) -> list[str]:
        return list(self._sides.names)

    @property
    def rows(self) -> int:
        """All labelled cases, held out or not."""
        return sum(self._sides.totals)

    @property
    def positives(self) -> int:
        return self._sides.totals[1]

    @property
    def method(self) -> str:
        """What the estimator chose, in words."""
        return self._full.estimate.method

    @property
    def encoding(self) -> Encoding:
        """The frozen levels, for `count(..., encoding=)`."""
        return self._ranking.encoding

    @cached_property
    def curve(self) -> Curve:
        """The LR-ROC on the fitting rows. It flatters: see `evaluate` for unseen rows."""
        sides, fitting = self._sides, self._sides.fitting
        origin = self._origin(partial(Scored.of, self._ranking, fitting))
        rows, prevalence = ("known", math.nan) if sides.known else ("fitting", fitting.prevalence)
        return Curve(self._ranking.sweep(fitting), origin, rows, prevalence)

    def evaluate(
        self, rows: Any, *, label: Any = None, weight: Any = None, group: Any = None
    ) -> Curve:
        """The curve of the frozen ranking on other labelled rows.

        With groups, it rests on one case of each class from each group, as the certificate does.
        """
        sides = self._sides
        every = score_new(
            rows, self._ranking, sides.labelling, label=label, weight=weight, group=group
        )
        report(every.unseen, strict=False)
        check_both_classes(*every.counts.totals)
        scored, kind = every.independent(sides.seed), "fitting" if self._saw(every) else "new"
        return Curve(
            scored.sweep(), self._origin(partial(copy, scored)), kind, every.counts.prevalence
        )

    def _saw(self, scored: Scored) -> bool:
        """Whether these are the fitting rows again, with or without the held-out ones."""
        sides = self._sides
        if scored.counts.totals not in (sides.exact.totals, sides.totals):
            return False
        seen = level_counts(self.encoding, sides.fitting)
        if scored.counts.totals != sides.exact.totals and self._full.held:
            seen = list(map(np.add, seen, self._full.held.levels))
        return same_rows(scored.levels, seen)

    def _origin(self, scored: Callable[[], Scored]) -> RankedRows:
        return RankedRows(
            self._ranking, scored, self._sides.fitting, self._sides.labelling, self.method
        )

    def score(self, rows: Any) -> Array:
        """Each row's log likelihood ratio: higher is more suspicious."""
        batches = LevelReader(rows_for(rows, self.encoding.names), self.encoding).batches()
        scores = np.concatenate([self._ranking.score(levels) for _, levels in batches])
        return np.asarray(scores / self._ranking.scorer.scale)

    def rule(
        self,
        max_fpr: float | None = None,
        *,
        confidence: float | None = 0.95,
        randomize: bool = False,
        min_tpr: float | None = None,
        min_precision: float | None = None,
        false_alarm_cost: float | None = None,
        miss_cost: float | None = None,
        prevalence: float | None = None,
        compact: bool = False,
        max_terms: int | None = None,
    ) -> Rule:
        """The best rule for one aim, certified on the held-out rows.

        Args:
            max_fpr: The false-alarm budget.
            confidence: How sure the certificate is. None gives a rule without a guarantee.
            randomize: Alarm at random on the threshold itself, to spend the whole budget.
            min_tpr: Or: the detection rate to reach with the fewest false alarms.
            min_precision: Or: the share of alarms that must be true.
            false_alarm_cost: Or: with `miss_cost`, the costs whose expected sum is to be least.
            prevalence: The share of positives, for precision and costs; by default the table's.
            compact: A rule small enough for SQL. It says what detection it gives up.
            max_terms: A rule of at most so many conditions, to read and sign. It says so too.
        """
        aim = Aim(max_fpr, min_tpr, min_precision, false_alarm_cost, miss_cost, prevalence)
        aim = aim.at(self._sides.prevalence)
        if max_terms is None and (not compact or self._compact is self._full):
            return Rule(self._full.record(aim, confidence, randomize))
        full = self._full.cut(aim, confidence, randomize)
        if max_terms is None:
            return Rule(beside_full(self._compact.record(aim, confidence, randomize), full))
        if randomize:
            raise RocfuseError(
                f"A short rule tosses no coins. Drop {option('randomize', True)} or "
                f"{option('max_terms')}."
            )
        short = shortened(self._full, aim, confidence, check_whole("max_terms", max_terms, 1))
        return Rule(beside_full(short, full))

    def select(
        self, max_fpr: float = 0.01, *, prices: Mapping[str, float] | None = None
    ) -> Selection:
        """What each detector adds at this budget, and the best subset at each size or price."""
        return Selection(self._sides, max_fpr, prices, self._with_only)

    def _with_only(self, names: list[str]) -> Combination:
        sides = self._sides.only([name for name in self.detectors if name in names])
        estimate = estimator_named(self._estimator)(sides.fitting, Options(seed=sides.seed))
        return Combination(sides, estimate, self._estimator, self._notes)

    @cached_property
    def _compact(self) -> Thresholder:
        return compacted(self._full)

    def report(self, path: PathLike, rule: Rule | None = None, **aim: Any) -> None:
        """Write one self-contained HTML page about a rule: this one, or the one for `aim`.

        With neither, the rule is for the budget that the split planned for, certified if it can be.
        """
        from rocfuse.report.rule_page import rule_page

        if rule is None and aim:
            rule = self.rule(**aim)
        rule_page(self, (rule or self._planned_rule())._record).save(path)

    def _planned_rule(self) -> Rule:
        try:
            return self.rule(self._sides.plan_fpr)
        except RocfuseError as refusal:
            warn(f"The report shows a rule without a guarantee. {refusal}")
            return self.rule(self._sides.plan_fpr, confidence=None)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        rule: Rule | None = None,
        zoom: float = 1,
        log: bool = False,
    ) -> Axes:
        """Draw the combination on both sides of the split, its detectors, their hull and a rule."""
        from rocfuse.plots import draw_overview

        return draw_overview(
            overview(self._full, zoom / 4),
            ax,
            None if rule is None else (rule.fpr, rule.tpr),
            zoom,
            log,
        )

    def _repr_html_(self) -> str:
        from rocfuse.notebook import shown

        return shown(str(self), self.plot)

    def __str__(self) -> str:
        sides, detectors = self._sides, counted(len(self.detectors), "detector")
        if sides.known:
            return f"{detectors}, ranked by {self.method}."
        held = 0 if sides.held is None else sum(sides.held.totals)
        return (
            f"{detectors}, {counted(self.rows, 'row')} ({self.positives:,} positive): "
            f"{sum(sides.exact.totals):,} to fit, {held:,} held out.\n"
            + fill(f"Ranked by {self.method}.", 96)
        )

    def __repr__(self) -> str:
        return f"<Combination of {self}>"
