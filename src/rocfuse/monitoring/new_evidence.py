"""New rows before a finished rule: what they show of its rates, and what spoils that."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rocfuse.certificate.bounds import Alarms, Rates
from rocfuse.certificate.evidence import check_counted
from rocfuse.certificate.traffic import Traffic
from rocfuse.certificate.uneven import check_ungrouped
from rocfuse.certificate.uneven_rows import UnevenRows
from rocfuse.common.arrays import seeded
from rocfuse.common.errors import RocfuseError, option, warn
from rocfuse.common.wording import counted, percent, quoted
from rocfuse.counts.fingerprints import Fingerprints
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import CHANCE, Labelling
from rocfuse.ingest.counting import Counted, classes_of
from rocfuse.ingest.labels import labelled
from rocfuse.ingest.new_rows import same_rows, score_new, score_table, score_unlabelled
from rocfuse.ingest.unlabelled import labels_follow_alarms
from rocfuse.reading.sources import rows_for
from rocfuse.reading.table import Chained, Table
from rocfuse.rule.decision import Decision
from rocfuse.rule.record import Record
from rocfuse.scorers.scored import Scored


@dataclass(frozen=True, eq=False, kw_only=True)
class NewRows:
    record: Record
    every: Scored
    known: Scored | None
    """The labelled ones, if there are any."""
    left_out: PatternCounts | None = None
    """With chances of a label: the others."""

    @classmethod
    def read(cls, record: Record, rows: Any, rest: Any = None, **roles: Any) -> NewRows:
        """They are read as the rule's first rows were, but for the roles given here."""
        ranking = record.decision.ranking
        if isinstance(rows, Counted):
            scored = score_new(rows, ranking, record.labelling, rest=rest, **roles)
            return cls(record=record, every=scored, known=scored)
        names = ranking.encoding.names
        table, labelling = labelled(rows, record.labelling, detectors=names, **roles)
        if rest is not None:
            table = _with_rest(table, labelling, rows_for(rest, names))
        if roles.get("label") is None and not table.has(labelling.label):
            if record.needs_labels:
                warn(
                    f"The rows have no label column {quoted(labelling.label)}; name one with "
                    f"{option('label')}."
                )
            every = score_table(table, labelling.without_labels(), ranking)
            return cls(record=record, every=every, known=None)
        known = score_table(table, labelling, ranking, say_left_out=record.needs_labels)
        if not known.unlabelled:
            return cls(record=record, every=known, known=known if len(known.counts) else None)
        left_out = None
        if labelling.has(CHANCE):
            left_out = score_unlabelled(table, labelling, ranking).counts
        return cls(
            record=record,
            every=score_table(table, labelling.without_labels(), ranking),
            known=known if len(known.counts) else None,
            left_out=left_out,
        )

    @property
    def size(self) -> int:
        return sum(self.every.counts.totals)

    @property
    def uneven(self) -> bool:
        return self.known is not None and self.known.counts.uneven

    def uneven_rows(self, cases: PatternCounts, kept: float = 1) -> UnevenRows:
        """`cases` are the labelled ones, or those that a coin kept with this chance."""
        check_ungrouped("group" in cases.tags)
        return UnevenRows.of(
            cases,
            self.left_out,
            calibration=self.record.calibration,
            seed=self.record.seed,
            kept=(kept, kept),
        )

    @cached_property
    def traffic(self) -> Traffic:
        """Every row once, whatever its chance of a label."""
        if self.known is None:
            return Traffic.of(None, self.every.counts)
        if self.known is self.every:
            return Traffic.of(self.known.counts, None)
        both = Traffic.of(self.known.counts, self.every.counts)
        negatives, positives, every = both.cases
        return replace(both, cases=np.array([negatives, positives, every - negatives - positives]))

    def alarm_rate(self, decision: Decision) -> float:
        cases = self.every.counts.traffic.sum(axis=0)
        return float(decision.probability_of(self.every.scores) @ cases / cases.sum())

    def rates(self, *, toss_coins: bool = False) -> Rates:
        """Of the rule as it stands. A randomized rule's coins may be tossed, for whole alarms."""
        decision = self.record.decision
        if self.known is not None and self.uneven:
            rows = self.uneven_rows(self.known.counts)
            return rows.rates(decision.probability_of(rows.scores))
        alarmed = self.traffic.alarms(decision.probability_of(self.traffic.scores))
        every = Alarms(alarmed=alarmed, cases=self.traffic.size)
        if self.known is None:
            return every
        check_counted(self.known.counts.evenly_weighted)
        scored = self.known.independent(self.record.seed)
        cases = scored.counts.cases
        chance = decision.probability_of(scored.scores)
        alarms = cases @ chance
        if toss_coins:
            alarms = seeded(self.record.seed, "certify", cases).binomial(cases, chance).sum(axis=1)
        false, true = alarms.tolist()
        negatives, positives = scored.counts.totals
        return replace(every, false=false, negatives=negatives, true=true, positives=positives)

    def rates_per_row(self, decision: Decision) -> tuple[float, float] | None:
        """With groups, where they differ from the averages over groups."""
        if self.known is None or not self.known.grouped:
            return None
        return self.known.rates_per_row(decision.probability_of(self.known.scores))

    def unfair_labels(self, decision: Decision) -> str | None:
        if self.uneven:
            return None
        traffic = self.traffic
        cases = np.array([traffic.cases[:2].sum(axis=0), traffic.cases[2]])
        alarms = cases @ (decision.probability_of(traffic.scores) > 0)
        return labels_follow_alarms(alarms, cases.sum(axis=1))

    def fitting_overlap(self) -> str | None:
        if shared := self._shared(self.record.profile.fitting_rows):
            return (
                f"These rows overlap those that the rule was fitted on: about {shared} were among "
                "them. The rule flatters itself there. Leave out every row of the first table, "
                "and keep any cases that merely repeat."
            )
        return None

    def warn_if_reused(self) -> None:
        """Of rows that set the threshold, or that no fingerprint can tell from the first."""
        profile = self.record.profile
        if shared := self._shared(profile.threshold_rows):
            warn(
                f"These rows overlap those that set the rule's threshold: about {shared} were "
                "among them. They add nothing to the evidence, and flatter the rule a little."
            )
        elif self.known is not None and same_rows(self.known.levels, profile.levels):
            warn(
                "These rows have exactly the counts of those that shaped the rule. If the two "
                "tables overlap so, these say nothing about new cases."
            )

    def _shared(self, earlier: Fingerprints | None) -> str:
        if earlier is None or self.known is None or self.known.fingerprints is None:
            return ""
        shares = self.known.fingerprints.shares_in(earlier)
        pairs = zip(shares, ("negatives", "positives"), strict=True)
        return " and ".join(f"{percent(round(s, 2) or s)} of the {of}" for s, of in pairs if s)


def _with_rest(table: Table, labelling: Labelling, rest: Table) -> Table:
    """Apart from the rest, a row without its label can be seen to have been skipped."""
    if not labelling.has(CHANCE):
        raise RocfuseError(
            f"{option('rest')} needs each row's chance of a label. Name its column with "
            f"{option(CHANCE)}."
        )
    if skipped := classes_of(table, labelling).unlabelled:
        raise RocfuseError(
            f"Of the rows chosen for labelling, {counted(skipped, 'row')} "
            f"{'has' if skipped == 1 else 'have'} nothing in {quoted(labelling.label)}. Skipping "
            "hard cases would bias the bounds. Label them all; for the budget, it is safe to call "
            "an unclear case that alarms a negative."
        )
    return Chained([table, rest])
