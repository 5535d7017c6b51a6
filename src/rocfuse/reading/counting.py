"""A labelled table becomes counts."""

from __future__ import annotations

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
    if encoding is not None:  # the frozen levels, under this table's spelling of their names
        spelled = {d: table.find([d.name])[0] for d in encoding if table.has(d.name)}
        encoding = Encoding(replace(d, name=name) for d, name in spelled.items())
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


def count_for(table: Table, labelling: Labelling, names: Sequence[str]) -> PatternCounts:
    """Count a second table under the first one's names."""
    labelling = located(table, labelling)
    columns = dict(zip(names, table.find(names, "detector column"), strict=True))
    batches = table.batches([*columns.values(), *labelling.roles().values()])
    return Counter(labelling, columns, None).count(batches)


def located(table: Table, labelling: Labelling) -> Labelling:
    """The labelling in the table's own spelling."""
    found = {role: table.find([n], f"{role} column")[0] for role, n in labelling.roles().items()}
    return replace(labelling, **found)


class Counter:
    """`columns` maps each detector's name to its column. Scores keep the bins of `encoding`."""

    def __init__(
        self, labelling: Labelling, columns: dict[str, str], encoding: Encoding | None
    ) -> None:
        self._labelling, self._columns = labelling, columns
        self._frozen = {detector.name: detector for detector in encoding or ()}
        self._labels = Labels(labelling.label, labelling.positive)
        self._strays = Strays()

    def count(self, batches: Iterator[Batch]) -> PatternCounts:
        counts = accumulate(map(self._tally, batches))
        self._labels.finish()
        self._strays.check(counts)
        return untagged(counts.settled() if len(counts) else counts)

    def _tally(self, batch: Batch) -> PatternCounts:
        batch, positive, repeats, weights = labelled_rows(batch, self._labels, self._labelling)
        observed = each(lambda name: self._observe(batch, name), self._columns, batch.rows)
        return tally(observed + observed_tags(batch, self._labelling, weights), positive, repeats)

    def _observe(self, batch: Batch, name: str) -> tuple[Detector, Array]:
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
    return [observe(TAG + role, column) for role, column in tags.items()]
