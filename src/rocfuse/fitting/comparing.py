"""rocfuse beside the rival combiners, on the fitting rows of one split."""

import importlib.util
from dataclasses import replace

import numpy as np

from rocfuse.common.errors import RocfuseError, option, warn
from rocfuse.common.wording import listed, percent, points
from rocfuse.fitting.sides import Sides
from rocfuse.studies.contest import Result, compare_methods
from rocfuse.studies.rivals import DEFAULT, RIVALS

KNOWN_CASES = 10**8  # stand in for known probabilities


class Standings:
    """Each method's result, the one that detects most first, and what they say in words."""

    def __init__(self, sides: Sides, max_fpr: float, methods: list[str], notes: list[str]) -> None:
        self.sides = sides
        self.max_fpr = max_fpr
        self.notes = notes
        if sides.known:
            cases = np.rint(sides.exact.mass * KNOWN_CASES).astype(np.int64)
            sides = replace(sides, exact=replace(sides.exact, cases=cases, weights=None))
        found, self.curves = compare_methods(sides.resamplable(), max_fpr, methods, sides.seed)
        self.results = {result.method: result for result in sorted(found, key=lambda r: -r.tpr)}

    def conclusion(self) -> str:
        sentences = ["No rival detected clearly more than rocfuse's default."]
        if better := self._rivals("better"):
            sentences = [f"A rival wins here: {better} detected more than rocfuse's default."]
        if alike := self._rivals("noise"):
            sentences.append(f"The difference is within noise for: {alike}.")
        if worse := self._rivals("worse"):
            sentences.append(f"Clearly behind: {worse}.")
        if (own := replace(self.sides, held=None).baseline_rates()) is not None:
            sentences.append(
                "The baseline's row mixes it with chance to meet the budget. As it stands, it "
                f"detects {percent(own[1])} at {percent(own[0])} false alarms on the fitting rows."
            )
        return " ".join(sentences)

    def _rivals(self, verdict: str) -> str:
        names = [name for name, result in self.results.items() if result.verdict == verdict]
        return listed([name for name in names if name != DEFAULT], 20)

    def caption(self) -> str:
        return (
            f"At a budget of {percent(self.max_fpr)} false alarms, on unseen rows: five splits of "
            "the fitting rows, with 95% intervals that are not corrected for the number of rivals. "
            "The rows held out for the certificate took no part."
        )

    def table(self) -> tuple[list[str], list[list[str]]]:
        header = ["method", "detects", "false alarms", "partial area", "points against rocfuse"]
        return [*header, "verdict"], [_row(result) for result in self.results.values()]


def _row(result: Result) -> list[str]:
    own = [
        result.method,
        f"{percent(result.tpr)} ({' to '.join(map(percent, result.tpr_interval))})",
        f"{percent(result.fpr)} ({' to '.join(map(percent, result.fpr_interval))})",
        f"{result.partial_auc:.3f}",
    ]
    if result.method == DEFAULT:
        return [*own, "", ""]
    ends = " to ".join(map(points, result.difference_interval))
    return [*own, f"{points(result.difference)} ({ends})", result.verdict]


def available_methods(asked: list[str], sides: Sides) -> list[str]:
    has_baseline = sides.labelling.has("baseline")
    if "baseline" in asked and not has_baseline:
        raise RocfuseError(f"Name the column with your current rule, with {option('baseline')}.")
    chosen = [name for name in asked or RIVALS if name != "baseline"]
    if not asked and not importlib.util.find_spec("deap"):
        warn("Genetic programming is left out. For it, install: pip install deap")
        chosen.remove("genetic")
    first = [DEFAULT, "baseline"] if has_baseline else [DEFAULT]
    return list(dict.fromkeys([*first, *chosen]))
