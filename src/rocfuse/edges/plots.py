"""Static figures, drawn from curves that are already computed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rocfuse.api.curve import Curve
from rocfuse.api.point import Point
from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, check_share, missing_extra
from rocfuse.common.files import atomic
from rocfuse.common.wording import percent, printable
from rocfuse.curve.bootstrap import corners_only, percentiles, tpr_at

try:
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter
except ImportError as error:
    raise missing_extra("Plotting", "matplotlib") from error

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("png", "svg", "pdf")


def draw(
    curves: Sequence[Curve],
    ax: Axes | None,
    *,
    hull: bool = False,
    band: bool = False,
    point: Point | None = None,
    zoom: float = 1,
    log: bool = False,
) -> Axes:
    ax = ax or new_axes()
    if not check_share("zoom", zoom):
        raise RocfuseError("zoom is the highest false-alarm rate shown, so it must be above 0.")
    least = min(float(curve.fpr[curve.fpr > 0][0]) for curve in curves)
    grid = np.geomspace(min(least, zoom / 10) / 2, zoom, 201) if log else np.linspace(0, zoom, 201)
    for place, curve in enumerate(curves):
        label = f"{curve.name} (AUC {curve.auc:.3f}{', fitting rows' * (curve._rows == 'fitting')})"
        style = ("-", "-.", ":")[place // 10 % 3]
        (line,) = ax.plot(*path(curve, grid), style, linewidth=1.6, label=plain(label))
        if band:
            ends = percentiles(curve._sweep, lambda sweep: tpr_at(sweep, grid), 0.95, 400, 0)
            name = "95% band, point by point" if len(curves) == 1 else None
            ax.fill_between(
                grid, ends[0], ends[1], color=line.get_color(), alpha=0.16, lw=0, label=name
            )
    if hull:
        joint = curves[0].hull(*curves[1:])
        ax.plot(*path(joint, grid), "--", color="0.2", lw=1, label=f"hull (AUC {joint.auc:.3f})")
    if point is not None:
        _mark(ax, point, grid)
    dress(ax, grid, log)
    return ax


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6, 5.5), layout="constrained")[1]


def path(curve: Curve, grid: Array) -> tuple[Array, Array]:
    """The curve's corners, and points between them: a straight line bends on a log axis."""
    sweep = corners_only(curve._sweep)
    between = np.setdiff1d(grid, sweep.fpr)
    x, y = np.r_[sweep.fpr, between], np.r_[sweep.tpr, tpr_at(sweep, between)]
    order = np.lexsort((y, x))
    return x[order], y[order]


def plain(text: str) -> str:
    """Matplotlib reads $...$ as mathematics, and hides a label that starts with an underscore."""
    text = printable(text).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def _mark(ax: Axes, point: Point, grid: Array) -> None:
    if point.slope is not None:
        style = {"color": "crimson", "linewidth": 0.9, "label": "equal cost"}
        if math.isinf(point.slope):
            ax.plot([point.fpr] * 2, [0, 1], **style)  # type: ignore[arg-type]
        else:
            ax.plot(grid, point.tpr + point.slope * (grid - point.fpr), **style)  # type: ignore[arg-type]
    label = f"chosen: {percent(point.tpr)} at {percent(point.fpr)}"
    ax.plot(max(point.fpr, grid[0]), point.tpr, "o", color="crimson", zorder=5, label=label)


def dress(ax: Axes, grid: Array, log: bool) -> None:
    ax.plot(grid, grid, ":", color="0.6", linewidth=1)
    margin = 0 if log else grid[-1] / 100
    ax.set(xscale="log" if log else "linear", xlim=(grid[0] - margin, grid[-1] + margin))
    ax.set(ylim=(-0.01, 1.01), xlabel="False-alarm rate", ylabel="Detection rate")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda share, _: percent(share)))
    ax.grid(alpha=0.25)
    ax.legend(loc="best" if log or grid[-1] < 1 else "lower right", fontsize="small")


def file_format(target: str) -> str:
    kind = Path(target).suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise RocfuseError(f"Cannot draw to {target}. End its name with .png, .svg or .pdf.")
    return kind


def off_screen() -> Axes:
    return Figure(figsize=(6.5, 6), layout="constrained").add_subplot()


def save(ax: Axes, target: str) -> None:
    assert isinstance(ax.figure, Figure)
    with atomic(target) as stream:
        ax.figure.savefig(stream, format=file_format(target), dpi=130)
