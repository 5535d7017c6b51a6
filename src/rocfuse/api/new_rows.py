"""Other rows, put before a frozen ranking."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rocfuse.api.counts import Counts
from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, option
from rocfuse.counts.roles import Labelling
from rocfuse.encoding.binning import check_bins_fit
from rocfuse.ingest.labels import labelled
from rocfuse.ingest.new_rows import score_table
from rocfuse.scorers.ranking import Ranking
from rocfuse.scorers.scored import Scored, unseen_in


def score_new(rows: Any, ranking: Ranking, labelling: Labelling, **roles: Any) -> Scored:
    """The rows are read as the first ones were, but for the roles given here."""
    encoding = ranking.encoding
    if not isinstance(rows, Counts):
        return score_table(*labelled(rows, labelling, None, encoding.names, **roles), ranking)
    counts = rows._of(encoding.names, labelling)
    check_bins_fit(encoding, counts.encoding)
    return replace(Scored.of(ranking, counts), unseen=unseen_in(encoding, counts))


def same_rows(a: Sequence[Array], b: Sequence[Array]) -> bool:
    """Judged by their counts at every level, which other rows match only by a fluke."""
    return all(map(np.array_equal, a, b))


def check_groups_known(labelling: Labelling, scored: Scored) -> None:
    if labelling.group and not scored.grouped:
        raise RocfuseError(
            "The first rows came in groups, and these have none, so they would pass for more "
            f"evidence than they are. Give their groups with {option('group')}; if each row stands "
            "alone, give a column that is different in every row."
        )
