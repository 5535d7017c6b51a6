"""Which detectors pushed one row over the threshold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.wording import table
from rocfuse.rule.record import Record
from rocfuse.rule.text import typical_level

ORDERS = 32


@dataclass(frozen=True)
class Explanation:
    alarm_probability: float
    pushes: dict[str, float]
    """Each detector's part in the gap between this row's score and a typical negative's, largest
    first. For a combination the unit is the log likelihood ratio."""
    needed: float
    """How large that gap must be for an alarm."""
    values: dict[str, str]

    def __str__(self) -> str:
        chance = self.alarm_probability
        verdict = {0.0: "No alarm", 1.0: "Alarm"}.get(
            chance, f"Alarm with probability {chance:.3g}"
        )
        rows = [
            [name, self.values[name], f"{push:+.3g}"] for name, push in self.pushes.items() if push
        ]
        return (
            f"{verdict}: this row scores {sum(self.pushes.values()):+.3g} against a typical "
            f"negative, and an alarm takes {self.needed:+.3g}.\n"
            + table(["detector", "value", "push"], rows)
        )


def explain(record: Record, levels: Array, values: list[str]) -> Explanation:
    """Shapley values, from changing a typical negative into this row in many orders."""
    decision, ranking = record.decision, record.decision.ranking
    totals = zip(ranking.encoding, record.profile.levels, strict=True)
    typical = np.array([typical_level(detector, both[0, :-1]) for detector, both in totals])
    differing, pushes = np.flatnonzero(levels != typical), np.zeros(len(levels))
    rng = np.random.default_rng(0)
    for _ in range(ORDERS // 2):
        order = rng.permutation(differing)
        for turn in (order, order[::-1]):
            changed_at = np.full(len(levels), len(turn) + 1)
            changed_at[turn] = np.arange(1, len(turn) + 1)
            path = np.where(
                changed_at[:, None] <= np.arange(len(turn) + 1), levels[:, None], typical[:, None]
            )
            pushes[turn] += np.diff(ranking.score(path)) / ORDERS
    start, scale = int(ranking.score(typical[:, None])[0]), ranking.scorer.scale
    names = ranking.encoding.names
    return Explanation(
        float(decision.probability(levels[:, None])[0]),
        {
            names[index]: float(pushes[index] / scale)
            for index in np.argsort(-pushes, kind="stable")
        },
        (decision.steps[0][0] - start) / scale if decision.steps else np.inf,
        dict(zip(names, values, strict=True)),
    )
