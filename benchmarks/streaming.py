"""Time and peak memory of the commands on files of 20 verdicts, at two sizes ten times apart.

    python benchmarks/streaming.py [MILLIONS_OF_ROWS]

The larger CSV file takes 42 MB of temporary space for each million rows.
"""

from __future__ import annotations

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def write(folder: Path, millions: int) -> None:
    import numpy as np
    import polars as pl

    def million(seed: int) -> pl.DataFrame:
        rng = np.random.default_rng(seed)
        label = rng.random(10**6) < 0.1
        chance = (np.where(label, 0.9, 0.04) * rng.uniform(0.3, 1, 10**6)).astype(np.float32)
        fired = {f"d{n}": rng.random(10**6, np.float32) < chance for n in range(20)}
        return pl.DataFrame(fired | {"label": label})

    rows = pl.concat(map(million, range(millions)), rechunk=False).lazy()
    rows.sink_parquet(folder / "rows.parquet")
    rows.cast(pl.UInt8).sink_csv(folder / "rows.csv")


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


def main(most: int) -> None:
    print("| file | million rows | fit | predict | check |\n|---|---|---|---|---|")
    for millions in (most // 10, most):
        with tempfile.TemporaryDirectory() as name:
            # In a process of its own: a child's peak memory would otherwise start at this one's.
            writer = multiprocessing.Process(target=write, args=(folder := Path(name), millions))
            writer.start()
            writer.join()
            for kind in ("parquet", "csv"):
                commands = (
                    f"fit rows.{kind} --label label --max-fpr 0.001 -o rule.json",
                    f"predict rule.json rows.{kind} -o out.{kind}",
                    f"check rule.json rows.{kind}",
                )
                figures = " | ".join(measured(folder, command) for command in commands)
                print(f"| {kind} | {millions} | {figures} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
