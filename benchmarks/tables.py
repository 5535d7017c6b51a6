"""The real tables that benchmarks read, and the Markdown tables that they print."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd


def parser_for(description: str) -> ArgumentParser:
    return ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)


def holdout(text: str) -> float | str:
    """A value of `holdout=` on the command line: a share, or a word."""
    return text if text.isalpha() else float(text)


def real_tables(only: list[str] | None) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table's name and rows: a 0/1 `label`, and a column for each detector."""
    folder = Path(os.environ.get("ROCFUSE_DATA", "../shared/data")) / "tables"
    names = sorted(path.stem for path in folder.glob("*.csv"))
    if not names:
        sys.exit(f"No tables in {folder}. Set ROCFUSE_DATA as docs/sources.md describes.")
    if unknown := set(only or ()) - set(names):
        sys.exit(f"No table named {', '.join(sorted(unknown))} in {folder}.")
    for name in only or names:
        print(f"{name}...", file=sys.stderr)
        yield name, pd.read_csv(folder / f"{name}.csv")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")
