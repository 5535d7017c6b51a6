"""The search for the best OR of ANDs at a false-alarm rate."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.jobs import tracked
from rocfuse.estimators.short.candidates import Candidates, joint_rates

Clause: TypeAlias = tuple[int, ...]
Clauses: TypeAlias = tuple[Clause, ...]
"""Alarm when all the conditions of any one clause are met. Conditions go by their index."""
Merit: TypeAlias = Callable[[Array, Array], Array]
"""Of false-alarm and detection rates; more is better."""

PAIR_STARTS = 150
PRICES = 7  # steps of bisection


def size(clauses: Clauses) -> int:
    return sum(map(len, clauses))


def with_clause(clauses: Clauses, place: int, clause: Clause) -> Clauses:
    """With `clause` in that place, which may be one past the end. An empty one just removes."""
    middle = (clause,) if clause else ()
    return clauses[:place] + middle + clauses[place + 1 :]


def _priced(price: float) -> Merit:
    return lambda fpr, tpr: tpr - price * fpr


class Search:
    def __init__(self, candidates: Candidates, max_terms: int) -> None:
        self.met = candidates.met
        self.shares = candidates.shares
        self.max_terms = max_terms
        # A condition must earn its place: with few positives, chance alone gains several points.
        self._toll = max(0.002, 0.4 / (candidates.counts.totals[1] or np.inf) ** 0.5)

    def alarms(self, clauses: Clauses) -> Array:
        quiet = np.ones(self.met.shape[1], np.float32)
        for clause in clauses:
            quiet *= 1 - self.met[list(clause)].prod(axis=0)
        return 1 - quiet

    def rates(self, clauses: Clauses) -> Array:
        return np.asarray(self.shares @ self.alarms(clauses))

    def completions(self, others: Clauses, clause: Clause) -> Array:
        """Shaped (2, conditions): the rates of `others` OR (`clause` AND each condition)."""
        alarms = self.alarms(others)
        gained = self.shares * ((1 - alarms) * self.alarms((clause,)))
        return np.asarray((self.shares @ alarms)[:, None] + gained @ self.met.T)

    def best(self, max_fpr: float) -> Clauses:
        """Prices on false alarms lead to different shapes; each is then fitted to the budget."""

        def within(fpr: Array, tpr: Array) -> Array:
            return np.where(fpr <= max_fpr * (1 + 1e-5) + 1e-9, tpr - 1e-3 * fpr, -fpr)

        if not len(self.met):
            return ()
        found = [(), self._grown((), within)]
        low = 0.02
        high = 2 / max(max_fpr, 1e-4)
        for _ in tracked(range(PRICES), "Searching short rules", PRICES):
            price = float(np.sqrt(low * high))
            clauses = self._grown((), _priced(price))
            if self.rates(clauses)[0] > max_fpr:
                low = price
            else:
                high = price
            found.append(self._grown(self._polished(clauses, within), within))
        return max(found, key=lambda clauses: self._worth(clauses, within))

    def _worth(self, clauses: Clauses, merit: Merit) -> float:
        fpr, tpr = self.rates(clauses)
        return float(merit(fpr, tpr)) - self._toll * size(clauses)

    def _grown(self, clauses: Clauses, merit: Merit) -> Clauses:
        while size(clauses) < self.max_terms:
            larger = [self._polished(option, merit) for option in self._additions(clauses, merit)]
            best = max(larger, key=lambda option: self._worth(option, merit))
            if self._worth(best, merit) <= self._worth(clauses, merit):
                break
            clauses = best
        return clauses

    def _additions(self, clauses: Clauses, merit: Merit) -> list[Clauses]:
        options = [self._completed(clauses, n, c, merit) for n, c in enumerate([*clauses, ()])]
        if size(clauses) + 2 <= self.max_terms:
            options.append((*clauses, self._best_pair(clauses, merit)))
        return options

    def _completed(self, clauses: Clauses, place: int, clause: Clause, merit: Merit) -> Clauses:
        fpr, tpr = self.completions(with_clause(clauses, place, ()), clause)
        return with_clause(clauses, place, (*clause, int(merit(fpr, tpr).argmax())))

    def _best_pair(self, clauses: Clauses, merit: Merit) -> tuple[int, int]:
        """Two at once, since neither half of an XOR is worth anything alone."""
        alarms = self.alarms(clauses)
        left = self.shares * (1 - alarms)
        alone = left @ self.met.T
        starts = np.argsort(alone[0] - alone[1], kind="stable")[:PAIR_STARTS]
        gained = joint_rates(self.met[starts], self.met, left)
        fpr, tpr = gained + (self.shares @ alarms)[:, None, None]
        first, second = np.unravel_index(merit(fpr, tpr).argmax(), fpr.shape)
        return int(starts[first]), int(second)

    def _polished(self, clauses: Clauses, merit: Merit) -> Clauses:
        """Swap or drop one condition at a time for as long as that helps."""
        while True:
            options = []
            for place, clause in enumerate(clauses):
                for n in range(len(clause)):
                    rest = clause[:n] + clause[n + 1 :]
                    options += [
                        self._completed(clauses, place, rest, merit),
                        with_clause(clauses, place, rest),
                    ]
            best = max(options, key=lambda option: self._worth(option, merit), default=clauses)
            if self._worth(best, merit) <= self._worth(clauses, merit) + 1e-6:
                return clauses
            clauses = best
