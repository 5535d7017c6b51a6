"""Patterns packed into machine words, so that counting them is sorting integers.

Detectors fill bytes in order, from the lowest bit up, each taking as many bits as its highest
level needs. One that does not fit in the rest of a byte starts the next. Saved files hold keys,
so this layout is part of their format.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.jobs import blocks, each

BLOCK = 1 << 17  # rows whose keys stay in the processor's cache
BITS_BLOCK = 1 << 18  # rows; threads would queue for the interpreter between shorter steps
DENSE = 1 << 22  # below this, a key can index a table


class Levels(Protocol):
    """One detector's levels: an array, or anything that gives a slice of them as one."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


@dataclass(frozen=True, eq=False)
class Bits:
    """One detector's verdicts, eight to a byte, from the lowest bit up."""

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


class Layout:
    """Where each detector's level lies in a key."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.widths = [max(size - 1, 0).bit_length() for size in sizes]
        self.starts: list[int] = []
        self.bits = 0
        for width in self.widths:
            if self.bits % 8 + width > 8:
                self.bits += -self.bits % 8
            self.starts.append(self.bits)
            self.bits += width
        self.bytes = max(1, math.ceil(self.bits / 8))
        self.word = np.dtype("<u4" if self.bytes <= 4 else "<u8")
        self.words = math.ceil(self.bytes / self.word.itemsize)
        self.level_type = np.min_scalar_type(max(sizes, default=0))

    def pack(self, levels: Sequence[Levels] | Array) -> Array:
        """Keys, shaped (rows, words), from one array of levels per detector."""
        rows = len(levels[0])
        packed = [column for column in levels if isinstance(column, Bits)]
        if len(packed) == len(levels) and set(self.widths) == {1}:
            return self._from_bits(packed, rows)
        keys = np.zeros((rows, self.words), self.word)
        octets = keys.view(np.uint8)

        def fill(block: slice) -> None:
            planes = np.zeros((self.bytes, block.stop - block.start), np.uint8)
            for column, start, width in zip(levels, self.starts, self.widths, strict=True):
                for offset in range(0, width, 8):
                    part = column[block] >> offset if offset else column[block]
                    unit = np.uint8(1 << start % 8)
                    planes[(start + offset) // 8] |= part.astype(np.uint8, copy=False) * unit
            for place, plane in enumerate(planes):
                octets[block, place] = plane

        each(fill, blocks(rows, BLOCK), rows)
        return keys

    def _from_bits(self, columns: list[Bits], rows: int) -> Array:
        """Verdicts go into keys without ever being unpacked."""
        keys = np.empty((rows, self.words), self.word)
        width = 8 * self.word.itemsize

        def fill(block: slice) -> None:
            for word, own in enumerate(blocks(len(columns), width)):
                keys[block, word] = _transposed(columns[own], block, self.word)

        each(fill, blocks(rows, BITS_BLOCK), rows)
        return keys

    def unpack(self, keys: Array) -> Array:
        """Levels, shaped (detectors, rows)."""
        planes = np.ascontiguousarray(np.ascontiguousarray(keys).view(np.uint8).T)
        levels = np.zeros((len(self.widths), len(keys)), self.level_type)
        for row, start, width in zip(levels, self.starts, self.widths, strict=True):
            for offset in range(0, width, 8):
                mask = (1 << min(8, width - offset)) - 1
                part = (planes[(start + offset) // 8] >> start % 8) & mask
                row |= part.astype(self.level_type, copy=False) << offset
        return levels

    def to_text(self, keys: Array) -> str:
        """Each key's bytes in hexadecimal, end to end."""
        return np.ascontiguousarray(keys).view(np.uint8)[:, : self.bytes].tobytes().hex()

    def from_text(self, text: str) -> Array:
        octets = np.frombuffer(bytes.fromhex(text), np.uint8).reshape(-1, self.bytes)
        keys = np.zeros((len(octets), self.words), self.word)
        keys.view(np.uint8)[:, : self.bytes] = octets
        return keys


def _transposed(columns: Sequence[Bits], rows: slice, word: np.dtype[np.generic]) -> Array:
    """A word for each row, whose bit n is from column n.

    A square of bits is transposed by swapping its corners, then those of its quarters, and so on.
    """
    width = 8 * word.itemsize
    length = rows.stop - rows.start
    squares = np.zeros((width, math.ceil(length / width)), word)
    for line, column in zip(squares.view(np.uint8), columns, strict=False):
        line[: math.ceil(length / 8)] = column.packed(rows)
    spare = np.empty(squares.size // 2, word)
    half = width // 2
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


def distinct(keys: Array) -> tuple[Array, Array]:
    """The distinct keys in canonical order, and each key's place among them."""
    first = keys[:, 0]
    if keys.shape[1] == 1 and len(keys) and (top := int(first.max())) < min(DENSE, 8 * len(keys)):
        present = np.zeros(top + 1, bool)
        present[first] = True
        index = np.cumsum(present, dtype=np.int32) - 1
        return np.flatnonzero(present).astype(keys.dtype)[:, None], index.take(first)
    values, place = np.unique(first, return_inverse=True)
    for word in keys.T[1:]:
        if len(values) == len(keys):
            break
        seen, rank = np.unique(word, return_inverse=True)
        values, place = np.unique(place * len(seen) + rank, return_inverse=True)
    unique = np.empty((len(values), keys.shape[1]), keys.dtype)
    unique[place] = keys
    return unique, place


def find(table: Array, keys: Array) -> Array:
    """Each key's row in a table of distinct keys in canonical order, or -1."""
    if not len(table):
        return np.full(len(keys), -1)
    known = _comparable(table)
    asked = _comparable(keys)
    place = np.minimum(np.searchsorted(known, asked), len(known) - 1)
    return np.where(known[place] == asked, place, -1)


def _comparable(keys: Array) -> Array:
    if keys.shape[1] == 1:
        return keys[:, 0]
    return np.ascontiguousarray(keys, ">u8").view(f"S{8 * keys.shape[1]}")[:, 0]
