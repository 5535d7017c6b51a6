"""A decision as named expressions, each built on earlier ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from rocfuse.common.arrays import Array, run_starts
from rocfuse.encoding.detector import Detector
from rocfuse.export.dialects import Dialect
from rocfuse.rule.decision import Decision
from rocfuse.rule.program import listed_scores
from rocfuse.scorers.formula import TINY, Formula, fold
from rocfuse.scorers.gaps import StandIn
from rocfuse.scorers.ranking import FLOOR
from rocfuse.scorers.scorer import Additive, Stairs, Term
from rocfuse.scorers.trees import LEAF, Trees

TERMS_IN_A_SUM = 100
ROW = "_row"  # the table's alias
_OPERATIONS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "CASE WHEN {1} < {tiny} AND -{1} < {tiny} THEN 1 ELSE {0} / {1} END",
    "min": "CASE WHEN {0} < {1} THEN {0} ELSE {1} END",
    "max": "CASE WHEN {0} < {1} THEN {1} ELSE {0} END",
    "iflt": "CASE WHEN {0} < {1} THEN {2} ELSE {3} END",
}


class Program:
    """`steps[i]` maps names to expressions that use the table and the names of earlier steps."""

    def __init__(self, decision: Decision, dialect: Dialect, columns: list[str]) -> None:
        ranking, stand_ins = decision.ranking.spelled_out
        self._decision, self._dialect = Decision(ranking, decision.steps), dialect
        self.steps: list[dict[str, str]] = []
        self._step_of: dict[str, int] = {}
        self._handicaps: dict[str, int] = {}  # by the name of a level that is -1 when missing
        self._levels = list(map(self._level, ranking.encoding, columns, stand_ins))
        self.result = self._result()

    def _let(self, kind: str, expression: str, uses: Iterable[str] = ()) -> str:
        """Names an expression, in the first step after all that it uses."""
        name = f"_{kind}{len(self._step_of)}"
        step = self._step_of[name] = max((self._step_of[used] + 1 for used in uses), default=0)
        if step == len(self.steps):
            self.steps.append({})
        self.steps[step][name] = expression
        return name

    def _level(self, detector: Detector, name: str, stand_in: StandIn) -> str:
        dialect = self._dialect
        column = f"{ROW}.{dialect.identifier(name)}"
        text = self._let("t", dialect.folded(column, list(detector.words)))
        huge = (
            detector.cuts.dtype.kind != "f"
            and np.abs(detector.cuts.astype(float)).max(initial=0) >= 2**53
        )
        value = self._let(
            "x", column if huge else dialect.as_number.format(c=column, t=text), [text]
        )
        by_level: dict[int, list[str]] = {}
        for word, level in detector.word_levels.items():
            by_level.setdefault(level, []).append(word)
        cases = [(dialect.is_one_of(text, words), level) for level, words in by_level.items()]
        cases += self._number_cases(detector, value)
        if detector.has_missing or not stand_in.handicap:
            missing = detector.missing_level if detector.has_missing else stand_in.level
            return self._let("l", _case(cases, missing), [text, value])
        found = self._let("l", _case(cases, -1), [text, value])
        self._handicaps[found] = stand_in.handicap
        return self._let("l", _case([(f"{found} < 0", stand_in.level)], found), [found])

    def _number_cases(self, detector: Detector, value: str) -> list[tuple[str, int]]:
        """The last test is there so that NULL and NaN pass none."""
        number = self._dialect.number
        if not len(detector.values):
            return [
                (f"{value} = {number(v)}", level) for v, level in detector.number_levels.items()
            ]
        below = "<" if detector.cut_goes_up else "<="
        cases = [
            (f"{value} {below} {number(cut)}", n) for n, cut in enumerate(detector.cuts.tolist())
        ]
        return [*cases, (f"{value} = {value}", len(cases))]

    def _result(self) -> str:
        scorer = self._decision.ranking.scorer
        parts = [self._term(term) for term in scorer.terms]
        score = self._with_listed(self._sum([str(scorer.base), *parts], parts))
        if self._handicaps:
            lost = [
                f"CASE WHEN {level} < 0 THEN {h} ELSE 0 END" for level, h in self._handicaps.items()
            ]
            score = f"{score} - {self._sum(lost, list(self._handicaps))}"
        cases = [
            (f"{score} >= {start}" if start > FLOOR else "1 = 1", self._chance(chance))
            for start, chance in reversed(self._decision.steps)
        ]
        return self._let("a", _case(cases, self._chance(0)), list(self._step_of))

    def _chance(self, chance: float) -> str:
        if not self._decision.randomized:
            return str(int(chance))
        return f"CAST({self._dialect.number(float(chance))} AS {self._dialect.double})"

    def _with_listed(self, unlisted: str) -> str:
        """The score, or for a listed pattern, one that gives the same verdicts as its own."""
        levels, scores = listed_scores(self._decision, list(self._handicaps.values()))
        if not len(scores):
            return unlisted
        words, cases = self._key_words(levels), []
        for score in np.unique(scores):
            keys = [(name, values[scores == score].tolist()) for name, values in words]
            if len(keys) == 1:
                tests = [f"{keys[0][0]} IN ({', '.join(map(str, keys[0][1]))})"]
            else:
                equal = ([f"{name} = {value}" for value in values] for name, values in keys)
                tests = list(map(" AND ".join, zip(*equal, strict=True)))
            cases += [(test, score) for test in tests]
        return self._let("s", _case(cases, unlisted), [unlisted, *(name for name, _ in words)])

    def _key_words(self, levels: Array) -> list[tuple[str, Array]]:
        """Patterns as mixed-radix numbers, split where they would overflow."""
        groups: list[list[int]] = [[]]
        sizes = self._decision.ranking.encoding.sizes
        for index, size in enumerate(sizes):
            if math.prod(sizes[other] for other in groups[-1]) * size >= 2**62:
                groups.append([])
            groups[-1].append(index)
        words = []
        for group in groups:
            units = np.cumprod([1, *(sizes[index] for index in group[:-1])])
            names = [self._levels[index] for index in group]
            products = [
                f"CAST({n} AS {self._dialect.bigint}) * {u}"
                for n, u in zip(names, units, strict=True)
            ]
            words.append((self._sum(products, names), units @ levels[group].astype(np.int64)))
        return words

    def _sum(self, parts: Sequence[str], uses: Sequence[str]) -> str:
        """In 64 bits, and in pieces that no parser finds too deep."""
        zero = f"CAST(0 AS {self._dialect.bigint})"
        if len(parts) <= TERMS_IN_A_SUM:
            return self._let("s", " + ".join([zero, *parts]), uses)
        pieces = [
            self._sum(parts[n : n + TERMS_IN_A_SUM], uses)
            for n in range(0, len(parts), TERMS_IN_A_SUM)
        ]
        return self._sum(pieces, pieces)

    def _term(self, term: Term) -> str:
        if isinstance(term, Additive):
            return self._sum(list(map(_table, self._levels, term.tables)), self._levels)
        if isinstance(term, Formula):
            return self._stairs(self._formula(term), term.link)
        assert isinstance(term, Trees)
        views = [self._view(self._levels[view.detector], view.ranks) for view in term.views]
        total = self._sum(_trees(term, views), views)
        return total if term.link is None else self._stairs(total, term.link)

    def _formula(self, formula: Formula) -> str:
        """Each operation gets a name, since most of them mention an operand twice."""

        def double(value: float) -> str:
            return f"CAST({self._dialect.number(float(value))} AS {self._dialect.double})"

        inputs = {
            d: self._let("f", _table(self._levels[d], values, double), [self._levels[d]])
            for d, values in formula.inputs.items()
        }
        return fold(
            formula.tokens,
            lambda token: (
                inputs[token] if isinstance(token, int) else self._let("f", double(token))
            ),
            lambda name, parts: self._let(
                "f", _OPERATIONS[name].format(*parts, tiny=double(TINY)), parts
            ),
        )

    def _view(self, level: str, ranks: Array) -> str:
        shifts = ranks - np.arange(len(ranks))
        if not shifts.any():
            return level
        shortest = min(_table(level, ranks), f"{level} + {_table(level, shifts)}", key=len)
        return self._let("v", shortest, [level])

    def _stairs(self, value: str, stairs: Stairs) -> str:
        pairs = zip(stairs.starts.tolist(), stairs.values.tolist(), strict=False)
        cases = [(f"{value} < {self._dialect.number(start)}", height) for start, height in pairs]
        return self._let("s", _case(cases, stairs.values[-1]), [value])


def _case(cases: Sequence[tuple[str, object]], otherwise: object) -> str:
    whens = "".join(f" WHEN {test} THEN {then}" for test, then in cases)
    return f"CASE{whens} ELSE {otherwise} END" if cases else str(otherwise)


def _table(level: str, values: Array, literal: Callable[[float], str] = str) -> str:
    cases = [(f"{level} < {stop}", literal(values[stop - 1])) for stop in run_starts(values)[1:]]
    return _case(cases, literal(values[-1]))


def _trees(trees: Trees, views: list[str]) -> list[str]:
    """A split's deeper side continues the same CASE, so nesting grows only with log(leaves)."""
    view, number, right = trees.view.tolist(), trees.number.tolist(), trees.right.tolist()
    depth = [0] * len(view)
    for node in reversed(range(len(view))):
        if view[node] != LEAF:
            shallow, deep = sorted((depth[node + 1], depth[right[node]]))
            depth[node] = max(deep, shallow + 1)

    def written(node: int) -> str:
        cases = []
        while view[node] != LEAF:
            name, left, other = views[view[node]], node + 1, right[node]
            if depth[left] <= depth[other]:
                cases.append((f"{name}<{number[node] + 1}", written(left)))
                node = other
            else:
                cases.append((f"{name}>{number[node]}", written(other)))
                node = left
        return _case(cases, number[node])

    return list(map(written, trees.roots.tolist()))
