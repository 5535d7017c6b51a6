"""With few patterns, a row with a new gap scores the lowest that any value there would give."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rocfuse.encoding.encoding import Encoding
from rocfuse.encoding.keys import distinct
from rocfuse.scorers.scorer import Lookup, Scorer

MOST_PATTERNS = 3**8  # gaps included; saved rules rely on it, so it may only grow
MOST_AXES = 64  # NumPy's limit, which dead detectors could pass


def with_gaps(encoding: Encoding) -> Encoding:
    return Encoding(replace(detector, has_missing=True) for detector in encoding)


def can_list_gaps(encoding: Encoding) -> bool:
    return len(encoding) <= MOST_AXES and with_gaps(encoding).space <= MOST_PATTERNS


def worst_case(scorer: Scorer, encoding: Encoding) -> Scorer:
    """Lists every pattern of `with_gaps(encoding)`."""
    keys = encoding.layout.pack(encoding.every_pattern())
    scores = scorer.score(keys, encoding).reshape(encoding.sizes)
    for axis, detector in enumerate(encoding):
        if not detector.has_missing:
            scores = np.concatenate([scores, scores.min(axis, keepdims=True)], axis)
    wider = with_gaps(encoding)
    keys, place = distinct(wider.layout.pack(wider.every_pattern()))
    return Scorer(scorer.scale, lookup=Lookup(keys, scores.ravel()[np.argsort(place)]))
