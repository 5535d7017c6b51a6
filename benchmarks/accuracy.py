"""How well the ranking detects on unseen rows, beside what a user would fit instead.

Every method gets the same stratified halves of each real table. The figure is the mean detection
over false-alarm rates from 0 to 10%; chance is 0.05. The peers' figures do not depend on rocfuse,
so they are kept in out/peers.json. Delete it to measure them again.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from peers import PEERS, Method, mean_detection
from tables import parser_for, print_header, print_row, real_tables

import rocfuse

KEPT = Path("out/peers.json")
MOST_FITTED = 10_000


def halves(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    share = min(0.5, MOST_FITTED / len(table))
    repeats = 20 if len(table) < 1000 else 4
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        fitted = np.zeros(len(table), bool)
        for label in (0, 1):
            rows = rng.permutation(np.flatnonzero(table["label"] == label))
            fitted[rows[: int(share * len(rows))]] = True
        train = table.iloc[rng.permutation(np.flatnonzero(fitted))]
        yield train.reset_index(drop=True), table[~fitted].reset_index(drop=True)


def combined(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    return rocfuse.combine(train, label="label", holdout=0).score(test.drop(columns="label"))


def measure(method: Method, table: pd.DataFrame) -> float:
    runs = [mean_detection(test["label"], method(train, test)) for train, test in halves(table)]
    return round(float(np.mean(runs)), 4)


def measure_once(peer: str, name: str, table: pd.DataFrame) -> float:
    kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    figures = kept.setdefault(name, {})
    if peer not in figures:
        figures[peer] = measure(PEERS[peer], table)
        KEPT.parent.mkdir(exist_ok=True)
        KEPT.write_text(json.dumps(kept, indent=1) + "\n")
    return figures[peer]


def print_figures(name: str, figures: pd.Series, lead: float) -> None:
    best = figures.max()
    cells = [f"**{value:.3f}**" if value == best else f"{value:.3f}" for value in figures]
    print_row(name, *cells, f"{lead:+.3f}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--peers", nargs="+", choices=list(PEERS), default=list(PEERS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", rocfuse.RocfuseWarning)

    rows = {}
    for name, table in real_tables(options.only):
        rows[name] = {peer: measure_once(peer, name, table) for peer in options.peers}
        rows[name]["rocfuse"] = measure(combined, table)
    figures = pd.DataFrame(rows).T
    leads = figures["rocfuse"] - figures[options.peers].max(axis=1)
    print_header("table", *figures.columns, "against the best peer")
    for name in rows:
        print_figures(name, figures.loc[name], leads[name])
    print_figures("**mean**", figures.mean(), leads.mean())


if __name__ == "__main__":
    main()
