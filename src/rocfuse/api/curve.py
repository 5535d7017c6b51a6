"""The ROC curve of a score or of a combination."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rocfuse.api import operating
from rocfuse.api.new_rows import check_groups_known
from rocfuse.api.point import Point
from rocfuse.api.rule import Rule
from rocfuse.certificate.aims import Aim
from rocfuse.certificate.evidence import Evidence
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.arrays import Array, sum_by
from rocfuse.common.errors import RocfuseError, check_share, warn
from rocfuse.common.wording import printable, quoted
from rocfuse.curve import areas, bootstrap, delong, reorder
from rocfuse.curve.hull import hull_of, joint_hull
from rocfuse.curve.sorting import turned
from rocfuse.curve.sweep import Sweep
from rocfuse.fitting.origins import JointHull, Made, Origin, RankedRows, RawScore
from rocfuse.ingest.raw_outputs import read_scores
from rocfuse.rule.record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Band = tuple[float, float]


class Curve:
    """One point for each distinct score, from (0, 0) to (1, 1). Made by `roc` or a combination."""

    def __init__(self, sweep: Sweep, origin: Origin, rows: str, prevalence: float) -> None:
        """`rows` is "new" if they had no part in shaping the curve, "fitting" or "known"."""
        self._sweep, self._origin, self._rows, self._prevalence = sweep, origin, rows, prevalence

    def _derived(self, sweep: Sweep, origin: Origin) -> Curve:
        rows = "known" if self._rows == "known" else "fitting"
        return Curve(sweep, origin, rows, self._prevalence)

    @property
    def name(self) -> str:
        return self._origin.name

    @property
    def fpr(self) -> Array:
        return self._sweep.fpr

    @property
    def tpr(self) -> Array:
        return self._sweep.tpr

    @cached_property
    def thresholds(self) -> np.ma.MaskedArray:
        """Alarm when score >= threshold (<= for "lower"). The first, never alarm, is masked.

        After a repair or a selective reversal these are ranks; a point's rule gives its ranges.
        """
        values = self._origin.thresholds(self._sweep.scores)
        mask = np.zeros(len(values) + 1, bool)
        mask[0] = True
        return np.ma.MaskedArray(np.concatenate([values[:1], values]), mask)

    @cached_property
    def auc(self) -> float:
        return areas.area(self._sweep)

    def partial_auc(
        self, fpr: Band | None = None, tpr: Band | None = None, standardize: bool = False
    ) -> float:
        """The area over a band of either axis; `standardize` applies McClish's correction."""
        return areas.band_measure(fpr, tpr, standardize)(self._sweep)

    @property
    def auc_variance(self) -> float:
        """DeLong's variance of `auc`."""
        return delong.variance(self._sweep)

    def auc_interval(self, confidence: float = 0.95) -> Band:
        """DeLong's interval for `auc`."""
        return delong.interval(self._sampled(), check_share("confidence", confidence, ends=False))

    def partial_auc_interval(
        self,
        fpr: Band | None = None,
        tpr: Band | None = None,
        standardize: bool = False,
        *,
        confidence: float = 0.95,
        resamples: int = 2000,
        seed: int = 0,
    ) -> Band:
        """A stratified bootstrap interval for `partial_auc`."""
        measure = areas.band_measure(fpr, tpr, standardize)
        low, high = bootstrap.percentiles(self._sampled(), measure, confidence, resamples, seed)
        return float(low), float(high)

    def band(
        self,
        fpr: Any = None,
        tpr: Any = None,
        *,
        confidence: float = 0.95,
        resamples: int = 2000,
        seed: int = 0,
    ) -> tuple[Array, Array, Array]:
        """Stratified bootstrap intervals, point by point: `(where, low, high)`.

        They bound the detection rate at each `fpr` (by default 0, 0.01, ... 1), or the
        false-alarm rate at each `tpr`. Either may be one number or several.
        """
        if fpr is not None and tpr is not None:
            raise RocfuseError("Give fpr= or tpr=, not both.")
        name, given, read = (
            ("fpr", fpr, bootstrap.tpr_at) if tpr is None else ("tpr", tpr, bootstrap.fpr_at)
        )
        where = np.linspace(0, 1, 101) if given is None else np.asarray(given, float)
        for rate in where.ravel().tolist():
            check_share(name, rate)
        low, high = bootstrap.percentiles(
            self._sampled(), lambda sweep: read(sweep, where), confidence, resamples, seed
        )
        return where, low, high

    def compare(self, other: Curve, alternative: str = "two-sided") -> delong.AucComparison:
        """The unpaired DeLong test, for curves from different cases. See also `compare_auc`."""
        return delong.unpaired(self._sampled(), other._sampled(), alternative)

    def _sampled(self) -> Sweep:
        if self._rows == "fitting":
            warn("This curve was shaped by its own rows, so its intervals and tests flatter it.")
        return self._sweep

    def hull(self, *others: Curve | Iterable[Curve]) -> Curve:
        """The convex hull of this curve and any others. `at(randomize=True)` realises any point."""
        if not others:
            return self._derived(hull_of(self._sweep), self._origin)
        curves = [
            self,
            *(c for each in others for c in ([each] if isinstance(each, Curve) else each)),
        ]
        sweep, owners = joint_hull([curve._sweep for curve in curves])
        corners = [(curves[c]._origin, curves[c]._sweep.scores[point - 1]) for c, point in owners]
        flat = [o.corner(score) if isinstance(o, JointHull) else (o, score) for o, score in corners]
        return self._derived(sweep, JointHull(flat))

    def at(
        self,
        max_fpr: float | None = None,
        *,
        randomize: bool = False,
        min_tpr: float | None = None,
        min_precision: float | None = None,
        prevalence: float | None = None,
    ) -> Point:
        """The best point for one aim. With `randomize`, a mix of two corners of the hull."""
        aim = Aim(max_fpr, min_tpr, min_precision, prevalence=prevalence)
        return operating.best_point(self, aim.at(self._prevalence), randomize)

    def cheapest(
        self, false_alarm_cost: float = 1, miss_cost: float = 1, prevalence: float | None = None
    ) -> Point:
        """Where (1 - p) * false_alarm_cost * fpr + p * miss_cost * (1 - tpr) is least.

        The prevalence p is by default that of the curve's rows.
        """
        aim = Aim(None, None, None, false_alarm_cost, miss_cost, prevalence)
        return operating.best_point(self, aim.at(self._prevalence), randomize=False)

    def least_error(self, prevalence: float | None = None) -> Point:
        """The point with the fewest errors. Its `cost` is the error rate."""
        return self.cheapest(1, 1, prevalence)

    def youden(self) -> Point:
        """The point where tpr - fpr is greatest."""
        return self.cheapest(1, 1, 0.5)

    def rule(
        self,
        max_fpr: float | None = None,
        *,
        confidence: float | None = None,
        randomize: bool = False,
        min_tpr: float | None = None,
        min_precision: float | None = None,
        false_alarm_cost: float | None = None,
        miss_cost: float | None = None,
        prevalence: float | None = None,
    ) -> Rule:
        """The rule at the best point for one aim.

        With a `confidence`, the curve's own rows certify `max_fpr` or `min_tpr`. That is valid
        only if they had no part in choosing the score or its direction.
        """
        aim = Aim(max_fpr, min_tpr, min_precision, false_alarm_cost, miss_cost, prevalence)
        aim = aim.at(self._prevalence)
        if confidence is None or self._rows == "known":
            return operating.best_point(self, aim, randomize).rule()
        if self._rows != "new":
            raise RocfuseError(
                "These rows shaped this curve, so they cannot certify it. Make the rule without a "
                "confidence, then call rule.certify() on other rows."
            )
        aim.check_randomize(randomize)
        grouped = False
        if isinstance(self._origin, RankedRows):
            check_groups_known(self._origin.labelling, scored := self._origin.scored())
            grouped = scored.grouped
        cut = Evidence(self._sweep, grouped=grouped).certify(aim, confidence, randomize)
        made = self._origin.make_certified(cut)
        operating.warn_if_trivial(aim, cut.fpr, cut.tpr, made.decision.randomized)
        return self._rule(made, aim, cut)

    def _rule(self, made: Made, aim: Aim | None, cut: Cut) -> Rule:
        rows = "known" if self._rows == "known" else "held-out" if cut.certificate else "fitting"
        labelling, method = self._origin.labelling, self._origin.method
        return Rule(
            Record(
                made.decision,
                made.text,
                aim,
                cut.fpr,
                cut.tpr,
                rows,
                cut.certificate,
                labelling,
                made.profile,
                method,
            )
        )

    def reversed(self, selective: bool = False) -> Curve:
        """The score with its direction swapped: wholly, or only where it is under the diagonal."""
        score = self._raw_score()
        if selective:
            return self._reordered(
                reorder.reversing_under_diagonal(score.raw), "selective reversal"
            )
        raw = turned(score.raw)
        return self._derived(raw, replace(score, raw=raw, lower=not score.lower))

    def repaired(self, label: Any, score: Any, *, weight: Any = None) -> Curve:
        """Flach and Wu's repair: reverse each concavity that these validation rows confirm."""
        own = self._raw_score()
        rows = read_scores(label, {"score": score}, own.labelling.positive, weight).without_nan(
            "drop"
        )
        place = np.minimum(own.places(rows.scores["score"]), len(own.numbers) - 1)
        masses = (sum_by(place, side, len(own.raw.scores)) for side in rows.masses())
        return self._reordered(reorder.repairing(own.raw, *masses), "Flach and Wu's repair")

    def mirrored(self, threshold: float) -> Point:
        """Flach and Wu's A + B - C, for the point C at a threshold under the hull's edge AB."""
        score = self._raw_score()
        reached = score.numbers <= threshold if score.lower else score.numbers >= threshold
        found = reorder.mirroring(score.raw, int(np.count_nonzero(reached)))
        if found is None:
            raise RocfuseError(
                f"The point at {quoted(threshold)} is a corner of the hull, so there is nothing to "
                "mirror. Choose a threshold inside a concavity."
            )
        return Point(self._reordered(found[0], "a mirrored point"), {found[1]: 1.0})

    def _raw_score(self) -> RawScore:
        origin = self._origin
        if not isinstance(origin, RawScore) or origin.raw is not self._sweep:
            raise RocfuseError(
                "Only a plain curve from roc() can be reversed or repaired. Start there."
            )
        return origin

    def _reordered(self, order: Array, how: str) -> Curve:
        score = self._raw_score()
        origin = replace(score, order=order, method=f"one score, after {how}")
        return self._derived(reorder.reordered(score.raw, order), origin)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        hull: bool = False,
        band: bool = False,
        point: Point | None = None,
        zoom: float = 1,
        log: bool = False,
    ) -> Axes:
        """Draw with Matplotlib. A point chosen by costs brings its iso-cost line.

        `zoom` is the highest false-alarm rate shown, and `log` makes that axis logarithmic.
        """
        from rocfuse.plots import draw

        return draw([self], ax, hull=hull, band=band, point=point, zoom=zoom, log=log)

    def __repr__(self) -> str:
        rows = {"new": "", "fitting": " on the rows that shaped it", "known": ", exactly"}
        return (
            f"<Curve of {printable(self.name)}: {len(self._sweep.fp):,} points, "
            f"AUC {self.auc:.4f}{rows[self._rows]}>"
        )

    def _repr_html_(self) -> str:
        from rocfuse.notebook import shown

        return shown(repr(self), self.plot)
