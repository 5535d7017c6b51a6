"""Everything that a rule file holds."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from textwrap import wrap

import numpy as np

from rocfuse.certificate.aim import Aim
from rocfuse.certificate.aims import aim_from
from rocfuse.certificate.certificate import VOID_IF, Certificate
from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, require, strict
from rocfuse.common.wording import percent, printable
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import Labelling
from rocfuse.encoding.encoding import Encoding
from rocfuse.rule.decision import Decision
from rocfuse.scorers.scored import Scored, level_counts

SOURCES = {
    "held-out": "On the held-out rows (unseen in fitting)",
    "cross-validated": "Out of fold (each row unseen by the model that scored it)",
    "fitting": "On the fitting rows (expect worse on new cases)",
    "new": "On new rows (unseen in making the rule)",
    "known": "Exactly, from the known probabilities",
}
PASSES_OVER = (
    "To fill the budget, the rule passes over some patterns that rank above others that alarm."
)
GROUP_AVERAGES = "These rates are averages over groups, in which a large group counts as one."


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    decision: Decision
    text: str
    aim: Aim | None
    fpr: float
    tpr: float
    measured_on: str
    """A key of `SOURCES`."""
    certificate: Certificate | None
    labelling: Labelling
    profile: Profile
    method: str
    seed: int = 0
    notes: tuple[str, ...] = ()

    @property
    def passing_over(self) -> tuple[str, ...]:
        """The note on patterns moved for the budget, if any. It stays true on any other rows."""
        return tuple(note for note in self.notes if note.startswith(PASSES_OVER))

    def summary(self) -> Document:
        """The part that people and their programs read."""
        return {
            "text": self.text,
            "fpr": strict(self.fpr),
            "tpr": strict(self.tpr),
            "measured_on": self.measured_on,
            "certificate": self.certificate and asdict(self.certificate),
            "aim": self.aim and self.aim.options(),
            "method": self.method,
            "notes": list(self.notes),
        }

    def to_json(self) -> Document:
        return self.summary() | {
            "labelling": self.labelling.to_json(),
            "seed": self.seed,
            "profile": self.profile.to_json(),
            "decision": self.decision.to_json(),
        }

    @classmethod
    def from_json(cls, entry: Document) -> Record:
        decision = Decision.from_json(entry["decision"])
        require(entry["measured_on"] in SOURCES, "measured_on")
        fpr, tpr = (math.nan if entry[key] is None else float(entry[key]) for key in ("fpr", "tpr"))
        return cls(
            decision=decision,
            text=str(entry["text"]),
            aim=entry["aim"] and aim_from(**entry["aim"]),
            fpr=fpr,
            tpr=tpr,
            measured_on=entry["measured_on"],
            certificate=entry["certificate"] and Certificate(**entry["certificate"]),
            labelling=Labelling.from_json(entry["labelling"]),
            profile=Profile.from_json(entry["profile"], decision.ranking.encoding),
            method=str(entry["method"]),
            seed=int(entry["seed"]),
            notes=tuple(map(str, entry["notes"])),
        )

    def rates_text(self) -> str:
        return (
            f"{SOURCES[self.measured_on]}: detects {percent(self.tpr)} at "
            f"{percent(self.fpr)} false alarms."
        )

    def guarantee_lines(self) -> list[str]:
        bounds = self.certificate
        if bounds is None:
            exact = self.measured_on == "known"
            return [] if exact else ["No guarantee: these rates are only measured."]
        sure = percent(bounds.confidence)
        opening = f"Certified for new cases, each bound at {sure} confidence:"
        rows = "unseen"
        if not bounds.exact:
            opening = f"Approximate bounds for new cases, each at about {sure} confidence:"
            rows = "out-of-fold"
        lines = [
            opening,
            f"  false alarms at most {percent(bounds.fpr_upper, 'up')} "
            f"(from {bounds.negatives:,} {rows} negatives)",
            f"  detection at least {percent(bounds.tpr_lower, 'down')} "
            f"(from {bounds.positives:,} {rows} positives)",
        ]
        if bounds.precision_lower is not None:
            lines.append(f"  precision at least {percent(bounds.precision_lower, 'down')}")
        return [*lines, f"Assumes: {bounds.assumes}", VOID_IF]

    def __str__(self) -> str:
        lines = [
            "Alarm when:",
            *(f"  {line}" for line in self.text.split("\n")),
            "",
            *([f"Aim: {self.aim}."] if self.aim else []),
            self.rates_text(),
            *(part for line in (*self.notes, *self.guarantee_lines()) for part in wrap(line, 96)),
        ]
        return "\n".join(map(printable, lines))


@dataclass(frozen=True, eq=False)
class Profile:
    levels: tuple[Array, ...]
    """For each detector, the negatives and positives at each level and at the one past them."""
    alarm_rate: float
    """On the rows that set the threshold."""
    alarm_cases: int
    """How many cases that is worth; 0 for known probabilities."""

    @classmethod
    def of(cls, decision: Decision, scored: Scored, other: PatternCounts | None = None) -> Profile:
        """`scored` holds the rows that set the threshold, and `other` any further ones."""
        levels = scored.levels
        if other is not None:
            levels = list(map(np.add, levels, level_counts(decision.ranking.encoding, other)))
        are_cases = any(scored.counts.totals)
        mass = scored.counts.cases if are_cases else scored.counts.mass
        present = mass.sum(axis=1) > 0
        sizes = mass.sum(axis=1)[present]
        alarms = (mass @ decision.probability_of(scored.scores))[present]
        # The split may hold out more of one class, so weigh each as the whole table does.
        shares = levels[0].sum(axis=1)[present]
        shares = shares / shares.sum()
        return cls(
            levels=tuple(levels),
            alarm_rate=float(shares @ (alarms / sizes)),
            alarm_cases=int((sizes / shares).min()) if are_cases else 0,
        )

    def to_json(self) -> Document:
        levels = [t.tolist() if (t % 1).any() else t.astype(int).tolist() for t in self.levels]
        return {"levels": levels, "alarm_rate": self.alarm_rate, "alarm_cases": self.alarm_cases}

    @classmethod
    def from_json(cls, entry: Document, encoding: Encoding) -> Profile:
        levels = tuple(np.array(totals, float) for totals in entry["levels"])
        require([t.shape for t in levels] == [(2, n + 1) for n in encoding.sizes], "profile")
        return cls(levels, float(entry["alarm_rate"]), int(entry["alarm_cases"]))
