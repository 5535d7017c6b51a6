"""Time and peak memory of the commands on files of 20 verdicts, at two sizes ten times apart.

The larger CSV file takes 42 MB of temporary space for each million rows.
"""

from __future__ import annotations

import argparse
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PART = 10**6  # rows


def write(folder: Path, rows: int) -> None:
    import numpy as np
    import polars as pl

    def part(seed: int) -> pl.DataFrame:
        rng = np.random.default_rng(seed)
        size = min(PART, rows - seed * PART)
        label = rng.random(size) < 0.1
        chance = (np.where(label, 0.9, 0.04) * rng.uniform(0.3, 1, size)).astype(np.float32)
        fired = {f"d{n}": rng.random(size, np.float32) < chance for n in range(20)}
        return pl.DataFrame(fired | {"label": label})

    table = pl.concat(map(part, range(math.ceil(rows / PART))), rechunk=False).lazy()
    table.sink_parquet(folder / "rows.parquet")
    table.cast(pl.UInt8).sink_csv(folder / "rows.csv")


def measured(folder: Path, command: str) -> str:
    start = time.perf_counter()
    arguments = [sys.executable, "-m", "rocfuse", *command.split()]
    child = subprocess.Popen(
        arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"rocfuse {command} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB"


def main() -> None:
    # This process imports no library, and another writes the files: a child's peak memory starts
    # at its parent's.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000, help="at least 100,000")
    most = parser.parse_args().rows
    print("| file | million rows | fit | predict | check |\n|---|---|---|---|---|")
    for rows in (most // 10, most):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            writer = multiprocessing.Process(target=write, args=(folder, rows))
            writer.start()
            writer.join()
            for kind in ("parquet", "csv"):
                commands = (
                    f"fit rows.{kind} --label label --max-fpr 0.001 -o rule.json",
                    f"predict rule.json rows.{kind} -o out.{kind}",
                    f"check rule.json rows.{kind}",
                )
                figures = " | ".join(measured(folder, command) for command in commands)
                print(f"| {kind} | {rows / 1e6:g} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
