"""An estimate and the two sides of a split become a rule's record."""

from __future__ import annotations

from functools import cached_property

from rocfuse.certificate.aims import Aim
from rocfuse.certificate.evidence import Evidence
from rocfuse.certificate.thresholds import Cut, measured_cut
from rocfuse.common.wording import percent
from rocfuse.counts.patterns import PatternCounts
from rocfuse.curve.sweep import Sweep
from rocfuse.estimators.estimate import Estimate
from rocfuse.fitting.sides import Sides
from rocfuse.rule.decision import Decision
from rocfuse.rule.record import Profile, Record
from rocfuse.rule.remarks import GROUP_AVERAGES, remarks
from rocfuse.rule.text import rule_text
from rocfuse.scorers.scored import Scored


class Thresholder:
    def __init__(self, sides: Sides, fitting: PatternCounts, estimate: Estimate) -> None:
        """`fitting` holds the fitting cases under the estimate's own encoding."""
        self.sides, self.fitting, self.estimate = sides, fitting, estimate
        self.ranking = estimate.ranking(fitting)

    @cached_property
    def held(self) -> Scored | None:
        return self.sides.scored(self.ranking)

    @cached_property
    def held_sweep(self) -> Sweep | None:
        return None if self.held is None else self.held.sweep()

    def _measured(self, aim: Aim) -> Sweep | None:
        """The held-out cases, if they have the classes that the aim is about."""
        held = self.held_sweep
        if held is None or (aim.min_tpr is None and not held.fp[-1]):
            return None
        return held if aim.max_fpr is not None or held.tp[-1] else None

    def fitting_sweep(self) -> Sweep:
        return self.estimate.out_of_fold or self.ranking.sweep(self.fitting)

    def cut(self, aim: Aim, confidence: float | None, randomize: bool) -> Cut:
        sides = self.sides
        aim.check_randomize(randomize)
        if confidence is None or sides.known:
            return measured_cut(
                self._measured(aim) or self.ranking.sweep(self.fitting), aim, randomize
            )
        return self.evidence().certify(aim, confidence, randomize)

    def evidence(self) -> Evidence:
        sides = self.sides
        return Evidence(
            self.held_sweep,
            self.fitting_sweep,
            sides.table_negatives,
            grouped=bool(sides.labelling.group),
            timed=bool(sides.labelling.time),
            seed=sides.seed,
            evenly_weighted=all(part.evenly_weighted for part in sides.parts),
        )

    def record(self, aim: Aim, confidence: float | None, randomize: bool) -> Record:
        cut = self.cut(aim, confidence, randomize)
        decision = Decision.at(self.ranking, cut)
        return self.written(decision, rule_text(decision, self.fitting), aim, cut)

    def written(self, decision: Decision, text: str, aim: Aim, cut: Cut) -> Record:
        sides = self.sides
        unseen = cut.certificate is not None or self._measured(aim) is not None
        rows = "known" if sides.known else "held-out" if unseen else "fitting"
        ranking = decision.ranking
        held = self.held if ranking is self.ranking else sides.scored(ranking)
        profile = Profile.of(
            decision, held or Scored.of(ranking, self.fitting), self.fitting if held else None
        )
        notes = remarks(aim, cut, decision.randomized, text)
        if (baseline := sides.baseline_rates()) is not None:
            fpr, tpr = map(percent, baseline)
            notes += (f"On those rows, your current rule detects {tpr} at {fpr} false alarms.",)
        notes += (GROUP_AVERAGES,) * bool(unseen and sides.labelling.group)
        return Record(
            decision,
            text,
            aim,
            cut.fpr,
            cut.tpr,
            rows,
            cut.certificate,
            sides.labelling,
            profile,
            self.estimate.method,
            sides.seed,
            notes,
        )
