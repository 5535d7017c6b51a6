"""`rocfuse select`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from rocfuse.cli.fit import summary
from rocfuse.cli.shared import (
    check_outputs,
    combination_from,
    pick,
    print_json,
    save_rule,
    split_names,
)
from rocfuse.common.errors import RocfuseError, warn
from rocfuse.common.wording import quoted


def run(options: Namespace) -> int:
    check_outputs(options)
    prices = None if options.prices is None else dict(map(_price, split_names(options.prices)))
    full = combination_from(options)
    selection = full.select(options.max_fpr, prices=prices)
    if not options.json:
        print(selection)
    chosen = selection.combination(**pick(options, "size", "max_price"))
    try:
        rule = chosen.rule(
            **pick(options, "max_fpr", "confidence", "randomize", "compact", "max_terms")
        )
    except RocfuseError as error:
        if options.output:
            raise
        warn(f"No rule for the chosen detectors. {error}")
        rule = None
    if rule and options.output:
        save_rule(rule, options.output)
    if options.json:
        found = {
            "gains": list(map(asdict, selection.gains)),
            "subsets": list(map(asdict, selection.subsets)),
            "chosen": chosen.detectors,
            "rule": rule and rule._record.summary(),
        }
        print_json(summary(full) | found)
    elif rule:
        print(f"\n{chosen}\n\n{rule}")
    return 0


def _price(entry: str) -> tuple[str, float]:
    name, _, price = entry.rpartition("=")
    try:
        return name.strip(), float(price)
    except ValueError:
        raise RocfuseError(
            f"{quoted(entry)} is not a price. Write: --prices scan=40,test=2.5"
        ) from None
