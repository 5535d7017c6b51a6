"""A stray word among numbers is an error; it never turns a column into categories."""

from __future__ import annotations

import numpy as np

from rocfuse.common.errors import RocfuseError, option, read_option
from rocfuse.counts.patterns import PatternCounts
from rocfuse.encoding.column import VERDICT_WORDS, Column
from rocfuse.encoding.detector import FEW_LEVELS
from rocfuse.reading.cells import cell_text
from rocfuse.reading.table import Batch


class Strays:
    """Notes where words first appear, and judges once the whole column is counted."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[bool, str, str]] = {}

    def note(self, batch: Batch, name: str, source: str, column: Column) -> None:
        if column.word_index is None or column.categorical:
            return
        odd = np.array([*(word not in VERDICT_WORDS for word in column.words), False])
        if name not in self._first or odd.any() > self._first[name][0]:
            row = int((odd[column.word_index] if odd.any() else column.word_index >= 0).argmax())
            word = column.spellings[column.words[column.word_index[row]]]
            self._first[name] = bool(odd.any()), cell_text(batch, source, row), word

    def check(self, counts: PatternCounts) -> None:
        for index, detector in enumerate(counts.encoding):
            if detector.name not in self._first or not detector.words or not len(detector.values):
                continue
            odd, cell, word = self._first[detector.name]
            cases = np.bincount(counts.levels[index], counts.cases.sum(axis=0), detector.size)
            numbers, words = np.split(cases[: detector.missing_level], [len(detector.values)])
            spelled_verdicts = not odd and np.isin(detector.values, (0, 1)).all()
            if not spelled_verdicts and (numbers.sum() >= words.sum() or len(numbers) > FEW_LEVELS):
                raise stray_word(cell, detector.name, word)


def stray_word(cell: str, name: str, word: str) -> RocfuseError:
    return RocfuseError(
        f"{cell}, but the column holds numbers. Correct the cell; or pass "
        f"{read_option('missing', word)} if it means no answer, "
        f"{read_option('categories', name)} if the "
        f"values are categories, or {option('exclude', name)} to leave the column out."
    )
