"""The conditions under which models are trained."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)


@contextmanager
def careful_threads() -> Iterator[None]:
    """One thread inside each fit, and many fits at once: sums then come out alike on any number."""
    with _thread_pools().limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def own_input() -> AbstractContextManager[None]:
    """Skips scikit-learn's checks of what rocfuse itself built. It holds for one thread only."""
    context: AbstractContextManager[None] = config_context(
        assume_finite=True, skip_parameter_validation=True
    )
    return context
