"""The rule that users ship."""

from __future__ import annotations

import html
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rocfuse.api.counts import unwrapped
from rocfuse.certificate.aims import aim_from
from rocfuse.certificate.certificate import Certificate
from rocfuse.common.arrays import Array
from rocfuse.common.documents import Document, PathLike, save_document
from rocfuse.common.errors import RocfuseError
from rocfuse.encoding.encoding import Encoding
from rocfuse.ingest.new_rows import LevelReader
from rocfuse.monitoring.certifying import certified_on, recalibrated, retargeted
from rocfuse.monitoring.checking import Check, check
from rocfuse.monitoring.new_evidence import NewRows
from rocfuse.monitoring.sampling import Sample, sample
from rocfuse.reading.cells import as_text
from rocfuse.reading.sources import rows_for
from rocfuse.rule.explanation import Explanation, explain
from rocfuse.rule.record import Record
from rocfuse.serving.predicting import Predictor
from rocfuse.serving.rounds import next_calls
from rocfuse.serving.running import Caught, Outcome, Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Rule:
    """Turns detector outputs into alarms. Immutable plain data; `print` it to read it.

    >>> import rocfuse
    >>> rule = rocfuse.from_rates(tpr=[0.9, 0.8], fpr=[0.1, 0.1]).rule(max_fpr=0.05)
    >>> rule.predict({"Y1": [1, 1, 0], "Y2": [1, 0, 1]}).tolist()
    [1, 0, 0]
    """

    __slots__ = ("_record",)

    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def text(self) -> str:
        """The exact logic; where that is too long to read, a ranked table of patterns."""
        return self._record.text

    @property
    def fpr(self) -> float:
        """The false-alarm rate on the rows that set the threshold; see `measured_on`."""
        return self._record.fpr

    @property
    def tpr(self) -> float:
        """The detection rate on the same rows."""
        return self._record.tpr

    @property
    def measured_on(self) -> str:
        """The rows behind the rates.

        One of "held-out", "cross-validated", "fitting", "new", "recalibration" and "known".
        """
        return self._record.measured_on

    @property
    def certificate(self) -> Certificate | None:
        """The bounds on new cases; None for a rule without a guarantee."""
        return self._record.certificate

    @property
    def randomized(self) -> bool:
        """Whether some cases alarm by chance."""
        return self._record.decision.randomized

    @property
    def mean_price(self) -> float | None:
        """What a cascade's calls cost for a case, on average; None for any other rule."""
        return self._record.pricing.mean_price if self._record.pricing else None

    @property
    def detectors(self) -> list[str]:
        """The columns that the rule needs."""
        return list(self.encoding.names)

    @property
    def encoding(self) -> Encoding:
        """The frozen levels, for `count(..., encoding=)`."""
        return self._record.decision.ranking.encoding

    def alarm_probability(self, rows: Any, *, strict: bool = False) -> Array:
        """Each row's chance of an alarm: 0 or 1, unless the rule is randomized.

        `rows` and `strict` are those of `predict`.
        """
        batches = Predictor(self._record, rows, strict=strict).probabilities()
        return np.concatenate([probability for _, probability in batches])

    def predict(
        self,
        rows: Any,
        seed: int | None = None,
        id: Any = None,
        strict: bool = False,
        *,
        on_missing: str = "continue",
    ) -> Array:
        """1 for an alarm and 0 for none. Columns are matched by name.

        Args:
            rows: A path, a data frame, a dict of columns, a list of records, or one record.
            seed: Makes a randomized rule's draws repeatable. By default each call draws afresh,
                so that calls with one row each keep the right rate.
            id: A column of case ids, or an array. A case then gets the same verdict in any
                order or batch.
            strict: Refuse a value that fitting never saw, rather than warn.
            on_missing: If a detector fails: "continue" with the others, "alarm", or "raise".
        """
        predictor = Predictor(
            self._record, rows, seed=seed, ids=id, strict=strict, on_missing=on_missing
        )
        return np.concatenate([alarm for _, alarm in predictor.verdicts()])

    def run(
        self,
        detectors: Mapping[str, Callable[[], Any]],
        *,
        on_missing: str = "continue",
        catch: Caught = (),
    ) -> Outcome:
        """Judge one case by calling its detectors: each at most once, and only if it is needed.

        Args:
            detectors: For each name, a function of no arguments. It gives None for no answer.
            on_missing: As in `predict`.
            catch: The exceptions, such as `TimeoutError`, that mean no answer. Others propagate.

        Returns:
            The verdict, which is that of `predict`; and what was called, at what price.
        """
        return Run(self._record.decision, detectors, on_missing, catch).call()

    async def run_async(
        self,
        detectors: Mapping[str, Callable[[], Any]],
        *,
        on_missing: str = "continue",
        catch: Caught = (),
    ) -> Outcome:
        """Like `run`, with its `on_missing` and `catch`, for `detectors` that are coroutines."""
        return await Run(self._record.decision, detectors, on_missing, catch).call_async()

    def next_detector(self, rows: Any) -> Array:
        """For each of the `rows`, the detector to call next; None once `predict` can judge it.

        An empty cell, or an absent column, has not been called. Mark a failed call "no answer".
        """
        decision = self._record.decision
        batches = next_calls(decision, rows_for(rows, self.detectors))
        return np.concatenate([names for _, names, _ in batches])

    def apply(self, frame: Any, *, column: str | None = None, id: str | None = None) -> Any:
        """The `frame` plus a column of alarms. A lazy frame stays lazy; its engine does the work.

        Args:
            column: The new column's name: by default `alarm`, or else `alarm_probability`.
            id: A column of case ids. Without it, a randomized rule adds chances, not verdicts.
        """
        from rocfuse.serving.applying import apply

        return apply(self._record, frame, column, id)

    def certify(
        self,
        rows: Any,
        confidence: float = 0.95,
        *,
        label: Any = None,
        group: Any = None,
        label_probability: Any = None,
        positive: object = None,
        count: Any = None,
        rest: Any = None,
    ) -> Rule:
        """The same rule, with rates and bounds from labelled `rows` that did not shape it.

        The bounds hold at `confidence`. `label`, `positive`, `count`, `group`, `label_probability`
        and `rest` are those of `recalibrate`.
        """
        new = NewRows.read(
            self._record,
            unwrapped(rows),
            rest,
            label=label,
            positive=positive,
            count=count,
            group=group,
            label_probability=label_probability,
        )
        return Rule(certified_on(new, confidence))

    def check(
        self,
        rows: Any,
        confidence: float = 0.95,
        *,
        max_fpr: float | None = None,
        label: Any = None,
        positive: object = None,
        count: Any = None,
        group: Any = None,
        label_probability: Any = None,
        rest: Any = None,
    ) -> Check:
        """Whether the budget still holds on new rows, and what has shifted in them.

        Args:
            rows: A table or `Counts`. Rows without labels give the shifts alone.
            confidence: How sure the verdict and the intervals are.
            max_fpr: A budget to judge by, in place of the rule's own aim.
            label: As in `combine`; by default the rule's own. So too `positive`, `count`, `group`
                and `label_probability`.
            rest: As in `recalibrate`.
        """
        record = self._record
        if max_fpr is not None:
            record = replace(record, aim=aim_from(max_fpr=max_fpr))
        new = NewRows.read(
            record,
            unwrapped(rows),
            rest,
            label=label,
            positive=positive,
            count=count,
            group=group,
            label_probability=label_probability,
        )
        return check(new, confidence)

    def sample(
        self,
        rows: Any,
        labels: int = 400,
        seed: int = 0,
        *,
        max_fpr: float | None = None,
        label: Any = None,
    ) -> Sample:
        """Which of many new `rows` to label, so that few labels serve `recalibrate` or `check`.

        Args:
            labels: How many to ask for. Each row has its own coin, so the number varies a little.
            seed: The same seed gives the same choice. Choose it once.
            max_fpr: The budget that the labels are to certify; by default the rule's own.
            label: The column of any labels that there are already; by default the rule's own.

        Returns:
            The rows to label, and every row's chance of a label.
        """
        return sample(self._record, rows, labels=labels, seed=seed, max_fpr=max_fpr, label=label)

    def recalibrate(
        self,
        rows: Any,
        max_fpr: float | None = None,
        *,
        confidence: float | Literal["same"] | None = "same",
        randomize: bool | None = None,
        min_tpr: float | None = None,
        min_precision: float | None = None,
        false_alarm_cost: float | None = None,
        miss_cost: float | None = None,
        max_alarm_rate: float | None = None,
        prevalence: float | None = None,
        daily_volume: float | None = None,
        label: Any = None,
        positive: object = None,
        count: Any = None,
        group: Any = None,
        label_probability: Any = None,
        rest: Any = None,
    ) -> Rule:
        """The same ranking with a new threshold, certified on `rows` that it was not fitted on.

        Args:
            max_fpr: A new aim, as in `Combination.rule`; by default the rule's own. So too
                `min_tpr`, `min_precision`, `false_alarm_cost`, `miss_cost`, `max_alarm_rate`,
                `prevalence`, `daily_volume` and `randomize`.
            confidence: By default the rule's own, or else 0.95. None gives no guarantee.
            label: As in `combine`; by default the rule's own. So too `positive`, `count`, `group`
                and `label_probability`.
            rest: If `rows` are only those that `sample` chose: a table of all the others.

        Returns:
            The rule with its new threshold, rates and certificate.

        >>> import rocfuse
        >>> rule = rocfuse.from_rates(tpr=[0.9, 0.8], fpr=[0.1, 0.1]).rule(max_fpr=0.2)
        >>> traffic = {"Y1": [1, 1, 0, 0], "Y2": [1, 0, 1, 0], "cases": [30, 90, 90, 790]}
        >>> rule.text, rule.recalibrate(traffic, max_alarm_rate=0.05, count="cases").text
        ('Y1 OR Y2', 'Y1 AND Y2')
        """
        record = retargeted(
            self._record,
            prevalence,
            max_fpr=max_fpr,
            min_tpr=min_tpr,
            min_precision=min_precision,
            false_alarm_cost=false_alarm_cost,
            miss_cost=miss_cost,
            max_alarm_rate=max_alarm_rate,
        )
        new = NewRows.read(
            record,
            unwrapped(rows),
            rest,
            label=label,
            positive=positive,
            count=count,
            group=group,
            label_probability=label_probability,
        )
        if confidence == "same":
            confidence = self.certificate.confidence if self.certificate else 0.95
        return Rule(recalibrated(new, confidence, randomize).with_volume(daily_volume))

    def explain(self, row: Any) -> Explanation:
        """Which detectors pushed one `row` towards an alarm: a dict, or a table of one row."""
        reader = LevelReader(rows_for(row, self.detectors), self._record.decision.ranking)
        (batch, levels), *more = reader.batches()
        if batch.rows != 1 or more:
            raise RocfuseError("explain takes a single row. Pass a dict, or a table of one row.")
        cells = {name: as_text(batch.cells(own))[0] for name, own in reader.spelling.items()}
        values = [cells.get(name) or "missing" for name in self.detectors]
        return explain(self._record, np.concatenate(levels), values)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a cascade's detection against its price, on `ax` or on new axes."""
        from rocfuse.plots import draw_prices

        return draw_prices(self._record, ax)

    def to_sql(self, dialect: str, table: str = "cases", column: str | None = None) -> str:
        """A SELECT of a table's columns plus the rule's verdict.

        Args:
            dialect: "duckdb", "sqlite", "postgres", "spark", "mysql", "bigquery" or "snowflake".
            table: The table to read.
            column: The new column's name: by default `alarm`, or `alarm_probability` if randomized.
        """
        from rocfuse.export.sql import to_sql

        return to_sql(self._record, dialect, table, column)

    def to_python(self) -> str:
        """The text of one Python file, with `predict(row)`, that needs no other package."""
        from rocfuse.export.python import to_python

        return to_python(self._record.decision)

    def save(self, path: PathLike) -> None:
        """Write strict JSON to `path`, for `rocfuse.load`. A failed write leaves the old file."""
        save_document(path, "rule", self._record.to_json())

    def __reduce__(self) -> tuple[Callable[[Document], Rule], tuple[Document]]:
        return rule_from_json, (self._record.to_json(),)

    def __str__(self) -> str:
        return str(self._record)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


def record_of(rule: Rule) -> Record:
    return rule._record  # noqa: SLF001


def rule_from_json(document: Document) -> Rule:
    return Rule(Record.from_json(document))
