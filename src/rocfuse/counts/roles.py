"""Which columns of a table are not detectors, and what they mean."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from rocfuse.common.documents import Document


@dataclass(frozen=True)
class Labelling:
    label: str = "label"
    positive: str | None = None
    weight: str | None = None
    count: str | None = None
    group: str | None = None
    time: str | None = None
    baseline: str | None = None

    def roles(self) -> dict[str, str]:
        """The column in each role that is filled."""
        return {role: name for role, name in asdict(self).items() if name and role != "positive"}

    @classmethod
    def from_json(cls, entry: Document) -> Labelling:
        return cls(**{key: str(value) for key, value in entry.items() if value is not None})
