"""The evolution itself, by DEAP. Expressions leave it as plain tokens."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from rocfuse.common.errors import missing_extra
from rocfuse.common.progress import tracked
from rocfuse.scorers.formula import ARITY, Token

try:
    from deap import gp, tools
except ImportError as error:
    raise missing_extra("Genetic programming", "deap") from error

Tokens = tuple[Token, ...]

MAX_HEIGHT, MAX_TOKENS = 5, 60
CONSTANTS = [round(0.05 * step, 2) for step in range(21)] + [2.0, 5.0, -1.0]
_one_at_a_time = threading.Lock()


class _Member:
    def __init__(self, tree: Any, fitness: Callable[[Tokens], float]) -> None:
        self.tree, self.tokens = tree, _tokens(tree)
        self.fitness = fitness(self.tokens)


def _tokens(tree: Any) -> Tokens:
    return tuple(
        node.name
        if node.arity
        else int(node.name[3:])
        if node.name.startswith("ARG")
        else node.value
        for node in tree
    )


def champions(
    detectors: int, fitness: Callable[[Tokens], float], seed: int, population: int, generations: int
) -> list[Tokens]:
    """The best few expressions of each generation."""
    parts, fitness = _parts(detectors), cache(fitness)
    with _seeded_random(seed):
        starts = [
            gp.PrimitiveTree.from_string(text.format(n), parts)
            for n in range(detectors)
            for text in ("ARG{}", "sub(0.0, ARG{})")
        ]
        starts += [gp.PrimitiveTree(gp.genHalfAndHalf(parts, 1, 3)) for _ in range(population)]
        members = [_Member(tree, fitness) for tree in starts if len(tree) <= MAX_TOKENS]
        found: list[Tokens] = []
        for _ in tracked(range(generations), "Evolving", generations):
            elite = tools.selBest(members, 3)
            found += [member.tokens for member in elite]
            parents = tools.selTournament(members, 2 * population, 5)
            children = map(_child, parents[::2], parents[1::2], [parts] * population)
            members = elite + [_Member(tree, fitness) for tree in children]
    return list(dict.fromkeys([*found, tools.selBest(members, 1)[0].tokens]))


def _parts(detectors: int) -> Any:
    parts = gp.PrimitiveSet("combination", detectors)
    for name, arity in ARITY.items():
        parts.addPrimitive(_never_called, arity, name)
    for constant in CONSTANTS:
        parts.addTerminal(constant)
    parts.terminals[object] += parts.terminals[object][:detectors] * (
        2 * len(CONSTANTS) // detectors
    )
    return parts


def _never_called(*_: object) -> None:
    """DEAP wants a function for each operator, but `formula.evaluate` does the arithmetic."""


def _child(mother: _Member, father: _Member, parts: Any) -> Any:
    tree, roll = gp.PrimitiveTree(mother.tree), random.random()
    if roll < 0.4 and len(tree) > 1:
        tree = gp.cxOnePoint(tree, gp.PrimitiveTree(father.tree))[0]
    elif roll < 0.6:
        tree = gp.mutUniform(tree, lambda pset, type_: gp.genGrow(pset, 0, 2, type_), parts)[0]
    elif roll < 0.8:
        tree = gp.mutInsert(tree, parts)[0]
    elif roll < 0.95:
        tree = gp.mutNodeReplacement(tree, parts)[0]
    else:
        tree = gp.mutShrink(tree)[0]
    return tree if tree.height <= MAX_HEIGHT and len(tree) <= MAX_TOKENS else mother.tree


@contextmanager
def _seeded_random(seed: int) -> Iterator[None]:
    """DEAP draws from the global generator, which the user gets back as it was."""
    with _one_at_a_time:
        state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(state)
