"""A rule applied to rows, a batch at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, check_choice, check_whole, option
from rocfuse.common.wording import quoted
from rocfuse.ingest.new_rows import LevelReader
from rocfuse.reading.cells import read_identifiers
from rocfuse.reading.frames import WithArrays
from rocfuse.reading.sources import rows_for
from rocfuse.reading.table import Batch
from rocfuse.rule.decision import draws_by_id
from rocfuse.rule.record import Record
from rocfuse.scorers.ranking import Ranking

ON_MISSING = ("continue", "alarm", "raise")


def no_answer(name: str, where: str) -> RocfuseError:
    return RocfuseError(
        f"Detector {quoted(name)} gave no answer in {where}. Call it again, or pass "
        f"{option('on_missing', 'continue')} to carry on with the others."
    )


def log_ratios(ranking: Ranking, rows: Any) -> Array:
    encoding = ranking.encoding
    batches = LevelReader(rows_for(rows, encoding.names), ranking).batches()
    scores = np.concatenate([ranking.score(levels) for _, levels in batches])
    return np.asarray(scores / ranking.scorer.scale)


class Predictor:
    def __init__(
        self,
        record: Record,
        rows: Any,
        *,
        seed: int | None = None,
        ids: Any = None,
        strict: bool = False,
        on_missing: str = "continue",
    ) -> None:
        check_choice("on_missing", on_missing, ON_MISSING)
        self._on_missing = on_missing
        self._decision = record.decision
        encoding = record.decision.ranking.encoding
        table = rows_for(rows, encoding.names)
        if ids is not None and not isinstance(ids, str):
            table = WithArrays(table, {"<id>": ids})
            ids = "<id>"
        self._ids = [] if ids is None else table.find([ids], "id column")
        self._id_seed = record.seed if seed is None else check_whole("seed", seed)
        self._rng = np.random.default_rng(seed)
        self._reader = LevelReader(table, record.decision.ranking, strict)

    def probabilities(self, also: list[str] | None = None) -> Iterator[tuple[Batch, Array]]:
        for batch, levels in self._reader.batches([*self._ids, *(also or [])]):
            probability = self._decision.probability(levels)
            if self._on_missing != "continue":
                probability[self._failures(batch, levels)] = 1
            yield batch, probability

    def _failures(self, batch: Batch, levels: list[Array]) -> Array:
        """The rows in which a detector that the rule needs gives no answer."""
        ranking = self._decision.ranking
        reached = ranking.reached(levels)
        failures = np.zeros(batch.rows, bool)
        for index, stage in ranking.stage_of.items():
            own = ranking.failed(index, levels[index]) & (reached >= stage)
            if self._on_missing == "raise" and own.any():
                raise no_answer(ranking.encoding.names[index], batch.where(int(own.argmax())))
            failures |= own
        return failures

    def verdicts(self, also: list[str] | None = None) -> Iterator[tuple[Batch, Array]]:
        """`also` names further columns that the batches must hold."""
        for batch, probability in self.probabilities(also):
            alarm = (probability == 1).astype(np.int64)
            if self._decision.randomized:
                unsure = np.flatnonzero((probability > 0) & (probability < 1))
                alarm[unsure] = self._draws(batch, unsure) < probability[unsure]
            yield batch, alarm

    def _draws(self, batch: Batch, rows: Array) -> Array:
        if not self._ids:
            return self._rng.random(len(rows))
        ids = read_identifiers(batch, self._ids[0])
        assert ids.word_index is not None
        return draws_by_id((ids.words[place] for place in ids.word_index[rows]), self._id_seed)
