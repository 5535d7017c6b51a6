"""The default estimator within the size that a database will take."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rocfuse.counts.patterns import PatternCounts, separation
from rocfuse.encoding.detector import MAX_BINS, coarser
from rocfuse.encoding.encoding import Encoding
from rocfuse.estimators.auto.blend import estimate
from rocfuse.estimators.estimate import Estimate, Options, Size

MAX_DETECTORS = 200
MAX_LEVELS = 3000


def compact_estimate(
    counts: PatternCounts, options: Options, shrink: int
) -> tuple[PatternCounts, Estimate]:
    """The counts under a smaller encoding, and their estimate. `shrink` divides every limit."""
    totals = counts.level_totals(counts.case_mass)
    telling = np.argsort([-separation(both) for both in totals], kind="stable")
    kept = np.sort(telling[: max(1, MAX_DETECTORS // shrink)])
    detectors = counts.encoding.detectors
    many = sum(detectors[index].size > 16 for index in kept)
    most = int(np.clip(MAX_LEVELS // shrink // max(many, 1), 8, MAX_BINS))
    smaller = counts.recoded(Encoding(coarser(detectors[i], totals[i], most) for i in kept))
    size = Size(
        trees=max(10, 50 // shrink),
        leaves=20_000 // shrink,
        rounds=max(16, 128 // shrink),
        lookup_bytes=30_000 // shrink,
    )
    return smaller, estimate(smaller, replace(options, size=size))
