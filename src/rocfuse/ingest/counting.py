"""A labelled table becomes counts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.parallel import each
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import Labelling
from rocfuse.counts.tally import TAG, accumulate, tally, untagged
from rocfuse.encoding.binning import observe, observe_binned
from rocfuse.encoding.column import Column
from rocfuse.encoding.detector import Detector
from rocfuse.encoding.encoding import Encoding
from rocfuse.encoding.keys import Levels
from rocfuse.ingest import choosing
from rocfuse.ingest.labels import Labels, labelled_rows
from rocfuse.ingest.strays import Strays
from rocfuse.reading.cells import read_identifiers, read_times, read_values, read_verdicts
from rocfuse.reading.table import Batch, Table, TooManyPatternsError

MOST_CELLS = 30_000_000  # patterns times detectors
MOST_WITH_SCORES = 150_000
MOST_COLLECTED = 5_000_000


@dataclass(frozen=True)
class Counted:
    counts: PatternCounts
    names: list[str]
    """The detectors, in the order of the table or of the request."""
    labelling: Labelling


@dataclass(frozen=True)
class Choice:
    """A table's detectors and labelling, in its own spelling."""

    table: Table
    names: list[str]
    labelling: Labelling
    has_scores: bool


def choose(table: Table, labelling: Labelling, detectors: object, exclude: object) -> Choice:
    """The given detectors, or every column that can be one."""
    labelling = located(table, labelling)
    roles = [*labelling.roles().values(), *table.reserved]
    if detectors is not None and labelling.baseline:  # the current rule may be one of the detectors
        roles.remove(labelling.baseline)
    names = choosing.candidates(table, detectors, exclude, roles)
    choosing.check_some(names)
    if detectors is not None and not table.streams:
        return Choice(table, names, labelling, has_scores=False)
    head = table.head(names)
    if detectors is None:
        reasons = choosing.unusable(head, names)
        choosing.report_left_out(reasons)
        names = [name for name in names if name not in reasons]
        choosing.check_some(names)
    return Choice(table, names, labelling, table.streams and choosing.has_scores(head, names))


def count_chosen(
    chosen: Choice, encoding: Encoding | None = None, *, bounded: bool = False
) -> Counted:
    """With `bounded`, a large table with too many patterns raises `TooManyPatternsError`."""
    table, names, labelling = chosen.table, chosen.names, chosen.labelling
    most = MOST_COLLECTED
    if bounded := bounded and table.streams and labelling.roles().keys() == {"label"}:
        most = (
            MOST_WITH_SCORES
            if chosen.has_scores
            else max(MOST_WITH_SCORES, MOST_CELLS // max(len(names), 10))
        )
    if encoding is not None:  # the frozen levels, under this table's spelling of their names
        encoding = Encoding(
            replace(d, name=table.find([d.name])[0]) for d in encoding if table.has(d.name)
        )
    counter = Counter(labelling, dict(zip(names, names, strict=True)), encoding)
    batches = table.counted([*names, *labelling.roles().values()], most)
    return Counted(counter.count(batches, most if bounded else None), names, labelling)


def count_for(table: Table, labelling: Labelling, names: Sequence[str]) -> PatternCounts:
    """Count a second table under the first one's names."""
    labelling = located(table, labelling)
    columns = dict(zip(names, table.find(names, "detector column"), strict=True))
    batches = table.counted([*columns.values(), *labelling.roles().values()], MOST_COLLECTED)
    return Counter(labelling, columns).count(batches)


def class_totals(table: Table, labelling: Labelling) -> tuple[int, int]:
    labelling = located(table, labelling)
    labels, totals = Labels(labelling.label, labelling.positive), np.zeros(2, np.int64)
    for batch in table.counted([labelling.label], 1000):
        _, positive, cases, _ = labelled_rows(batch, labels, labelling)
        totals += np.bincount(positive, cases, 2).astype(np.int64)
    labels.finish()
    return int(totals[0]), int(totals[1])


def located(table: Table, labelling: Labelling) -> Labelling:
    """The labelling in the table's own spelling."""
    found = {role: table.find([n], f"{role} column")[0] for role, n in labelling.roles().items()}
    return replace(labelling, **found)


class Counter:
    """`columns` maps each detector's name to its column. Scores keep the bins of `encoding`."""

    def __init__(
        self, labelling: Labelling, columns: dict[str, str], encoding: Encoding | None = None
    ) -> None:
        self._labelling, self._columns = labelling, columns
        self._frozen = {detector.name: detector for detector in encoding or ()}
        self._labels = Labels(labelling.label, labelling.positive)
        self._strays = Strays()

    def count(self, batches: Iterator[Batch], most: int | None = None) -> PatternCounts:
        def within_bounds(part: PatternCounts) -> PatternCounts:
            if most is not None and len(part) > most:
                raise TooManyPatternsError(most)
            return part

        counts = accumulate(map(self._tally, batches), within_bounds)
        self._labels.finish()
        self._strays.check(counts)
        return untagged(counts.settled() if len(counts) else counts)

    def _tally(self, batch: Batch) -> PatternCounts:
        batch, positive, repeats, weights = labelled_rows(batch, self._labels, self._labelling)
        observed = each(lambda name: self._observe(batch, name), self._columns, batch.rows)
        return tally(
            [*observed, *observed_tags(batch, self._labelling, weights)], positive, repeats
        )

    def _observe(self, batch: Batch, name: str) -> tuple[Detector, Levels]:
        if name not in self._frozen and (bits := batch.bits(self._columns[name])) is not None:
            return Detector(name, np.array([0.0, 1.0])), bits
        column = read_values(batch, self._columns[name])
        self._strays.note(batch, name, self._columns[name], column)
        if name in self._frozen:
            return observe_binned(self._frozen[name], column)
        return observe(name, column)


def observed_tags(
    batch: Batch, labelling: Labelling, weights: Array | None
) -> list[tuple[Detector, Array]]:
    tags = {} if weights is None else {"weight": Column(weights)}
    if labelling.group:
        tags["group"] = read_identifiers(batch, labelling.group)
    if labelling.time:
        tags["time"] = read_times(batch, labelling.time)
    if labelling.baseline:
        tags["baseline"] = read_verdicts(batch, labelling.baseline)
    return [observe(TAG + role, column) for role, column in tags.items()]
