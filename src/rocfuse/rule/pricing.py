"""What a cascade costs, and its plan in words."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import numpy as np

from rocfuse.common.documents import Document, strict
from rocfuse.common.wording import amount, counted, listed, percent, table
from rocfuse.rule.decision import Decision
from rocfuse.rule.text import threshold_text
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scored import Scored


@dataclass(frozen=True, kw_only=True)
class Offer:
    """A rule that calls the same detectors for every case."""

    detectors: tuple[str, ...]
    price: float
    tpr: float

    def to_json(self) -> Document:
        return asdict(self) | {"detectors": list(self.detectors), "tpr": strict(self.tpr)}

    @classmethod
    def from_json(cls, entry: Document) -> Offer:
        tpr = np.nan if entry["tpr"] is None else float(entry["tpr"])
        names = tuple(map(str, entry["detectors"]))
        return cls(detectors=names, price=float(entry["price"]), tpr=tpr)


@dataclass(frozen=True, kw_only=True)
class Pricing:
    mean_price: float
    settled: tuple[float, ...]
    """The share of all cases that ends at each stage."""
    rows: str
    """The kind of rows on which those were measured."""
    full: Offer | None = None
    subset: Offer | None = None
    """The best that was found at no more than the mean price, or than the one asked for."""
    frontier: tuple[tuple[float, float], ...] = ()
    """Other cascades' mean price and detection, as the fitting rows foresee them."""

    @classmethod
    def of(
        cls, ranking: Ranking, scored: Scored, *, prevalence: float | None, rows: str
    ) -> Pricing:
        """Without a prevalence, or without both classes, the rows count as they come."""
        ended = scored.calls.ended if scored.calls else np.ones((2, 1))
        totals = ended.sum(axis=1)
        settled = ended.sum(axis=0) / totals.sum()
        if prevalence is not None and totals.all():
            settled = np.array([1 - prevalence, prevalence]) / totals @ ended
        spent = np.cumsum(stage_prices(ranking))
        return cls(mean_price=float(settled @ spent), settled=tuple(settled.tolist()), rows=rows)

    def comparison(self) -> list[str]:
        if self.full is None:
            return []
        share = percent(self.mean_price / self.full.price)
        text = (
            f"It pays {share} of the full price. The rule on all {len(self.full.detectors)} "
            f"detectors costs {amount(self.full.price)} and detects {percent(self.full.tpr)}."
        )
        if self.subset is not None:
            text += (
                f" The best fixed subset found at such a price "
                f"({listed(self.subset.detectors, 5)}) costs {amount(self.subset.price)} and "
                f"detects {percent(self.subset.tpr)}."
            )
        return [text]

    def points(self, tpr: float) -> list[tuple[str, float, float, str]]:
        """To draw: a name, a price, a detection rate and a marker. `tpr` is the cascade's."""
        points = [("this cascade", self.mean_price, tpr, "o")]
        if self.full is not None:
            points.append(("all detectors", self.full.price, self.full.tpr, "s"))
        if self.subset is not None:
            points.append(("best fixed subset", self.subset.price, self.subset.tpr, "^"))
        return points

    def to_json(self) -> Document:
        return {
            "mean_price": self.mean_price,
            "settled": list(self.settled),
            "rows": self.rows,
            "full": self.full and self.full.to_json(),
            "subset": self.subset and self.subset.to_json(),
            "frontier": list(map(list, self.frontier)),
        }

    @classmethod
    def from_json(cls, entry: Document) -> Pricing:
        return cls(
            mean_price=float(entry["mean_price"]),
            settled=tuple(map(float, entry["settled"])),
            rows=str(entry["rows"]),
            full=entry["full"] and Offer.from_json(entry["full"]),
            subset=entry["subset"] and Offer.from_json(entry["subset"]),
            frontier=tuple((float(price), float(tpr)) for price, tpr in entry["frontier"]),
        )


def stage_prices(ranking: Ranking) -> list[float]:
    return [sum(ranking.prices[index] for index in own) for own in ranking.stages]


def plan_rows(ranking: Ranking, pricing: Pricing) -> tuple[list[str], list[list[str]]]:
    names = ranking.encoding.names
    stages = zip(ranking.stages, stage_prices(ranking), pricing.settled, strict=True)
    done = np.cumsum(pricing.settled).clip(0, 1).round(12).tolist()
    rows = [
        [
            str(n + 1),
            amount(price),
            percent(share),
            percent(done[n]),
            listed([names[i] for i in own], 6),
        ]
        for n, (own, price, share) in enumerate(stages)
    ]
    return ["stage", "price", "settles", "so far", "calls"], rows


def price_text(pricing: Pricing) -> str:
    where = (
        "by the known probabilities" if pricing.rows == "known" else f"on the {pricing.rows} rows"
    )
    return f"Mean price {where}: {amount(pricing.mean_price)} a case."


def plan_text(decision: Decision, pricing: Pricing) -> str:
    stages = counted(len(decision.ranking.stages), "stage")
    head = threshold_text(decision) if decision.steps else "NEVER"
    plan = table(*plan_rows(decision.ranking, pricing))
    most = "up to " if len(pricing.settled) > 1 else ""
    return f"{head}, judged in {most}{stages}\n{plan}\n{price_text(pricing)}"
