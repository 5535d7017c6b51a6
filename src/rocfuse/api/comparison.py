"""rocfuse beside the rival combiners, on the user's own table."""

from __future__ import annotations

import importlib.util
from dataclasses import replace
from textwrap import fill
from typing import Any

import numpy as np

from rocfuse.api.combination import Combination
from rocfuse.api.combine import combine
from rocfuse.common.errors import RocfuseError, check_choice, check_share, option, recording, warn
from rocfuse.common.files import PathLike
from rocfuse.common.wording import listed, percent, points, table
from rocfuse.fitting.sides import Sides
from rocfuse.reading.table import names_of
from rocfuse.studies.contest import Result, compare_methods
from rocfuse.studies.rivals import DEFAULT, RIVALS

KNOWN_CASES = 10**8  # stand in for known probabilities


class Comparison:
    """Each method's rates on rows that it did not see. Made by `compare`."""

    def __init__(self, sides: Sides, max_fpr: float, methods: list[str], notes: list[str]) -> None:
        self._sides, self._notes, self.max_fpr = sides, notes, max_fpr
        if sides.known:
            cases = np.rint(sides.exact.mass * KNOWN_CASES).astype(np.int64)
            sides = replace(sides, exact=replace(sides.exact, cases=cases, weights=None))
        found, self._curves = compare_methods(sides.resamplable(), max_fpr, methods, sides.seed)
        self.results: dict[str, Result] = {r.method: r for r in sorted(found, key=lambda r: -r.tpr)}
        """By method, the one that detects most first."""

    @property
    def conclusion(self) -> str:
        rivals = [result for result in self.results.values() if result.method != DEFAULT]
        named = {
            kind: listed([r.method for r in rivals if r.verdict == kind], 20)
            for kind in ("better", "noise", "worse")
        }
        sentences = [
            f"A rival wins here: {named['better']} detected more than rocfuse's default."
            if named["better"]
            else "No rival detected clearly more than rocfuse's default.",
            named["noise"] and f"The difference is within noise for: {named['noise']}.",
            named["worse"] and f"Clearly behind: {named['worse']}.",
        ]
        if (own := replace(self._sides, held=None).baseline_rates()) is not None:
            sentences.append(
                "The baseline's row mixes it with chance to meet the budget. As it stands, it "
                f"detects {percent(own[1])} at {percent(own[0])} false alarms on the fitting rows."
            )
        return " ".join(filter(None, sentences))

    def _caption(self) -> str:
        return (
            f"At a budget of {percent(self.max_fpr)} false alarms, on unseen rows: five "
            "splits of the "
            "fitting rows, with 95% intervals that are not corrected for the number of rivals. "
            "The rows held out for the certificate took no part."
        )

    def _table(self) -> tuple[list[str], list[list[str]]]:
        def rate(value: float, ends: tuple[float, float]) -> str:
            return f"{percent(value)} ({percent(ends[0])} to {percent(ends[1])})"

        rows = [
            [
                r.method,
                rate(r.tpr, r.tpr_interval),
                rate(r.fpr, r.fpr_interval),
                f"{r.partial_auc:.3f}",
            ]
            + (
                ["", ""]
                if r.method == DEFAULT
                else [
                    f"{points(r.difference)} ({' to '.join(map(points, r.difference_interval))})",
                    r.verdict,
                ]
            )
            for r in self.results.values()
        ]
        return [
            "method",
            "detects",
            "false alarms",
            "partial area",
            "points against rocfuse",
            "verdict",
        ], rows

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from rocfuse.report.study_pages import comparison_page

        comparison_page(self).save(path)

    def __str__(self) -> str:
        return "\n\n".join(
            [fill(self._caption(), 96), table(*self._table()), fill(self.conclusion, 96)]
        )

    __repr__ = __str__


def compare(
    table: Any, *, max_fpr: float = 0.01, methods: Any = None, **options: Any
) -> Comparison:
    """Fit rocfuse's default and its rivals on the same resampled splits of the fitting rows.

    Args:
        table: Anything that `combine` takes, with its `options` (`label=`, `baseline=`, ...); or a
            `Combination`, whose split is kept.
        methods: The rivals to try, by the names that the result prints. By default, all.
    """
    budget = check_share("max_fpr", max_fpr, ends=False)
    asked = names_of(methods)
    for name in asked:
        check_choice("methods", name, tuple(RIVALS))
    with recording() as notes:
        if not isinstance(table, Combination):  # only its split is needed, so fit the cheapest way
            options.setdefault("plan_fpr", budget)
            options["estimator"] = "independent"
            table = combine(table, **options)
        elif options:
            raise RocfuseError(
                f"A Combination is split already, so {next(iter(options))}= cannot apply."
            )
        chosen = _available(asked, table._sides)
    return Comparison(table._sides, budget, chosen, [*table._notes, *notes])


def _available(asked: list[str], sides: Sides) -> list[str]:
    if "baseline" in asked and not sides.labelling.baseline:
        raise RocfuseError(f"Name the column with your current rule, with {option('baseline')}.")
    chosen = [name for name in asked or RIVALS if name != "baseline"]
    if not asked and not importlib.util.find_spec("deap"):
        warn("Genetic programming is left out. For it, install: pip install deap")
        chosen.remove("genetic")
    return list(dict.fromkeys([DEFAULT, *["baseline"] * bool(sides.labelling.baseline), *chosen]))
