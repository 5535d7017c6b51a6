"""A decision in words: the shortest logic that can be found, or else a ranked table."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.wording import counted, listed, number, printable, table
from rocfuse.counts.patterns import PatternCounts, separation
from rocfuse.encoding.detector import Detector
from rocfuse.encoding.encoding import Encoding
from rocfuse.rule.decision import Decision

MAX_PATTERNS = 2**20
MAX_WORK = 2**27  # patterns times comparisons
SHOWN = 10
SAMPLED = 5000
MAX_CLAUSES = 10
MAX_CONDITIONS = 30
_KEYWORDS = {"and", "or", "not", "xor", "is", "in", "never", "always"}


def rule_text(decision: Decision, counts: PatternCounts) -> str:
    if text := logic_text(decision):
        return text
    if any(detector.bins is not None for detector in counts.encoding):
        return _by_detector(decision, counts)
    caption, header, rows = ranked_rows(decision, counts)
    return f"{threshold_text(decision)}\n{caption}\n{table(header, rows)}"


def _by_detector(decision: Decision, counts: PatternCounts) -> str:
    """With scores, hardly a pattern repeats. Typical values say more than a list of patterns."""
    counts = counts.sampled(SAMPLED)
    chance = decision.probability_of(decision.ranking.score_entries(counts))
    mass = counts.mass.sum(axis=0)
    sides = counts.level_totals(np.array([mass * chance, mass * (1 - chance)]))
    telling = np.argsort([-separation(both) for both in sides], kind="stable")[:SHOWN]
    shown = [(counts.encoding.detectors[index], sides[index]) for index in telling]
    rows = [[d.name, _typical(d, both[0]), _typical(d, both[1])] for d, both in shown]
    return (
        f"{threshold_text(decision)}\nTypical values in the fitting rows, most telling first:\n"
        + table(["detector", "with an alarm", "without"], rows)
    )


def _typical(detector: Detector, cases: Array) -> str:
    return detector.describe(typical_level(detector, cases)) if cases.any() else "-"


def logic_text(decision: Decision) -> str | None:
    """The rule over every possible pattern, seen or not."""
    if not decision.steps:
        return "NEVER"
    encoding = decision.ranking.encoding
    work = encoding.space * sum(term.cost for term in decision.ranking.scorer.terms)
    if encoding.space > MAX_PATTERNS or (work > MAX_WORK and encoding.space > 4096):
        return None
    live = [detector for detector in encoding if detector.size > 1]
    chance = decision.probability(encoding.every_pattern()).reshape([d.size for d in live])
    lines = []
    for value in [1.0, *np.unique(chance[(chance > 0) & (chance < 1)])[::-1]]:
        if (phrase := logic(chance == value, live)) is None:
            return None
        if value < 1:
            lines.append(f"with probability {value:.6g} when {phrase.text}")
        elif (chance == 1).any() or not chance.any():
            lines.append(phrase.text)
    return "; ".join(lines)


def ranked_rows(
    decision: Decision, counts: PatternCounts
) -> tuple[str, list[str], list[list[str]]]:
    """The commonest alarming patterns of the fitting rows, most suspicious first."""
    scale = decision.ranking.scorer.scale
    counts = counts.merged()
    seen = len(counts)
    counts = counts.commonest(4 * SAMPLED)
    which = "" if len(counts) == seen else "the commonest "
    scores = decision.ranking.score_entries(counts)
    chance = decision.probability_of(scores)
    alarming = np.flatnonzero(chance)
    mass = counts.mass[:, alarming].sum(axis=0)
    shown = alarming[np.lexsort((-scores[alarming], -mass))[:SHOWN]]
    shown = shown[np.argsort(-scores[shown], kind="stable")]
    levels = counts.encoding.layout.unpack(counts.keys[shown])
    names, patterns = _pattern_columns(counts, levels)
    rows = [
        [
            log_ratio_text(scores[entry] / scale),
            f"{chance[entry]:.3g}",
            *(f"{value:,.10g}" for value in counts.mass[::-1, entry].round(6)),
            *patterns[place],
        ]
        for place, entry in enumerate(shown)
    ]
    caption = (
        f"Of {which}{counted(len(counts), 'pattern')} in the fitting rows, {len(alarming):,} "
        "alarm. The commonest of those:"
    )
    return caption, ["log ratio", "alarm", "positives", "negatives", *names], rows


def _pattern_columns(counts: PatternCounts, levels: Array) -> tuple[list[str], list[list[str]]]:
    """A column for each detector if they fit on a line, or else only the unusual values."""
    encoding = counts.encoding
    if sum(max(len(name), 6) + 2 for name in encoding.names) <= 90:
        return encoding.names, [list(map(Detector.describe, encoding, row)) for row in levels.T]
    negatives = [both[0] for both in counts.level_totals(counts.mass)]
    usual = np.array(list(map(typical_level, encoding, negatives)))
    return ["unusual values"], [[_departures(encoding, row, usual)] for row in levels.T]


def threshold_text(decision: Decision) -> str:
    start, chance = decision.steps[0]
    scorer = decision.ranking.scorer
    # Patterns sit exactly on a ratio, so rounding must not hide that the rule starts just above it.
    ratios = np.r_[scorer.base, np.zeros(0, int) if scorer.lookup is None else scorer.lookup.scores]
    if chance == 1 and start - 1 in ratios and start not in ratios:
        return f"log likelihood ratio > {log_ratio_text((start - 1) / scorer.scale)}"
    threshold = log_ratio_text(start / scorer.scale)
    if chance == 1:
        return f"log likelihood ratio >= {threshold}"
    return f"log likelihood ratio > {threshold}; with probability {chance:.6g} when equal"


def log_ratio_text(value: float) -> str:
    return f"{math.copysign(math.inf, value) if abs(value) > 999 else value:.4g}"


def typical_level(detector: Detector, negatives: Array) -> int:
    """The commonest level, or a score's median."""
    numbers = negatives[: len(detector.values)]
    if detector.bins is None or numbers.sum() < negatives.sum() / 2:
        return int(negatives.argmax())
    return int(np.searchsorted(np.cumsum(numbers), numbers.sum() / 2))


def _departures(encoding: Encoding, levels: Array, usual: Array) -> str:
    departures = []
    for index in np.flatnonzero(levels != usual):
        detector = encoding.detectors[index]
        level = int(levels[index])
        if detector.is_verdict and level == len(detector.values) - 1:
            departures.append(name_of(detector))
        else:
            departures.append(f"{name_of(detector)}={detector.describe(level)}".replace("=~", "~"))
    return listed(departures, 6) or "(none)"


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
    """Says that the detector is at one of the chosen levels. A bare name means that it said 1."""
    name = name_of(detector)
    numbers = len(detector.values)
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
    if detector.has_missing and chosen[-1]:
        parts.append(f"{name} is missing")
    return join("OR", [Phrase(part) for part in parts])


def _span(detector: Detector, first: int, last: int) -> str:
    """The numeric levels from `first` to `last`, both included."""
    name = name_of(detector)
    top = len(detector.values) - 1
    if detector.bins is None:
        low = number(detector.values[first].item())
        high = number(detector.values[last].item())
        if first == last:
            return name if detector.is_verdict and last == top else f"{name} = {low}"
        above = below = "<="
    elif first == 0 and last == top:
        return f"{name} is a number"
    else:
        low = number(detector.bins[first - 1].item())
        high = number(detector.bins[min(last, top - 1)].item())
        above = "<=" if detector.cut_goes_up else "<"
        below = "<" if detector.cut_goes_up else "<="
    if last == top:
        return f"{name} {above.replace('<', '>')} {low}"
    return f"{name} {below} {high}" if first == 0 else f"{low} {above} {name} {below} {high}"


def logic(truth: Array, detectors: Sequence[Detector]) -> Phrase | None:
    """`truth` has an axis for each detector. None if the logic is too long to read."""
    if truth.all() or not truth.any():
        return Phrase("ALWAYS" if truth.all() else "NEVER", conditions=0)
    matters = [axis for axis in range(truth.ndim) if np.diff(truth, axis=axis).any()]
    truth = truth[tuple(slice(None) if axis in matters else 0 for axis in range(truth.ndim))]
    detectors = [detectors[axis] for axis in matters]
    if len(detectors) == 1:
        found: Phrase | None = condition(detectors[0], truth)
    else:
        found = _factored(truth, detectors) or _symmetric(truth, detectors)
        found = found or _clauses(truth, detectors)
    return found if found and found.conditions <= MAX_CONDITIONS else None


def _slices(truth: Array, axis: int) -> Array:
    """One row for each level of a detector."""
    return np.moveaxis(truth, axis, 0).reshape(truth.shape[axis], -1)


def _factored(truth: Array, detectors: Sequence[Detector]) -> Phrase | None:
    """A condition on one detector, AND or OR the logic of the others."""
    for axis, detector in enumerate(detectors):
        rows = _slices(truth, axis)
        for operator, decided in (("AND", ~np.any(rows, axis=1)), ("OR", np.all(rows, axis=1))):
            open_rows = rows[~decided]
            if decided.any() and (open_rows == open_rows[0]).all():
                others = [other for other in detectors if other is not detector]
                rest = logic(truth.take(int(decided.argmin()), axis), others)
                own = condition(detector, decided if operator == "OR" else ~decided)
                return rest and join(operator, [own, rest])
    return None


def _symmetric(truth: Array, detectors: Sequence[Detector]) -> Phrase | None:
    """XOR, or "at least k of n", over one condition for each detector."""
    sides = [_two_sides(truth, axis, detector) for axis, detector in enumerate(detectors)]
    chosen = [side for side in sides if side is not None]
    if len(chosen) < len(sides):
        return None
    met = reduce(np.add.outer, [side.astype(np.int16) for side in chosen])
    parts = list(map(condition, detectors, chosen))
    if len(np.unique(truth ^ (met % 2 == 1))) == 1:
        odd = join("XOR", parts)
        if truth[met == 1][0]:
            return odd
        return Phrase(f"NOT ({odd.text})", conditions=odd.conditions)
    least = int(met[truth].min())
    if (truth == (met >= least)).all():
        text = f"at least {least} of ({', '.join(part.text for part in parts)})"
        return Phrase(text, conditions=sum(part.conditions for part in parts))
    return None


def _two_sides(truth: Array, axis: int, detector: Detector) -> Array | None:
    """If a detector's levels act in just two ways: the levels that lean towards alarm."""
    rows = _slices(truth, axis)
    other: Array = (rows != rows[0]).any(axis=1)
    if (rows[other] != rows[other][0]).any():
        return None
    lean = int(rows[other][0].sum()) - int(rows[0].sum())
    return other if lean > 0 or (lean == 0 and other[len(detector.values) - 1]) else ~other


def _clauses(truth: Array, detectors: Sequence[Detector]) -> Phrase | None:
    """An OR of ANDs: grow a box around each alarm that is not yet covered."""
    boxes: list[list[Array]] = []
    covered = np.zeros(truth.shape, np.int8)
    while (left := truth & (covered == 0)).any():
        if len(boxes) == 2 * MAX_CLAUSES:
            return None
        boxes.append(_grown(truth, np.unravel_index(left.argmax(), truth.shape)))
        covered[np.ix_(*boxes[-1])] += 1
    clauses = []
    for box in boxes:
        if covered[np.ix_(*box)].min() > 1:
            covered[np.ix_(*box)] -= 1
        else:
            pairs = zip(detectors, box, strict=True)
            clauses.append(join("AND", [condition(d, on) for d, on in pairs if not on.all()]))
    return join("OR", clauses[::-1]) if len(clauses) <= MAX_CLAUSES else None


def _grown(truth: Array, cell: tuple[np.intp, ...]) -> list[Array]:
    box = [np.arange(size) == level for size, level in zip(truth.shape, cell, strict=True)]
    for axis, size in enumerate(truth.shape):
        box[axis] = np.ones(size, bool)
        box[axis] = _slices(truth[np.ix_(*box)], axis).all(axis=1)
    return box
