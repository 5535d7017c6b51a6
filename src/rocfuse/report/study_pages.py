"""The pages of `compare` and `roc`."""

import math
from collections.abc import Sequence

import numpy as np

from rocfuse.analysis.roc_curve import Roc
from rocfuse.common.wording import percent
from rocfuse.fitting.comparing import Standings
from rocfuse.report.page import DARK, PALETTE, Browser, Page, Section, Series
from rocfuse.report.rule_page import DRAWN_DETECTORS, fit_command
from rocfuse.studies.contest import GRID
from rocfuse.studies.rivals import DEFAULT


def comparison_page(standings: Standings, command: str | None = None) -> Page:
    sides = standings.sides
    curves = standings.curves
    order = [DEFAULT, *(name for name in standings.results if name != DEFAULT)]
    series = [Series(n, GRID, curves[n], PALETTE[place]) for place, n in enumerate(order[:5])]
    series += [Series(name, GRID, curves[name], legend="the other methods") for name in order[5:]]
    prevalence = 0.5 if math.isnan(sides.prevalence) else sides.prevalence
    browser = Browser(
        fpr=GRID,
        tpr=curves[DEFAULT],
        rows="mean curve of rocfuse's default on unseen rows",
        command=command or fit_command(sides),
        budget=standings.max_fpr,
        prevalence=prevalence,
    )
    opening = [
        Section("In short", [standings.conclusion()]),
        Section("Every method", [standings.caption()], *standings.table()),
    ]
    title = f"Ways to combine these detectors, at {percent(standings.max_fpr)} false alarms"
    return Page(title, opening, series, browser, [Section.of_warnings(standings.notes)])


def scores_page(
    curves: Sequence[Roc],
    tables: list[tuple[str, str, list[str], list[list[str]]]],
    command: str,
    budget: float | None,
    notes: list[str],
) -> Page:
    """`tables` are what the command prints, each with a title, a caption, a header and rows."""
    first, *rest = (Section(title, [text], head, rows) for title, text, head, rows in tables)
    ranked = sorted(curves, key=lambda curve: -curve.auc)[:DRAWN_DETECTORS]
    series = [Series.of(c.name, c.sweep, hue) for c, hue in zip(ranked, PALETTE, strict=False)]
    series += [Series.of(c.name, c.sweep, legend="the other scores") for c in ranked[len(series) :]]
    series.append(Series.of("their hull", curves[0].hull(curves[1:]).sweep, DARK, dash="dashed"))
    browser = Browser(
        fpr=np.concatenate([curve.sweep.fpr for curve in curves]),
        tpr=np.concatenate([curve.sweep.tpr for curve in curves]),
        rows="table's own rows",
        command=command,
        budget=budget or 0.1,
        prevalence=curves[0].prevalence,
        label=lambda point: _label(curves, point),
    )
    area = "the largest area" if len(curves) > 1 else "an area"
    title = f"{ranked[0].name[:80]} has {area} under its curve, {ranked[0].auc:.3f}"
    return Page(title, [first], series, browser, [*rest, Section.of_warnings(notes)])


def _label(curves: Sequence[Roc], point: int) -> str:
    for curve in curves:
        if point < len(curve.sweep.fpr):
            break
        point -= len(curve.sweep.fpr)
    if not point:
        return "never alarm"
    value = curve.thresholds[point].item()
    return f"{curve.name[:30]} at {value[:30] if isinstance(value, str) else format(value, '.6g')}"
