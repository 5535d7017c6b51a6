"""`rocfuse demo`."""

from __future__ import annotations

from argparse import Namespace

import polars as pl
from sklearn.datasets import load_breast_cancer

from rocfuse.api.combine import combine
from rocfuse.common.files import write_text

BUDGET = 0.05
MEASUREMENTS = ("radius", "texture", "concavity", "smoothness")


def run(options: Namespace) -> int:
    data = load_breast_cancer()
    columns = dict(zip(data.feature_names, data.data.T, strict=True))
    table = {name: columns[f"worst {name}"] for name in MEASUREMENTS}
    table["malignant"] = data.target == 0
    if options.save:
        write_text(options.save, pl.DataFrame(table).write_csv())
    combination = combine(table, label="malignant", plan_fpr=BUDGET)
    print(
        "The Wisconsin breast-cancer biopsies (Wolberg, Street and Mangasarian), as scikit-learn\n"
        "ships them. Four measurements of the cell nuclei play the detectors.\n"
    )
    print(f"{combination}\n\n{combination.rule(max_fpr=BUDGET)}\n")
    print("Now try a file of your own, with a column for each detector and one for the truth:")
    print(f"  rocfuse fit your.csv --label truth --max-fpr {BUDGET} -o rule.json")
    return 0
