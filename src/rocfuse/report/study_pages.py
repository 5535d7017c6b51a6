"""The pages of `compare` and `roc`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rocfuse.api.comparison import Comparison
from rocfuse.api.curve import Curve
from rocfuse.common.wording import percent
from rocfuse.report.chart import DARK, GREY, PALETTE, Series
from rocfuse.report.page import Browser, Page, Section, warnings_section
from rocfuse.report.rule_page import DRAWN_DETECTORS, fit_command
from rocfuse.studies.contest import GRID
from rocfuse.studies.rivals import DEFAULT


def comparison_page(comparison: Comparison, command: str | None = None) -> Page:
    sides, curves = comparison._sides, comparison._curves
    order = [DEFAULT, *(name for name in comparison.results if name != DEFAULT)]
    series = [
        Series(name, GRID, curves[name], PALETTE[place])
        if place < 5
        else Series(name, GRID, curves[name], legend="the other methods")
        for place, name in enumerate(order)
    ]
    prevalence = 0.5 if math.isnan(sides.prevalence) else sides.prevalence
    rows = "mean curve of rocfuse's default on unseen rows"
    browser = Browser(
        GRID, curves[DEFAULT], rows, command or fit_command(sides), comparison.max_fpr, prevalence
    )
    opening = [
        Section("In short", [comparison.conclusion]),
        Section("Every method", [comparison._caption()], *comparison._table()),
    ]
    title = f"Ways to combine these detectors, at {percent(comparison.max_fpr)} false alarms"
    return Page(title, opening, series, browser, [warnings_section(comparison._notes)])


def scores_page(
    curves: Sequence[Curve],
    tables: list[Section],
    command: str,
    budget: float | None,
    notes: list[str],
) -> Page:
    """`tables` are what the command prints."""
    ranked = sorted(curves, key=lambda curve: -curve.auc)[:DRAWN_DETECTORS]
    series = [
        Series.of(c.name, c._sweep, PALETTE[n])
        if n < len(PALETTE)
        else Series.of(c.name, c._sweep, GREY, legend="the other scores")
        for n, c in enumerate(ranked)
    ]
    series.append(Series.of("their hull", curves[0].hull(curves[1:])._sweep, DARK, "dashed"))
    fpr, tpr = (
        np.concatenate([getattr(curve, rate) for curve in curves]) for rate in ("fpr", "tpr")
    )
    browser = Browser(
        fpr,
        tpr,
        "table's own rows",
        command,
        budget or 0.1,
        curves[0]._prevalence,
        label=lambda point: _label(curves, point),
    )
    title = f"{ranked[0].name[:80]} has the largest area under its curve, {ranked[0].auc:.3f}"
    return Page(
        title if len(curves) > 1 else title.replace("the largest area", "an area"),
        tables[:1],
        series,
        browser,
        [*tables[1:], warnings_section(notes)],
    )


def _label(curves: Sequence[Curve], point: int) -> str:
    for curve in curves:
        if point < len(curve.fpr):
            break
        point -= len(curve.fpr)
    if not point:
        return "never alarm"
    value = curve.thresholds[point].item()
    return f"{curve.name[:30]} at {value[:30] if isinstance(value, str) else format(value, '.6g')}"
