"""The ways to make a `Combination`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rocfuse.api.combination import Combination
from rocfuse.api.counts import Counts
from rocfuse.certificate.bounds import cases_needed
from rocfuse.common.errors import RocfuseError, check_share, check_whole, option, recording
from rocfuse.counts.leaks import warn_of_leaks
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import Labelling
from rocfuse.estimators import known
from rocfuse.estimators.estimate import Estimate, Options, estimator_named
from rocfuse.fitting.large import sampled_sides
from rocfuse.fitting.sides import Sides, divide
from rocfuse.ingest import choosing
from rocfuse.ingest.counting import Choice, Counted, choose, count_chosen
from rocfuse.ingest.labels import check_both_classes, labelled
from rocfuse.reading.frames import MemoryTable
from rocfuse.reading.table import TooManyPatternsError


def combine(
    table: Any,
    *,
    label: Any = None,
    detectors: Any = None,
    exclude: Any = None,
    positive: object = None,
    weight: Any = None,
    count: Any = None,
    group: Any = None,
    time: Any = None,
    baseline: Any = None,
    estimator: str = "auto",
    holdout: Any = "auto",
    plan_fpr: float = 0.01,
    plan_confidence: float = 0.95,
    seed: int = 0,
) -> Combination:
    """Learn how suspicious each pattern of detector outputs is.

    Args:
        table: A path, a data frame, a dict of columns, a 2-D array, or `Counts`.
        label: The column with the truth, or an array. So too `weight`, `count`, `group`, `time`.
        detectors: The columns to combine. By default, all that can be detectors.
        exclude: Columns to leave out.
        positive: The label to detect, unless it is 1, true, yes or their like.
        weight: Each row's importance.
        count: How many cases each row stands for.
        group: Rows with one value here are related, and stay on one side of every split.
        time: Hold out the latest rows.
        baseline: The verdicts of the rule in use today, to be measured beside the new one.
        estimator: "auto", "counts" (the paper's), "add-one", "independent" or "genetic".
        holdout: The rows kept for the certificate: a share, 0, a second table, or "auto" for 30%
            of each class, and up to 60% of the negatives if that makes `plan_fpr` certifiable.
        plan_fpr: The budget that "auto" plans for, at `plan_confidence`.
        seed: The same seed gives the same rule. Choose it once: retrying voids the guarantee.
    """
    estimate, seed = estimator_named(estimator), check_whole("seed", seed)
    budget = check_share("plan_fpr", plan_fpr)
    confidence = check_share("plan_confidence", plan_confidence, ends=False)
    roles = {"weight": weight, "count": count, "group": group, "time": time, "baseline": baseline}
    split = _Split(
        holdout, cases_needed(budget, confidence) if budget else 0, seed, detectors is None
    )
    with recording() as notes:
        if isinstance(table, Counts):
            sides = split.of_counts(_from_counts(table, detectors, exclude, roles))
        elif label is None:
            raise RocfuseError(f"Say which column holds the truth, with {option('label')}.")
        else:
            source, labelling = labelled(table, Labelling(), positive, label=label, **roles)
            sides = split.of_table(choose(source, labelling, detectors, exclude))
        sides = replace(sides, plan_fpr=budget)
        warn_of_leaks(sides.fitting)
        return Combination(sides, estimate(sides.fitting, Options(seed=seed)), estimator, notes)


@dataclass(frozen=True)
class _Split:
    holdout: Any
    needed: int
    seed: int
    drop_constants: bool

    def of_counts(self, found: Counted) -> Sides:
        check_both_classes(*found.counts.totals)
        found = _without_constants(found) if self.drop_constants else found
        return divide(found, self.holdout, self.needed, self.seed)

    def of_table(self, chosen: Choice) -> Sides:
        try:
            found = count_chosen(chosen, bounded=True)
        except TooManyPatternsError:
            if chosen.labelling.roles().keys() != {"label"}:
                raise
            return sampled_sides(
                chosen.table, chosen.labelling, chosen.names, self.holdout, self.needed, self.seed
            )
        return self.of_counts(found)


def _from_counts(counts: Counts, detectors: Any, exclude: Any, roles: dict[str, Any]) -> Counted:
    if given := [role for role, column in roles.items() if column is not None]:
        raise RocfuseError(
            f"Counts have no rows left for {given[0]}= to apply to. Pass weight= and count= to "
            "count(); for group= or time=, count the two sides apart and pass one as holdout=."
        )
    columns = MemoryTable({name: [] for name in counts.detectors})
    names = choosing.candidates(columns, detectors, exclude, [])
    choosing.check_some(names)
    return Counted(counts._content.counts.only(names), names, counts._content.labelling)


def _without_constants(found: Counted) -> Counted:
    constant = {
        detector.name: "empty" if detector.has_missing else "constant"
        for detector in found.counts.encoding
        if detector.size == 1
    }
    choosing.report_left_out(constant)
    names = [name for name in found.names if name not in constant]
    choosing.check_some(names)
    return Counted(found.counts.only(names), names, found.labelling)


def from_distribution(h1: Mapping[str, float], h0: Mapping[str, float]) -> Combination:
    """The exact optimum for known probabilities of each pattern, given positive and negative.

    Detectors are named Y1, Y2, ... and the key "10" means Y1=1, Y2=0.
    """
    return _exact(*known.of_distribution(h1, h0))


def from_rates(tpr: Sequence[float], fpr: Sequence[float]) -> Combination:
    """The exact optimum for up to 20 detectors that are independent within each class."""
    return _exact(*known.of_rates(tpr, fpr))


def _exact(counts: PatternCounts, estimate: Estimate) -> Combination:
    return Combination(Sides(counts, None, counts.encoding.names, Labelling()), estimate, "counts")
