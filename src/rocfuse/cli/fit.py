"""`rocfuse fit`."""

from __future__ import annotations

from argparse import Namespace

from rocfuse.api.combination import Combination
from rocfuse.api.rule import Rule
from rocfuse.certificate.aims import Aim
from rocfuse.cli.shared import (
    AIMS,
    check_outputs,
    combination_from,
    fit_command,
    pick,
    print_json,
    save_rule,
)
from rocfuse.common.documents import Document, strict
from rocfuse.common.errors import check_share


def run(options: Namespace) -> int:
    check_request(options)
    combination = combination_from(options)
    rule = rule_from(combination, options)
    if options.report:
        from rocfuse.report.rule_page import rule_page

        rule_page(combination, rule._record, fit_command(options)).save(options.report)
    if options.json:
        rates = combination._sides.baseline_rates()
        baseline = {"baseline": {"fpr": strict(rates[0]), "tpr": strict(rates[1])}} if rates else {}
        print_json(summary(combination) | {"rule": rule._record.summary()} | baseline)
    else:
        print(f"{combination}\n\n{rule}")
    return 0


def check_request(options: Namespace) -> None:
    """Refuse before the slow part what would be refused after it."""
    check_outputs(options)
    Aim(**pick(options, *AIMS)).check_randomize(options.randomize)
    if options.confidence is not None:
        check_share("confidence", options.confidence, ends=False)


def rule_from(combination: Combination, options: Namespace) -> Rule:
    rule = combination.rule(
        **pick(options, *AIMS, "confidence", "randomize", "compact", "max_terms")
    )
    if options.output:
        save_rule(rule, options.output)
    return rule


def summary(combination: Combination) -> Document:
    return {
        "rows": combination.rows,
        "positives": combination.positives,
        "detectors": combination.detectors,
    }
