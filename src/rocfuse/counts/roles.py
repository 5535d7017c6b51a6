"""The columns that are not detectors, and what each means. Light enough for `--help`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Role:
    meaning: str
    """As the command's help gives it."""
    tag: str | None = None
    """If its cells ride along with each case: the kind of cell, a key of `counting.TAG_READERS`."""
    carried: bool = False
    """Whether new rows that have this column are read with it too."""


ROLES = {
    "weight": Role("each row's importance", carried=True),
    "count": Role("how many cases each row stands for", carried=True),
    "group": Role(
        "rows with one value here stay on one side of every split", tag="identifier", carried=True
    ),
    "time": Role("hold out the latest rows", tag="time"),
    "baseline": Role("the verdicts of your current rule, to compare with", tag="verdict"),
    "label_probability": Role(
        "each row's chance of having been labelled", tag="chance", carried=True
    ),
}
CHANCE = "label_probability"


@dataclass(frozen=True)
class Labelling:
    label: str = "label"
    """Empty for rows that are taken without their labels."""
    positive: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column in each of `ROLES` that is filled."""

    @classmethod
    def of(
        cls, label: str = "label", positive: str | None = None, **columns: str | None
    ) -> Labelling:
        return cls(label, positive, {role: name for role in ROLES if (name := columns.get(role))})

    def has(self, role: str) -> bool:
        return role in self.columns

    def without_labels(self) -> Labelling:
        """For taking every row once, as a negative."""
        return Labelling.of("", count=self.columns.get("count"))

    def roles(self) -> dict[str, str]:
        """`columns`, after the label's."""
        return {"label": self.label, **self.columns} if self.label else dict(self.columns)

    def to_json(self) -> dict[str, str | None]:
        others = {role: self.columns.get(role) for role in ROLES}
        if not self.has(CHANCE):  # counts files stay as format 1 has them
            del others[CHANCE]
        return {"label": self.label, "positive": self.positive, **others}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Labelling:
        return cls.of(**{key: str(value) for key, value in entry.items() if value is not None})


def array_name(role: str) -> str:
    """The column that stands for a role which came as an array beside the table."""
    return f"<{role}>"
