"""Everything that a rule file holds."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from textwrap import wrap

from rocfuse.certificate.aims import Aim
from rocfuse.certificate.certificate import VOID_IF, Certificate
from rocfuse.common.documents import Document, require, strict
from rocfuse.common.wording import percent, printable
from rocfuse.counts.roles import Labelling
from rocfuse.rule.decision import Decision
from rocfuse.rule.profile import Profile

SOURCES = {
    "held-out": "On the held-out rows (unseen in fitting)",
    "fitting": "On the fitting rows (expect worse on new cases)",
    "new": "On new rows (unseen in making the rule)",
    "known": "Exactly, from the known probabilities",
}


@dataclass(frozen=True, eq=False)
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

    def summary(self) -> Document:
        """The part that people and their programs read."""
        return {
            "text": self.text,
            "fpr": strict(self.fpr),
            "tpr": strict(self.tpr),
            "measured_on": self.measured_on,
            "certificate": self.certificate and asdict(self.certificate),
            "aim": self.aim and {k: v for k, v in asdict(self.aim).items() if v is not None},
            "method": self.method,
            "notes": list(self.notes),
        }

    def to_json(self) -> Document:
        return self.summary() | {
            "labelling": asdict(self.labelling),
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
            decision,
            str(entry["text"]),
            entry["aim"] and Aim(**entry["aim"]),
            fpr,
            tpr,
            entry["measured_on"],
            entry["certificate"] and Certificate(**entry["certificate"]),
            Labelling.from_json(entry["labelling"]),
            Profile.from_json(entry["profile"], decision.ranking.encoding),
            str(entry["method"]),
            int(entry["seed"]),
            tuple(map(str, entry["notes"])),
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
        lines = [
            f"Certified for new cases, each bound at {percent(bounds.confidence)} confidence:",
            f"  false alarms at most {percent(bounds.fpr_upper, 'up')} "
            f"(from {bounds.negatives:,} unseen negatives)",
            f"  detection at least {percent(bounds.tpr_lower, 'down')} "
            f"(from {bounds.positives:,} unseen positives)",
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
