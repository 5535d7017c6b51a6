"""Known distributions and made-up tables for the tests."""

import itertools

import numpy as np
from scipy.stats import binom

import rocfuse

TABLE_1A = {
    "h1": {"00": 0.2, "10": 0.375, "01": 0.1, "11": 0.325},
    "h0": {"00": 0.5, "10": 0.1, "01": 0.3, "11": 0.1},
}
TABLE_1B = {
    "h1": {"00": 0.2, "10": 0.1, "01": 0.2, "11": 0.5},
    "h0": {"00": 0.1, "10": 0.3, "01": 0.5, "11": 0.1},
}
SECTION_4_4 = {
    "h1": {"00": 0.1, "10": 0.3, "01": 0.0, "11": 0.6},
    "h0": {"00": 0.5, "10": 0.001, "01": 0.4, "11": 0.099},
}


def patterns(detectors):
    return np.array(list(itertools.product((0, 1), repeat=detectors)))


def columns(matrix):
    return {f"Y{place + 1}": column for place, column in enumerate(matrix.T)}


def known(h1, h0):
    keys = ["".join(map(str, row)) for row in patterns(int(np.log2(len(h1))))]
    return rocfuse.from_distribution(h1=dict(zip(keys, h1)), h0=dict(zip(keys, h0)))


def counted_table(negatives, positives):
    """A row for each pattern and class, with its number of cases."""
    grid = patterns(int(np.log2(len(negatives))))
    label = np.repeat([0, 1], len(grid))
    return columns(np.r_[grid, grid]) | {"label": label, "cases": np.r_[negatives, positives]}


def drawn(distribution, cases, rng):
    """Rows drawn from one of the paper's tables."""
    keys = sorted(distribution["h1"])
    sizes = [rng.multinomial(cases, [distribution[h][key] for key in keys]) for h in ("h0", "h1")]
    table = counted_table(*sizes)
    repeats = table.pop("cases")
    return {name: np.repeat(values, repeats) for name, values in table.items()}


def verdict_table(rows=2000, detectors=4, seed=0):
    rng = np.random.default_rng(seed)
    label = (rng.random(rows) < 0.3).astype(int)
    rates = np.where(label[:, None], 0.65, 0.15)
    return columns((rng.random((rows, detectors)) < rates).astype(int)) | {"label": label}


def mixed_table(rows=1200, seed=0):
    """One detector of every kind."""
    rng = np.random.default_rng(seed)
    label = (rng.random(rows) < 0.35).astype(int)
    score = (rng.normal(size=rows) + 1.2 * label).round(3)
    return {
        "score": score,
        "reversed": np.where(
            rng.random(rows) < 0.1, np.nan, (rng.normal(size=rows) - label).round(2)
        ),
        "grade": rng.binomial(3, 0.25 + 0.35 * label),
        "flag": rng.random(rows) < 0.15 + 0.4 * label,
        "colour": np.where(
            rng.random(rows) < 0.2 + 0.4 * label, "red", rng.choice(["blue", "green"], rows)
        ),
        "label": label,
    }


def take(table, rows):
    return {name: values[rows] for name, values in table.items()}


def points(curve):
    return np.c_[curve.fpr, curve.tpr]


def tolerated(trials, risk=0.05):
    """The most failures that a valid bound shows in all but one of 500 runs."""
    return binom.isf(0.002, trials, risk)


class Traffic:
    """Cases of known rates, which an old rule flags by the detectors and by what they miss."""

    def __init__(self, detectors=6, prevalence=0.03, false_alarms=0.12, hits=0.55):
        grid = patterns(detectors)
        spread = np.linspace(0.7, 1.3, detectors)
        self.patterns = columns(grid)
        self.h0, self.h1 = (
            np.where(grid, rates, 1 - rates).prod(axis=1)
            for rates in (false_alarms * spread, hits * spread[::-1])
        )
        self.prevalence = prevalence
        by_detectors = grid[:, :3].sum(axis=1) >= 2
        self.flagged = np.where(by_detectors, 1, [[0.002], [0.3]])

    def table(self, rows, rng, flagged=1.0, others=1.0, unlabelled=True):
        """A row for each pattern, chance and label, with its `cases`."""
        classes = np.array([self.h0 * (1 - self.prevalence), self.h1 * self.prevalence])
        cases = rng.multinomial(rows, (classes * [self.flagged, 1 - self.flagged]).ravel())
        stratum, label, pattern = np.indices((2, *classes.shape)).reshape(3, -1)
        chance = np.array([flagged, others])[stratum]
        labelled = rng.binomial(cases, chance)
        table = {name: np.tile(values[pattern], 2) for name, values in self.patterns.items()}
        table |= {
            "label": np.r_[label, label * np.nan],
            "chance": np.tile(chance, 2),
            "cases": np.r_[labelled, (cases - labelled) * unlabelled],
        }
        return take(table, table["cases"] > 0)

    def rows(self, rows, rng, **design):
        table = self.table(rows, rng, **design)
        return take(
            table, rng.permutation(np.repeat(range(len(table["label"])), table.pop("cases")))
        )

    def draft(self, budget=0.01):
        """The best ranking, with a threshold that nothing certifies."""
        totals = 1e6 * np.array([[1 - self.prevalence], [self.prevalence]])
        table = counted_table(*((self.h0, self.h1) * totals).round().astype(int))
        options = {"label": "label", "count": "cases", "estimator": "counts", "holdout": 0}
        return rocfuse.combine(table, **options).rule(budget, confidence=None)

    def rates(self, rule):
        alarm = rule.alarm_probability(self.patterns)
        return alarm @ self.h0, alarm @ self.h1

    def alarm_rate(self, rule):
        return np.dot(self.rates(rule), [1 - self.prevalence, self.prevalence])

    def false_bounds(self, rule):
        fpr, tpr = self.rates(rule)
        return fpr > rule.certificate.fpr_upper + 1e-12, tpr < rule.certificate.tpr_lower - 1e-12
