"""A decision in words: exact logic where that is readable, or else a ranked table."""

from __future__ import annotations

import math

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.wording import counted, listed, table
from rocfuse.counts.patterns import PatternCounts, separation
from rocfuse.encoding.detector import Detector
from rocfuse.encoding.encoding import Encoding
from rocfuse.rule.decision import Decision
from rocfuse.rule.logic import logic, name_of

MAX_PATTERNS = 2**20
MAX_WORK = 2**27  # patterns times comparisons
SHOWN = 10
SAMPLED = 5000


def rule_text(decision: Decision, counts: PatternCounts) -> str:
    if text := logic_text(decision):
        return text
    if any(detector.bins is not None for detector in counts.encoding):
        return _by_detector(decision, counts)
    return ranked_table(decision, counts)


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
        f"{_threshold_text(decision)}\nTypical values in the fitting rows, most telling first:\n"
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


def ranked_table(decision: Decision, counts: PatternCounts) -> str:
    caption, header, rows = ranked_rows(decision, counts)
    return f"{_threshold_text(decision)}\n{caption}\n{table(header, rows)}"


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
    usual = usual_levels(counts)
    return ["unusual values"], [[_departures(encoding, row, usual)] for row in levels.T]


def _threshold_text(decision: Decision) -> str:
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


def usual_levels(counts: PatternCounts) -> Array:
    """Each detector's typical level among the negatives."""
    totals = counts.level_totals(counts.mass)
    return np.array([typical_level(d, t[0]) for d, t in zip(counts.encoding, totals, strict=True)])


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
