"""A rocfuse rule that needs nothing but Python.

    predict({"scanner": 0.7, "flag": True})   # 1 for an alarm, 0 for none
    alarm_probability({"scanner": 0.7, "flag": True})

A row maps each detector's name to its output. None, NaN and unknown text count as missing,
and so does a number with a unit or separators, such as "12%" or "1,5".
"""

from __future__ import annotations

import bisect
import json
import math
import random
from collections.abc import Mapping
from typing import Any

RULE: dict[str, Any] = json.loads("{}")


def predict(row: Mapping[str, Any]) -> int:
    return int(random.random() < alarm_probability(row))


def alarm_probability(row: Mapping[str, Any]) -> float:
    levels, lost = [], 0
    for detector in RULE["detectors"]:
        if (level := _level(detector, row[detector["name"]])) is None:  # never missing in fitting
            level, lost = detector["stand_in"]["level"], lost + detector["stand_in"]["handicap"]
        levels.append(level)
    if (score := RULE["listed"].get(",".join(map(str, levels)))) is None:
        score = RULE["base"] + sum(_TERMS[term["type"]](term, levels) for term in RULE["terms"])
    score = max(score - lost, RULE["floor"])
    return float(next((chance for start, chance in RULE["steps"][::-1] if score >= start), 0))


def _level(detector: dict[str, Any], value: Any) -> Any:
    if isinstance(value, str):
        value = value.translate(dict.fromkeys(map(ord, RULE["blanks"]), " ")).strip(" ").lower()
        if (word := value.replace(*RULE["sigmas"])) in detector["words"]:
            return detector["words"][word]
    number = _number(value)
    if math.isnan(number):
        return detector["missing"]
    if detector["cuts"] is None:
        return dict(detector["numbers"]).get(number, detector["missing"])
    search = bisect.bisect_right if detector["cut_goes_up"] else bisect.bisect_left
    exact = any(isinstance(cut, int) for cut in detector["cuts"][:1])
    return search(detector["cuts"], number if exact else float(number))


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return math.nan
    if isinstance(value, str) and "_" in value:  # a number only to Python
        return math.nan
    whole = abs(number) >= 2**53 and str(value).lstrip("-").isdecimal()
    return int(value) if whole else number


def _additive(term: dict[str, Any], levels: list[int]) -> int:
    return sum(table[level] for table, level in zip(term["tables"], levels, strict=True))


def _trees(term: dict[str, Any], levels: list[int]) -> int:
    ranks = [ranks[levels[detector]] for detector, ranks in term["views"]]
    view, number, right, total = term["view"], term["number"], term["right"], 0
    for node in term["roots"]:
        while view[node] >= 0:
            node = node + 1 if ranks[view[node]] <= number[node] else right[node]
        total += number[node]
    return _stairs(term["link"], total) if term["link"] else total


def _stairs(stairs: dict[str, Any], value: float) -> int:
    return int(stairs["values"][bisect.bisect_right(stairs["starts"], value)])


def _formula(term: dict[str, Any], levels: list[int]) -> int:
    stack: list[float] = []
    for token in reversed(term["tokens"]):
        if token == "iflt":
            a, b, then, otherwise = (stack.pop() for _ in range(4))
            stack.append(then if a < b else otherwise)
        elif isinstance(token, str):
            a, b = stack.pop(), stack.pop()
            quotient = 1.0 if abs(b) < RULE["tiny"] else a / b
            results = {"add": a + b, "sub": a - b, "mul": a * b, "div": quotient}
            stack.append((results | {"min": min(a, b), "max": max(a, b)})[token])
        else:
            stack.append(
                term["inputs"][str(token)][levels[token]] if isinstance(token, int) else token
            )
    return _stairs(term["link"], stack.pop())


_TERMS = {"additive": _additive, "trees": _trees, "formula": _formula}
