"""The rows of a table that have no label, and whether the others are a fair sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, option, warn
from rocfuse.common.wording import percent, quoted
from rocfuse.counts.patterns import PatternCounts
from rocfuse.counts.roles import CHANCE, Labelling
from rocfuse.ingest.new_rows import score_unlabelled
from rocfuse.reading.table import Table
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scored import Scored

BY_CHANCE = 1e-5
NOTABLE = 0.1  # the least relative difference between two shares of labelled cases


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """They stay where they are, and are read again for each ranking that needs them."""

    table: Table
    labelling: Labelling
    rows: int

    def counts(self, ranking: Ranking, since: float | None = None) -> PatternCounts:
        counts = self.scored(ranking, timed=since is not None).counts
        if since is None:
            return counts
        return counts.entries(np.flatnonzero(counts.tags["time"] >= since))

    def scored(self, ranking: Ranking, *, timed: bool = False) -> Scored:
        scored = score_unlabelled(self.table, self.labelling, ranking, timed=timed)
        if scored.unlabelled != self.rows:
            raise changed_table()
        return scored

    def warn_if_unlike(self, labelled: Sequence[Array], ranking: Ranking) -> None:
        """`labelled` holds the other rows' cases at each detector's levels."""
        pairs = zip(labelled, self.scored(ranking).levels, strict=True)
        sides = [_ends(np.array([own.sum(axis=0), other.sum(axis=0)])) for own, other in pairs]
        tries = sum(marked.shape[1] for marked, _ in sides)
        for name, (marked, totals) in zip(ranking.encoding.names, sides, strict=True):
            if shares := _plainly_apart(marked, totals, tries):
                among = f"at some values of {quoted(name)}"
                warn(_uneven_text("the detectors", among, shares))
                return


def changed_table() -> RocfuseError:
    return RocfuseError(
        "The table gave other rows when it was read again. Save or cache it, then combine."
    )


def labels_follow_alarms(alarms: Array, totals: Array) -> str | None:
    """A warning, if so. Both have two counts: of labelled cases, and of unlabelled ones."""
    shares = _plainly_apart(alarms[:, None], totals, tries=1)
    return shares and _uneven_text("the alarm", "that alarm", shares)


def _ends(cases: Array) -> tuple[Array, Array]:
    """The cases up to each level, from each level, and at each; and all of them."""
    totals = cases.sum(axis=1)
    below = np.cumsum(cases, axis=1)
    return np.hstack([below, totals[:, None] - below, cases]), totals


def _plainly_apart(marked: Array, totals: Array, tries: int) -> tuple[float, float] | None:
    """The labelled shares in and outside the most telling set, if they surely differ."""
    from scipy.stats import hypergeom

    total = totals.sum()
    inside = marked.sum(axis=0)
    share = marked[0] / np.maximum(inside, 1)
    others = (totals[0] - marked[0]) / np.maximum(total - inside, 1)
    gaps = np.abs(share - others)
    gaps[gaps <= NOTABLE * np.maximum(share, others)] = 0
    evidence = gaps**2 * inside * (total - inside)
    if not evidence.any():
        return None
    best = int(evidence.argmax())
    law = hypergeom(round(total), round(totals[0]), round(inside[best]))
    found = round(marked[0, best])
    tail = law.sf(found - 1) if share[best] > others[best] else law.cdf(found)
    if not 2 * tail * tries <= BY_CHANCE:
        return None
    return float(share[best]), float(others[best])


def _uneven_text(cause: str, among: str, shares: tuple[float, float]) -> str:
    return (
        f"Having a label depends on {cause}: {percent(shares[0])} of the cases {among} have one, "
        f"and {percent(shares[1])} of the rest. Unless that is only because one class was labelled "
        "more often, rates and bounds from these labels are false. Give each row's chance of "
        f"having been labelled with {option(CHANCE)}."
    )
