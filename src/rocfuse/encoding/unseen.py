"""Telling the user about values that fitting never saw."""

from __future__ import annotations

from collections import Counter
from typing import TypeAlias

from rocfuse.common.errors import RocfuseError, option, warn
from rocfuse.common.wording import counted, listed, quoted

Strangers: TypeAlias = Counter[float | str | None]
Unseen: TypeAlias = dict[str, Strangers]


def describe(name: str, strangers: Strangers) -> str:
    values = listed(
        (
            f"{'a missing value' if value is None else 'the value ' + quoted(value)} "
            f"({counted(rows, 'row')})"
            for value, rows in strangers.most_common()
        ),
        5,
    )
    return f"Detector {quoted(name)} has {values}, never seen in fitting."


def report(unseen: Unseen, *, strict: bool) -> None:
    for name, strangers in unseen.items():
        if strangers and strict:
            raise RocfuseError(
                f"{describe(name, strangers)} Correct the rows, fit again with such rows, or "
                f"leave out {option('strict', True)}."
            )
        if strangers:
            warn(f"{describe(name, strangers)} {_treatment(strangers)}")


def _treatment(strangers: Strangers) -> str:
    kinds = {type(value) for value in strangers}
    return " ".join(
        sentence
        for kind, sentence in (
            (float, "A number falls to the nearest level."),
            (str, "Unknown text counts as missing."),
            (
                type(None),
                "It is read so as not to raise false alarms, which can cost much detection.",
            ),
        )
        if kind in kinds
    )
