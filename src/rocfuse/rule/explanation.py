"""Which detectors pushed one row over the threshold."""

from dataclasses import dataclass
from textwrap import fill

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.wording import listed, printable, quoted, table
from rocfuse.rule.record import Record
from rocfuse.rule.text import typical_level
from rocfuse.scorers.ranking import Ranking

ORDERS = 32


@dataclass(frozen=True)
class Explanation:
    """Why one row got its verdict, from `Rule.explain`. It prints as a table.

    Attributes:
        alarm_probability: 1 for an alarm and 0 for none. A randomized rule may lie between.
        pushes: Each detector's part in the gap between this row's score and a typical
            negative's, largest first. For a combination the unit is the log likelihood ratio.
        needed: How large that gap must be for an alarm. Infinite if the rule never alarms.
        values: What each detector said, as text.
        caution: Why the pushes may not be evidence, if the rule moved patterns to fit its budget.
        failed: The detectors that gave no answer, where the rule needed one.
    """

    alarm_probability: float
    pushes: dict[str, float]
    needed: float
    values: dict[str, str]
    caution: str = ""
    failed: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.alarm_probability == 0:
            verdict = "No alarm"
        elif self.alarm_probability == 1:
            verdict = "Alarm"
        else:
            verdict = f"Alarm with probability {self.alarm_probability:.3g}"
        shown = [name for name, push in self.pushes.items() if push or name in self.failed]
        rows = [[name, self.values[name], f"{self.pushes[name]:+.3g}"] for name in shown]
        text = (
            f"{verdict}: this row scores {sum(self.pushes.values()):+.3g} against a typical "
            f"negative, and an alarm takes {self.needed:+.3g}.\n"
            + table(["detector", "value", "push"], rows)
        )
        notes = [self.caution] if self.caution else []
        if self.failed:
            notes.append(
                f"No answer from {listed(map(quoted, self.failed))}, so the rule went by the "
                "others. The push of a failure is what keeps the budget without it."
            )
        return "\n".join([text, *(fill(printable(note), 96) for note in notes)])


def explain(record: Record, levels: Array, values: list[str]) -> Explanation:
    decision = record.decision
    ranking = decision.ranking
    names = ranking.encoding.names
    scale = ranking.scorer.scale
    totals = zip(ranking.encoding, record.profile.levels, strict=True)
    typical = np.array([typical_level(detector, both[0, :-1]) for detector, both in totals])
    reached = ranking.reached(levels[:, None])[0]
    called = np.array([ranking.stage_of[index] <= reached for index in range(len(names))])
    levels = np.where(called, levels, typical)
    failed = [name for n, name in enumerate(names) if ranking.failed(n, levels[n : n + 1])[0]]
    pushes = _shapley_values(ranking, typical, levels)
    largest_first = np.argsort(-pushes, kind="stable")
    start = int(ranking.score(typical[:, None])[0])
    caution = "".join(
        f"{note} Such a pattern is scored by its size, so its pushes are not evidence."
        for note in record.passing_over
    )
    return Explanation(
        alarm_probability=float(decision.probability(levels[:, None])[0]),
        pushes={names[index]: float(pushes[index] / scale) for index in largest_first},
        needed=(decision.steps[0][0] - start) / scale if decision.steps else np.inf,
        values=dict(zip(names, np.where(called, values, "not needed").tolist(), strict=True)),
        caution=caution,
        failed=tuple(failed),
    )


def _shapley_values(ranking: Ranking, typical: Array, levels: Array) -> Array:
    """Changes the typical row into this one, a detector at a time, in many orders."""
    differing = np.flatnonzero(levels != typical)
    pushes = np.zeros(len(levels))
    rng = np.random.default_rng(0)
    for _ in range(ORDERS // 2):
        shuffled = rng.permutation(differing)
        for order in (shuffled, shuffled[::-1]):
            path = np.repeat(typical[:, None], len(order) + 1, axis=1)
            for turn, index in enumerate(order, start=1):
                path[index, turn:] = levels[index]
            pushes[order] += np.diff(ranking.score(path)) / ORDERS
    return pushes
