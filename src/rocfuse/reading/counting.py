"""A labelled table becomes counts."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rocfuse.common.arrays import Array
from rocfuse.common.parallel import each
from rocfuse.counts.labelling import Labelling
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.tally import TAG, accumulate, tally, untagged
from rocfuse.encoding.column import Column
from rocfuse.encoding.detector import Detector
from rocfuse.encoding.encoding import Encoding
from rocfuse.encoding.levels import observe, observe_binned
from rocfuse.encoding.unseen import Unseen, report
from rocfuse.reading import choosing
from rocfuse.reading.cells import read_identifiers, read_times, read_values
from rocfuse.reading.labels import Labels, labelled_rows
from rocfuse.reading.strays import Strays
from rocfuse.reading.table import Batch, Table


@dataclass(frozen=True)
class Counted:
    counts: PatternCounts
    names: list[str]
    """The detectors, in the order of the table or of the request."""
    labelling: Labelling


def count_detectors(
    table: Table,
    labelling: Labelling,
    detectors: object = None,
    exclude: object = None,
    encoding: Encoding | None = None,
) -> Counted:
    """Count the given detectors, or every column that can be one."""
    labelling = located(table, labelling)
    roles = list(labelling.roles().values())
    if detectors is None and encoding is not None:
        detectors = encoding.names
    names = choosing.candidates(table, detectors, exclude, [*roles, *table.reserved])
    batches = table.batches([*names, *roles])
    first = next(batches)
    if detectors is None:
        reasons = choosing.unusable(first, names)
        choosing.report_left_out(reasons)
        names = [name for name in names if name not in reasons]
    choosing.check_some(names)
    counter = Counter(labelling, dict(zip(names, names, strict=True)), encoding)
    return Counted(counter.count(itertools.chain([first], batches)), names, labelling)


def count_for(
    table: Table, labelling: Labelling, names: Sequence[str], encoding: Encoding | None = None
) -> PatternCounts:
    """Count new rows under the names that a fitted ranking knows."""
    labelling = located(table, labelling)
    columns = dict(zip(names, table.find(names, "detector column"), strict=True))
    counter = Counter(labelling, columns, encoding, scoring=encoding is not None)
    return counter.count(table.batches([*columns.values(), *labelling.roles().values()]))


def located(table: Table, labelling: Labelling) -> Labelling:
    """The labelling in the table's own spelling."""
    found = {role: table.find([n], f"{role} column")[0] for role, n in labelling.roles().items()}
    return replace(labelling, **found)


class Counter:
    """`columns` maps each detector's name to its column. Scores keep the bins of `encoding`.

    Rows for `scoring` get a warning for unseen values, where rows for fitting get an error for
    stray words.
    """

    def __init__(
        self,
        labelling: Labelling,
        columns: dict[str, str],
        encoding: Encoding | None,
        scoring: bool = False,
    ) -> None:
        self._labelling, self._columns, self._scoring = labelling, columns, scoring
        self._frozen = {detector.name: detector for detector in encoding or ()}
        self._labels = Labels(labelling.label, labelling.positive)
        self._strays = Strays()
        self._unseen: Unseen = {name: collections.Counter() for name in columns}

    def count(self, batches: Iterator[Batch]) -> PatternCounts:
        counts = accumulate(map(self._tally, batches))
        self._labels.finish()
        if self._scoring:
            report(self._unseen, strict=False)
        else:
            self._strays.check(counts)
        return untagged(counts.settled() if len(counts) else counts)

    def _tally(self, batch: Batch) -> PatternCounts:
        batch, positive, repeats, weights = labelled_rows(batch, self._labels, self._labelling)
        observed = each(lambda name: self._observe(batch, name), self._columns, batch.rows)
        observed += [
            observe(TAG + role, column) for role, column in self._tags(batch, weights).items()
        ]
        return tally(observed, positive, repeats)

    def _tags(self, batch: Batch, weights: Array | None) -> dict[str, Column]:
        tags, labelling = {}, self._labelling
        if weights is not None:
            tags["weight"] = Column(weights)
        if labelling.group:
            tags["group"] = read_identifiers(batch, labelling.group)
        if labelling.time:
            tags["time"] = read_times(batch, labelling.time)
        return tags

    def _observe(self, batch: Batch, name: str) -> tuple[Detector, Array]:
        column = read_values(batch, self._columns[name])
        if self._scoring:
            self._unseen[name].update(self._frozen[name].strangers(column))
        else:
            self._strays.note(batch, name, self._columns[name], column)
        if name in self._frozen:
            return observe_binned(self._frozen[name], column)
        return observe(name, column)
