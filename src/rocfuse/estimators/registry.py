"""The estimators by name. Each is imported on first use, since some need a training library."""

from __future__ import annotations

import importlib

from rocfuse.common.errors import check_choice
from rocfuse.estimators.estimate import Estimator

_MODULES = {
    "auto": "auto.estimator",
    "counts": "counted",
    "add-one": "add_one",
    "independent": "independent",
    "genetic": "genetic.estimator",
}


def estimator_named(name: str) -> Estimator:
    check_choice("estimator", name, tuple(_MODULES))
    estimate: Estimator = importlib.import_module(f"rocfuse.estimators.{_MODULES[name]}").estimate
    return estimate
