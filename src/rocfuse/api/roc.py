"""ROC analysis of single scores."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocfuse.api.curve import Curve
from rocfuse.common.errors import RocfuseError, check_choice, option, warn
from rocfuse.common.wording import percent, quoted, table
from rocfuse.counts.roles import Labelling
from rocfuse.curve import delong, hull
from rocfuse.curve.areas import area
from rocfuse.curve.sorting import pairs_won, sweep_of_rows, turned
from rocfuse.curve.sweep import Sweep
from rocfuse.fitting.origins import RawScore
from rocfuse.ingest.labels import positive_text
from rocfuse.ingest.raw_outputs import ScoredRows, read_scores


def roc(
    label: Any,
    score: Any,
    *,
    positive: object = None,
    weight: Any = None,
    count: Any = None,
    direction: str = "higher",
    nan: str = "error",
    name: str | None = None,
) -> Curve:
    """The ROC curve of one score.

    Args:
        positive: The label to detect, unless it is 1, true, yes or their like.
        weight: Each row's importance.
        count: How many cases each row stands for.
        direction: Which scores are more suspicious, "higher" or "lower". It is never guessed.
        nan: What a NaN score means: "error", "drop" the row, or "lowest" in suspicion.
        name: The column that the curve's rules will read. By default the series' name, or "score".
    """
    name, text = name or _name_of(score, "score"), positive_text(positive)
    rows = read_scores(label, {name: score}, text, weight, count)
    return curve_of(rows, Labelling(_name_of(label, "label"), text), _is_lower(direction), nan)


def auc(
    label: Any,
    score: Any,
    *,
    positive: object = None,
    weight: Any = None,
    count: Any = None,
    direction: str = "higher",
    nan: str = "error",
) -> float:
    """The area under `roc(...)`, exactly and without building the curve."""
    lower, name = _is_lower(direction), _name_of(score, "score")
    check_choice("nan", nan, ("error", "drop", "lowest"))
    rows = read_scores(label, {name: score}, positive_text(positive), weight, count)
    if weight is None and count is None and (found := pairs_won(rows.positive, rows.scores[name])):
        won, pairs = found
        return (pairs - won if lower else won) / pairs
    return area(_sweep(_kept(rows, nan), lower))


def _name_of(values: Any, default: str) -> str:
    name = getattr(values, "name", None)
    return default if name in (None, "") else str(name)


def _is_lower(direction: str) -> bool:
    check_choice("direction", direction, ("higher", "lower"))
    return direction == "lower"


def _kept(rows: ScoredRows, nan: str) -> ScoredRows:
    check_choice("nan", nan, ("error", "drop", "lowest"))
    kept = rows if nan == "lowest" else rows.without_nan(nan)
    kept.check_classes("With the rows that have no score left out, the data")
    if nan == "lowest" and rows.gaps().all():
        raise RocfuseError("Every score is NaN. Check that this is the right column.")
    return kept


def _sweep(rows: ScoredRows, lower: bool) -> Sweep:
    """Of the rows' one score. NaN comes last."""
    (score,), gaps = rows.scores.values(), rows.gaps()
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


def curve_of(rows: ScoredRows, labelling: Labelling, lower: bool, nan: str) -> Curve:
    (name,), rows = rows.scores, _kept(rows, nan)
    sweep = _sweep(rows, lower)
    curve = Curve(
        sweep,
        RawScore(name, sweep, lower, labelling, grades=rows.grades.get(name)),
        "new",
        rows.prevalence(),
    )
    if curve.auc < 0.5:
        other = "higher" if lower else "lower"
        warn(
            f"{quoted(name)} is worse than chance (AUC {curve.auc:.3f}), and was not flipped. If "
            f"{other} values are the suspicious ones, pass {option('direction', other)}."
        )
    return curve


def compare_auc(
    label: Any,
    a: Any,
    b: Any,
    *,
    positive: object = None,
    count: Any = None,
    direction: str | tuple[str, str] = "higher",
    alternative: str = "two-sided",
    nan: str = "error",
) -> delong.AucComparison:
    """DeLong's paired test of two scores on the same rows. For other rows, see `Curve.compare`.

    `alternative` is "two-sided", "greater" (a's area is greater) or "less". `direction` may be
    a pair, one for each score.
    """
    rows = read_scores(label, {"a": a, "b": b}, positive_text(positive), count=count)
    directions = (direction, direction) if isinstance(direction, str) else direction
    return paired_test(rows.without_nan(nan), list(map(_is_lower, directions)), alternative)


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


def best_ranges(curves: Mapping[str, Curve] | Iterable[Curve]) -> BestRanges:
    """Which score is best over which false-alarm rates and costs, on the curves' own rows."""
    named = list(curves.items() if isinstance(curves, Mapping) else ((c.name, c) for c in curves))
    if not named:
        raise RocfuseError("There are no curves to compare. Pass a list or a dict of them.")
    sweeps = [curve._sweep for _, curve in named]
    by_fpr, by_slope = (
        [Lead(tuple(named[i][0] for i in who), low, high) for who, low, high in leaders(sweeps)]
        for leaders in (hull.leaders_by_fpr, hull.leaders_by_slope)
    )
    return BestRanges(by_fpr, by_slope)
