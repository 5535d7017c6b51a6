"""The conditions under which models are trained."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController


@contextmanager
def careful_threads() -> Iterator[None]:
    """One thread inside each fit, and many fits at once: sums then come out alike on any number."""
    with _thread_pools().limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
