"""`rocfuse compare`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from rocfuse.api.comparison import compare
from rocfuse.cli.fit import summary
from rocfuse.cli.shared import (
    check_outputs,
    combination_from,
    fit_command,
    print_json,
    split_names,
)


def run(options: Namespace) -> int:
    check_outputs(options)
    options.estimator = "independent"  # only the split is needed, so fit the cheapest way
    split = combination_from(options)
    comparison = compare(split, max_fpr=options.max_fpr, methods=split_names(options.methods or ""))
    if options.report:
        from rocfuse.report.study_pages import comparison_page

        options.estimator = "auto"
        comparison_page(comparison, fit_command(options)).save(options.report)
    if options.json:
        methods = {
            name: asdict(r) | {"verdict": r.verdict} for name, r in comparison.results.items()
        }
        print_json(
            summary(split)
            | {"max_fpr": options.max_fpr, "methods": methods, "conclusion": comparison.conclusion}
        )
    else:
        print(comparison)
    return 0
