"""A set of one detector's levels, in words."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.wording import number, printable
from rocfuse.encoding.detector import Detector

_KEYWORDS = {"and", "or", "not", "xor", "is", "in", "never", "always"}


@dataclass(frozen=True)
class Phrase:
    text: str
    joined_by: str = ""
    """The outermost operator, if there is one."""
    conditions: int = 1

    def inside(self, operator: str) -> str:
        return self.text if self.joined_by in ("", operator) else f"({self.text})"


def join(operator: str, parts: list[Phrase]) -> Phrase:
    if len(parts) == 1:
        return parts[0]
    text = f" {operator} ".join(part.inside(operator) for part in parts)
    return Phrase(text, operator, sum(part.conditions for part in parts))


def name_of(detector: Detector) -> str:
    """The name, in quotes if it could be taken for part of the logic."""
    name = detector.name
    plain = re.fullmatch(r"[^\W\d][\w.+-]*", name) and name.lower() not in _KEYWORDS
    return name if plain else _in_quotes(name)


def _in_quotes(text: str) -> str:
    return printable(json.dumps(text, ensure_ascii=False))


def condition(detector: Detector, chosen: Array) -> Phrase:
    """ "The detector is at one of the chosen levels". A bare name means that it said 1."""
    name, numbers = name_of(detector), len(detector.values)
    if detector.is_verdict:
        fired = np.arange(detector.size) == numbers - 1
        if (chosen == fired).all() or (chosen != fired).all():
            return Phrase(name if chosen[numbers - 1] else f"NOT {name}")
    if detector.has_missing and chosen[:-1].all():
        return Phrase(f"{name} is not missing")
    edges = np.flatnonzero(np.diff(np.r_[False, chosen[:numbers], False])).reshape(-1, 2)
    parts = [_span(detector, int(first), int(stop) - 1) for first, stop in edges]
    words = [word for word, on in zip(detector.words, chosen[numbers:], strict=False) if on]
    parts += [f"{name} = {_in_quotes(word)}" for word in words]
    parts += [f"{name} is missing"] * bool(detector.has_missing and chosen[-1])
    return join("OR", [Phrase(part) for part in parts])


def _span(detector: Detector, first: int, last: int) -> str:
    name, top = name_of(detector), len(detector.values) - 1
    if detector.bins is None:
        low, high = (number(detector.values[level].item()) for level in (first, last))
        if first == last:
            return name if detector.is_verdict and last == top else f"{name} = {low}"
        above = below = "<="
    elif first == 0 and last == top:
        return f"{name} is a number"
    else:
        low, high = (number(detector.bins[min(n, top - 1)].item()) for n in (first - 1, last))
        above, below = ("<=", "<") if detector.cut_goes_up else ("<", "<=")
    if last == top:
        return f"{name} {above.replace('<', '>')} {low}"
    return f"{name} {below} {high}" if first == 0 else f"{low} {above} {name} {below} {high}"
