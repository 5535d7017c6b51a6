"""A ranking with the two sides of its split, and the rules that they make."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from textwrap import fill

import numpy as np

from rocfuse.certificate.aim import Aim
from rocfuse.certificate.evidence import Evidence, check_counted, without_guarantee
from rocfuse.certificate.held_out import HeldOut
from rocfuse.certificate.thresholds import Cut
from rocfuse.common.errors import RocfuseError, check_share, option, warn
from rocfuse.common.wording import counted, percent
from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.sweep import Sweep
from rocfuse.estimators.estimate import Estimate, Options, estimator_named
from rocfuse.fitting.sides import Sides
from rocfuse.ingest.new_rows import same_rows
from rocfuse.rule.decision import Decision
from rocfuse.rule.record import GROUP_AVERAGES, Profile, Record
from rocfuse.rule.text import rule_text
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scored import Scored, level_counts


@dataclass(frozen=True, eq=False)
class Fit:
    sides: Sides
    fitting: PatternCounts
    """The fitting cases, under the estimate's own encoding."""
    estimate: Estimate
    estimator: str = "counts"
    notes: tuple[str, ...] = ()
    """The warnings that the table drew."""

    @classmethod
    def of(cls, sides: Sides, estimator: str, notes: tuple[str, ...] = ()) -> Fit:
        estimate = estimator_named(estimator)(sides.fitting, Options(seed=sides.seed))
        return cls(sides, sides.fitting, estimate, estimator, notes)

    def with_only(self, names: list[str]) -> Fit:
        """Fitted again with fewer detectors, on the same split."""
        sides = self.sides.only([name for name in self.sides.names if name in names])
        return Fit.of(sides, self.estimator, self.notes)

    @cached_property
    def ranking(self) -> Ranking:
        return self.estimate.ranking(self.fitting)

    @cached_property
    def held(self) -> Scored | None:
        return self.sides.scored(self.ranking)

    @cached_property
    def held_sweep(self) -> Sweep | None:
        return None if self.held is None else self.held.sweep()

    def fitting_sweep(self) -> Sweep:
        return self.estimate.out_of_fold or self.ranking.sweep(self.fitting)

    def saw(self, scored: Scored) -> bool:
        """Whether these are the fitting rows again, with or without the held-out ones."""
        sides = self.sides
        if scored.counts.totals not in (sides.exact.totals, sides.totals):
            return False
        seen = level_counts(self.ranking.encoding, sides.fitting)
        if scored.counts.totals != sides.exact.totals and self.held:
            seen = list(map(np.add, seen, self.held.levels))
        return same_rows(scored.levels, seen)

    def cut(self, aim: Aim, confidence: float | None, randomize: bool) -> Cut:
        aim.check_randomize(randomize)
        if confidence is None or self.sides.known:
            sweep = self._measurable(aim) or self.ranking.sweep(self.fitting)
            return aim.measured_cut(sweep, randomize)
        confidence = check_share("confidence", confidence, ends=False)
        return aim.certified_cut(self.evidence(), confidence, randomize)

    def _measurable(self, aim: Aim) -> Sweep | None:
        """The held-out cases, if they have the classes that the aim is about."""
        held = self.held_sweep
        return held if held is not None and aim.can_measure(held) else None

    def evidence(self) -> Evidence:
        sides = self.sides
        if self.held_sweep is None:
            raise RocfuseError(
                "Cannot certify a rule when no rows are held out from fitting. Hold some out with "
                f"{option('holdout', 'auto')}, or {without_guarantee()}."
            )
        check_counted(all(part.evenly_weighted for part in sides.parts))
        return HeldOut(
            sweep=self.held_sweep,
            fitting=self.fitting_sweep,
            table_negatives=sides.table_negatives,
            grouped=sides.labelling.has("group"),
            timed=sides.labelling.has("time"),
            seed=sides.seed,
        )

    def record(self, aim: Aim, confidence: float | None, randomize: bool) -> Record:
        cut = self.cut(aim, confidence, randomize)
        decision = Decision.at(self.ranking, cut)
        return self.written(decision, rule_text(decision, self.fitting), aim, cut)

    def written(self, decision: Decision, text: str, aim: Aim, cut: Cut) -> Record:
        sides = self.sides
        unseen = cut.certificate is not None or self._measurable(aim) is not None
        notes = _remarks(aim, cut, decision.randomized, text)
        if (baseline := sides.baseline_rates()) is not None:
            fpr, tpr = map(percent, baseline)
            notes.append(f"On those rows, your current rule detects {tpr} at {fpr} false alarms.")
        if unseen and sides.labelling.has("group"):
            notes.append(GROUP_AVERAGES)
        rows = "held-out" if unseen else "fitting"
        return Record(
            decision=decision,
            text=text,
            aim=aim,
            fpr=cut.fpr,
            tpr=cut.tpr,
            measured_on="known" if sides.known else rows,
            certificate=cut.certificate,
            labelling=sides.labelling,
            profile=self._profile(decision),
            method=self.estimate.method,
            seed=sides.seed,
            notes=tuple(notes),
        )

    def _profile(self, decision: Decision) -> Profile:
        ranking = decision.ranking
        held = self.held if ranking is self.ranking else self.sides.scored(ranking)
        if held is None:
            return Profile.of(decision, Scored.of(ranking, self.fitting))
        return Profile.of(decision, held, self.fitting)

    def __str__(self) -> str:
        sides = self.sides
        detectors = counted(len(sides.names), "detector")
        if sides.known:
            return f"{detectors}, ranked by {self.estimate.method}."
        held = 0 if sides.held is None else sum(sides.held.totals)
        return (
            f"{detectors}, {counted(sum(sides.totals), 'row')} ({sides.totals[1]:,} positive): "
            f"{sum(sides.exact.totals):,} to fit, {held:,} held out.\n"
            + fill(f"Ranked by {self.estimate.method}.", 96)
        )


def _remarks(aim: Aim, cut: Cut, randomized: bool, text: str) -> list[str]:
    """Notes to keep with the rule. One that makes the rule useless is a warning as well."""
    useless = aim.why_useless(cut.fpr, cut.tpr, randomized)
    if useless is None:
        return list(aim.remarks(cut.fpr, cut.tpr))
    if cut.fpr == cut.tpr == 0 and text != "NEVER":
        useless += " The rule alarms only on cases more suspicious than any of these."
    warn(useless)
    return [useless]
