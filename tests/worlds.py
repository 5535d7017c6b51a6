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
