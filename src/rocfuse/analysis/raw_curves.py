"""The curves of raw scores, and how they compare."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rocfuse.analysis.origins import RawScore
from rocfuse.analysis.roc_curve import Roc
from rocfuse.common.errors import RocfuseError, check_choice, option, warn
from rocfuse.common.wording import percent, quoted, table
from rocfuse.counts.roles import Labelling
from rocfuse.curve import delong, hull
from rocfuse.curve.areas import area
from rocfuse.curve.sorting import pairs_won, sweep_of_rows, turned
from rocfuse.curve.sweep import Sweep
from rocfuse.ingest.raw_outputs import ScoredRows

NAN_POLICIES = ("error", "drop", "lowest")


def raw_curve(rows: ScoredRows, labelling: Labelling, lower: bool, nan: str) -> Roc:
    """Of the rows' one score."""
    (name,) = rows.scores
    rows = _kept(rows, nan)
    sweep = _sweep(rows, lower)
    origin = RawScore(name, sweep, lower, labelling, grades=rows.grades.get(name))
    curve = Roc(sweep, origin, "new", rows.prevalence())
    if curve.auc < 0.5:
        other = "higher" if lower else "lower"
        warn(
            f"{quoted(name)} is worse than chance (AUC {curve.auc:.3f}), and was not flipped. If "
            f"{other} values are the suspicious ones, pass {option('direction', other)}."
        )
    return curve


def raw_area(rows: ScoredRows, lower: bool, nan: str) -> float:
    """Without building the curve, where each row is one case."""
    check_choice("nan", nan, NAN_POLICIES)
    (score,) = rows.scores.values()
    if rows.weights is None and rows.cases is None and (found := pairs_won(rows.positive, score)):
        won, pairs = found
        return (pairs - won if lower else won) / pairs
    return area(_sweep(_kept(rows, nan), lower))


def _kept(rows: ScoredRows, nan: str) -> ScoredRows:
    check_choice("nan", nan, NAN_POLICIES)
    kept = rows if nan == "lowest" else rows.without_nan(nan)
    kept.check_classes("With the rows that have no score left out, the data")
    if nan == "lowest" and rows.gaps().all():
        raise RocfuseError("Every score is NaN. Check that this is the right column.")
    return kept


def _sweep(rows: ScoredRows, lower: bool) -> Sweep:
    """Of the rows' one score. NaN comes last."""
    (score,) = rows.scores.values()
    gaps = rows.gaps()
    if rows.cases is None and rows.weights is None and not gaps.any():
        sweep = sweep_of_rows(rows.positive, score)
        return turned(sweep) if lower else sweep
    negatives, positives = rows.masses()
    sweep = Sweep.of_masses(score[~gaps], negatives[~gaps], positives[~gaps], lower=lower)
    if not gaps.any():
        return sweep
    fp = np.r_[sweep.fp, sweep.fp[-1] + negatives[gaps].sum()]
    tp = np.r_[sweep.tp, sweep.tp[-1] + positives[gaps].sum()]
    return Sweep(np.concatenate([sweep.scores, score[gaps][:1]]), fp, tp)


def paired_test(rows: ScoredRows, lowers: list[bool], alternative: str) -> delong.AucComparison:
    curves = []
    for (name, score), lower in zip(rows.scores.items(), lowers, strict=True):
        sweep = _sweep(rows.only(name), lower)
        place = np.unique(score, return_inverse=True)[1]
        curves.append((sweep, place if lower else place.max(initial=0) - place))
    return delong.paired(rows.positive, rows.case_counts(), curves, alternative)


@dataclass(frozen=True)
class Lead:
    """A range over which these scores, and no others, are best."""

    names: tuple[str, ...]
    low: float
    high: float


@dataclass(frozen=True)
class BestRanges:
    by_fpr: list[Lead]
    """Whose hull detects the most, for each range of false-alarm rates."""
    by_slope: list[Lead]
    """Who is cheapest, for each range of (1 - p) * false_alarm_cost / (p * miss_cost)."""

    def tables(self) -> list[tuple[list[str], list[list[str]]]]:
        """Both lists as text: a header and rows for each."""

        def who(lead: Lead) -> str:
            return ", ".join(lead.names) if len(lead.names) < 4 else f"{len(lead.names)} tie"

        rates = [[f"{percent(r.low)} to {percent(r.high)}", who(r)] for r in self.by_fpr]
        slopes = [[f"{r.low:.3g} to {r.high:.3g}", who(r)] for r in self.by_slope]
        return [
            (["false alarms", "detects most"], rates),
            (["cost of all false alarms / of all misses", "cheapest"], slopes),
        ]

    def __str__(self) -> str:
        return "\n\n".join(table(*each) for each in self.tables())


def ranges_of(names: Sequence[str], sweeps: list[Sweep]) -> BestRanges:
    if not sweeps:
        raise RocfuseError("There are no curves to compare. Pass a list or a dict of them.")
    by_fpr, by_slope = (
        [Lead(tuple(names[n] for n in who), low, high) for who, low, high in leaders(sweeps)]
        for leaders in (hull.leaders_by_fpr, hull.leaders_by_slope)
    )
    return BestRanges(by_fpr, by_slope)
