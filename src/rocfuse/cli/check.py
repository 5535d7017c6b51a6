"""`rocfuse check`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from rocfuse.cli.shared import open_rows, open_rule, pick, print_json
from rocfuse.monitoring.checking import BROKEN


def run(options: Namespace) -> int:
    rule = open_rule(options.rule)
    rows = open_rows(options, detectors=rule.detectors, label=rule._record.labelling.label)
    result = rule.check(
        rows, **pick(options, "label", "positive", "count", "group", "max_fpr", "confidence")
    )
    if options.json:
        print_json(asdict(result))
    else:
        print(result)
    return int(result.verdict == BROKEN)
