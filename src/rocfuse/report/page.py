"""One page: plain words, a chart with controls, then sections of detail."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources

import numpy as np
from bokeh.resources import Resources
from jinja2 import Environment, StrictUndefined

from rocfuse.common.arrays import Array
from rocfuse.common.files import PathLike, write_text
from rocfuse.common.wording import printable
from rocfuse.report.chart import Series, chart

MAX_POINTS = 5000
MAX_ROWS = 100


@dataclass(frozen=True)
class Section:
    title: str
    text: list[str] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    code: str = ""


@dataclass(frozen=True, eq=False)
class Browser:
    """The points that the controls move among, and where the controls start."""

    fpr: Array
    tpr: Array
    rows: str
    command: str
    budget: float
    prevalence: float
    costs: tuple[float, float] | None = None
    label: Callable[[int], str] | None = None

    def data(self) -> dict[str, object]:
        """Only points that no other beats on both rates can be chosen, so only those are kept."""
        order = np.lexsort((-self.tpr, self.fpr))
        best = np.maximum.accumulate(self.tpr[order])
        kept = order[np.r_[True, best[1:] > best[:-1]]]
        most = MAX_POINTS // 2 if self.label else MAX_POINTS
        kept = kept[np.unique(np.linspace(0, len(kept) - 1, most).round().astype(int))]
        labels = [printable(self.label(point)) for point in kept] if self.label else None
        return {
            "fpr": self.fpr[kept].tolist(),
            "tpr": self.tpr[kept].tolist(),
            "labels": labels,
            "command": self.command,
        }


@dataclass(frozen=True, eq=False)
class Page:
    title: str
    opening: list[Section]
    series: list[Series]
    browser: Browser
    sections: list[Section]

    def save(self, path: PathLike) -> None:
        write_text(path, self.html())

    def html(self) -> str:
        files = resources.files("rocfuse.report")
        environment = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        # The default policy sorts keys, and Bokeh needs them in its own order.
        environment.policies["json.dumps_kwargs"] = {"allow_nan": False}
        environment.filters["text"] = _clipped
        zoom = float(np.clip(4 * self.browser.budget, 0.002, 1))
        return environment.from_string(files.joinpath("page.html").read_text("utf-8")).render(
            page=self,
            legend={series.legend or id(series): series for series in self.series}.values(),
            most_rows=MAX_ROWS,
            library=Resources(mode="inline", components=["bokeh"], log_level="error").js_raw,
            style=files.joinpath("page.css").read_text("utf-8"),
            script=files.joinpath("page.js").read_text("utf-8"),
            data=self.browser.data() | {"chart": chart(self.series, zoom), "zoom": zoom},
        )


def _clipped(text: str, most: int = 1500) -> str:
    return printable(text if len(text) <= most else text[: most - 3] + "...")


def warnings_section(notes: list[str]) -> Section:
    rows = [[note] for note in dict.fromkeys(notes)]
    return Section("Warnings about the data", [] if rows else ["There were none."], rows=rows)
