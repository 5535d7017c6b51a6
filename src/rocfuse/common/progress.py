"""Long work reports here. Nothing is shown unless an edge installs a display."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Advance: TypeAlias = Callable[[int], None]
Display: TypeAlias = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_on(display: Display | None) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def task(title: str, total: int | None = None) -> AbstractContextManager[Advance]:
    display = _display.get()
    return display(title, total) if display and title else nullcontext(lambda _: None)


def tracked(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    with task(title, total) as advance:
        for item in items:
            yield item
            advance(1)
