"""Progress bars on a terminal's standard error. A pipe gets none."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rocfuse.common.progress import Advance, shown_on

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE = 0.5  # seconds of work before a bar is worth showing


@contextmanager
def terminal_progress() -> Iterator[None]:
    with shown_on(_Bars().task if sys.stderr.isatty() else None):
        yield


class _Bars:
    """Shows the outermost task only."""

    def __init__(self) -> None:
        self._busy, self._began = False, time.monotonic()

    @contextmanager
    def task(self, title: str, total: int | None) -> Iterator[Advance]:
        if self._busy:
            yield lambda _: None
            return
        self._busy, bar = True, _new_bar()
        job = bar.add_task(title, total=total)

        def advance(steps: int) -> None:
            bar.advance(job, steps)
            if time.monotonic() - self._began > PATIENCE:
                bar.start()

        try:
            advance(0)
            yield advance
        finally:
            self._busy = False
            bar.stop()


def _new_bar() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
