"""An arithmetic expression over the detectors, held as data and never evaluated as code."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, require
from rocfuse.encoding.encoding import Encoding
from rocfuse.scorers.program import TINY, Constant, Operation, Step, Table
from rocfuse.scorers.scorer import Stairs

Token: TypeAlias = str | int | float
"""An operator's name, a detector's index, or a constant."""
Value = TypeVar("Value")

ARITY = {"add": 2, "sub": 2, "mul": 2, "div": 2, "min": 2, "max": 2, "iflt": 4}
_OPERATIONS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: np.where(np.abs(b) < TINY, 1.0, a / np.where(np.abs(b) < TINY, 1.0, b)),
    "min": np.minimum,
    "max": np.maximum,
    "iflt": lambda a, b, then, otherwise: np.asarray(np.where(a < b, then, otherwise)),
}
_WRITTEN = {
    "add": "({} + {})",
    "sub": "({} - {})",
    "mul": "({} * {})",
    "div": "({} / {})",
    "min": "min({}, {})",
    "max": "max({}, {})",
    "iflt": "({2} if {0} < {1} else {3})",
}


def fold(
    tokens: Sequence[Token],
    leaf: Callable[[float], Value],
    apply: Callable[[str, list[Value]], Value],
) -> Value:
    """Works out an expression in prefix order. `leaf` gets an int for a detector."""
    stack: list[Value] = []
    for token in reversed(tokens):
        if isinstance(token, str):
            stack.append(apply(token, [stack.pop() for _ in range(ARITY[token])]))
        else:
            stack.append(leaf(token))
    (result,) = stack
    return result


def evaluate(tokens: Sequence[Token], column: Callable[[int], Array], rows: int) -> Array:
    def leaf(token: float) -> Array:
        return column(token) if isinstance(token, int) else np.full(rows, token)

    return fold(tokens, leaf, lambda name, values: _OPERATIONS[name](*values))


def written(tokens: Sequence[Token], names: Sequence[str]) -> str:
    def leaf(token: float) -> str:
        return names[token] if isinstance(token, int) else f"{token:g}"

    return fold(tokens, leaf, lambda name, parts: _WRITTEN[name].format(*parts))


@dataclass(frozen=True, eq=False)
class Formula:
    """Each operation is one correctly rounded step, so any engine gets the same doubles."""

    tokens: tuple[Token, ...]
    inputs: dict[int, Array]
    """For each detector that it uses, the number that stands for each level."""
    link: Stairs

    def score(self, levels: Array) -> Array:
        return self.link.at(
            evaluate(self.tokens, lambda d: self.inputs[d].take(levels[d]), levels.shape[1])
        )

    def lowered(self, levels: tuple[Step, ...]) -> Step:
        inputs = {index: Table(levels[index], values) for index, values in self.inputs.items()}

        def leaf(token: float) -> Step:
            return inputs[token] if isinstance(token, int) else Constant(float(token))

        value = fold(self.tokens, leaf, lambda name, operands: Operation(name, tuple(operands)))
        return self.link.lowered(value)

    @property
    def cost(self) -> int:
        return len(self.tokens) + len(self.link.values) + sum(map(len, self.inputs.values()))

    def to_json(self) -> Document:
        return {
            "type": "formula",
            "tokens": list(self.tokens),
            "inputs": {str(detector): values.tolist() for detector, values in self.inputs.items()},
            "link": self.link.to_json(),
        }

    @classmethod
    def from_json(cls, entry: Document, encoding: Encoding) -> Formula:
        inputs = {int(d): np.array(values, float) for d, values in entry["inputs"].items()}
        require(all(v.shape == (encoding.sizes[d],) for d, v in inputs.items()), "inputs")
        valid = fold(
            entry["tokens"],
            lambda token: token in inputs if isinstance(token, int) else math.isfinite(token),
            lambda _, parts: all(parts),
        )
        require(valid, "formula")
        return cls(tuple(entry["tokens"]), inputs, Stairs.from_json(entry["link"]))
