"""The one split of a table, as `holdout=` asks for it."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rocfuse.common.errors import RocfuseError, check_share, option, warn
from rocfuse.common.wording import listed, quoted
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import array_name
from rocfuse.counts.split import Plan, independent_totals, split
from rocfuse.fitting.folding import check_foldable
from rocfuse.fitting.large import Rest, stratified_sample
from rocfuse.fitting.sides import Sides
from rocfuse.ingest import choosing
from rocfuse.ingest.counting import Choice, Counted, class_totals, count_chosen, count_for
from rocfuse.ingest.labels import check_both_classes, labelled
from rocfuse.reading.table import TooManyPatternsError


@dataclass(frozen=True, kw_only=True)
class Splitter:
    holdout: Any
    automatic: Plan
    seed: int
    drop_constants: bool

    def of_table(self, chosen: Choice) -> Sides:
        try:
            found = count_chosen(chosen, bounded=True)
        except TooManyPatternsError:
            if chosen.labelling.columns:
                raise
            if self._cross_validates:
                raise RocfuseError(
                    "The table has too many patterns to cross-validate, and rows enough for an "
                    f"exact certificate. Use {option('holdout', 'auto')}."
                ) from None
            return self._sampled(chosen)
        return self.of_counts(found)

    def of_counts(self, found: Counted) -> Sides:
        check_both_classes(*found.counts.totals)
        if self.drop_constants:
            found = _without_constants(found)
        sides = Sides(found.counts, None, found.names, found.labelling, seed=self.seed)
        if self._cross_validates:
            check_foldable(found.counts)
            return replace(sides, cross_validated=True)
        plan = self._plan()
        if plan is None:
            if isinstance(self.holdout, numbers.Real):
                return sides
            return replace(sides, held=_second_table(found, self.holdout))
        totals = independent_totals(found.counts)
        sides = replace(sides, table_totals=totals, automatic=plan is self.automatic)
        fitting, held = split(found.counts, plan, self.seed)
        if not all(fitting.totals):
            raise RocfuseError(
                f"After the split, no {'positive' if fitting.totals[0] else 'negative'} rows are "
                "left to fit on: they all fall in the held-out groups or times. Label more, or "
                f"change {option('holdout')}."
            )
        return replace(sides, exact=fitting, held=held if len(held) else None)

    @property
    def _cross_validates(self) -> bool:
        return isinstance(self.holdout, str) and self.holdout == "cv"

    def _plan(self) -> Plan | None:
        """None if the table is not to be split."""
        holdout = self.holdout
        if holdout is None:
            raise RocfuseError(
                "holdout=None is unclear. Pass 0 to hold nothing out, 'auto' or 'cv'."
            )
        if isinstance(holdout, str) and holdout == "auto":
            return self.automatic
        if isinstance(holdout, numbers.Real) and holdout != 0:
            return Plan(check_share("holdout", holdout, ends=False))
        return None

    def _sampled(self, chosen: Choice) -> Sides:
        """Fit on a sample, and certify on all the other rows."""
        labelling = chosen.labelling
        totals = class_totals(chosen.table, labelling)
        check_both_classes(*totals)
        plan = self._plan()
        sample = stratified_sample(chosen, totals, plan, self.seed)
        others = totals[0] - sample.totals[0], totals[1] - sample.totals[1]
        warn(
            "The table has too many patterns to hold, so the ranking is fitted on a stratified "
            f"sample of {sum(sample.totals):,} rows. The other {sum(others):,} are "
            f"{'held out' if plan else 'unused'}."
        )
        sides = Sides(sample, None, chosen.names, labelling, seed=self.seed)
        if plan:
            return replace(sides, held=Rest(chosen.table, labelling, others, sample))
        if isinstance(self.holdout, numbers.Real):
            return replace(sides, unused=others)
        second, own = labelled(self.holdout, labelling, detectors=chosen.names)
        return replace(sides, held=Rest(second, own, class_totals(second, own)), unused=others)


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


def _second_table(found: Counted, rows: Any) -> PatternCounts:
    for role, name in found.labelling.roles().items():
        if name == array_name(role) and not isinstance(rows, Counted):
            raise RocfuseError(
                f"With a second table as {option('holdout')}, give {role}= as the name of a "
                "column that both tables have, not as an array."
            )
    if isinstance(rows, Counted):
        held = rows.beside(found.names, found.labelling)
    else:
        roles = found.labelling.roles()
        table, labelling = labelled(rows, found.labelling, detectors=found.names, **roles)
        held = count_for(table, labelling, found.names)
    if (
        "time" in held.tags
        and held.tags["time"].min(initial=np.inf) < found.counts.tags["time"].max()
    ):
        warn("Some rows of the held-out table are earlier than the last fitting row.")
    if found.labelling.has("group") and "group" not in held.tags:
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
