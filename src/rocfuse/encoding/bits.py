"""Verdicts held eight to a byte, and their way into keys without ever being unpacked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rocfuse.common.arrays import Array

BLOCK = 1 << 18  # rows; threads would queue for the interpreter between shorter steps


@dataclass(frozen=True, eq=False)
class Bits:
    """One detector's levels, from the lowest bit of each byte up."""

    octets: Array
    offset: int
    rows: int
    owner: object = None
    """Whatever keeps the bytes alive."""

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, rows: slice) -> Array:
        first, skipped = divmod(self.offset + rows.start, 8)
        count = skipped + rows.stop - rows.start
        part = self.octets[first : first + (count + 7) // 8]
        return np.unpackbits(part, count=count, bitorder="little")[skipped:]

    def packed(self, rows: slice) -> Array:
        first, skipped = divmod(self.offset + rows.start, 8)
        if skipped:
            return np.packbits(self[rows], bitorder="little")
        return self.octets[first : first + (rows.stop - rows.start + 7) // 8]


def transposed(columns: Sequence[Bits], rows: slice, word: np.dtype[np.generic]) -> Array:
    """A word for each row, whose bit n is from column n.

    A square of bits is transposed by swapping its corners, then those of its quarters, and so on.
    """
    width, length = 8 * word.itemsize, rows.stop - rows.start
    squares = np.zeros((width, -(-length // width)), word)
    for line, column in zip(squares.view(np.uint8), columns, strict=False):
        line[: -(-length // 8)] = column.packed(rows)
    spare, half = np.empty(squares.size // 2, word), width // 2
    while half:
        upper, lower = squares.reshape(-1, 2, half * squares.shape[1]).swapaxes(0, 1)
        swap = np.right_shift(upper, half, out=spare.reshape(upper.shape))
        swap ^= lower
        swap &= sum(1 << bit for bit in range(width) if not bit & half)
        lower ^= swap
        swap <<= half
        upper ^= swap
        half //= 2
    return squares.T.ravel()[:length]
