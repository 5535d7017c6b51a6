"""A rule as one Python file: `standalone.py` with the rule's data filled in."""

from __future__ import annotations

import json
from importlib import resources

from rocfuse.common.documents import Document
from rocfuse.encoding.column import BLANKS, SIGMAS
from rocfuse.encoding.detector import Detector
from rocfuse.rule.decision import Decision
from rocfuse.rule.program import listed_scores
from rocfuse.scorers.formula import TINY
from rocfuse.scorers.gaps import StandIn
from rocfuse.scorers.ranking import FLOOR
from rocfuse.scorers.scorer import Term
from rocfuse.scorers.trees import Trees


def to_python(decision: Decision) -> str:
    ranking, stand_ins = decision.ranking.spelled_out
    handicaps = [stand_in.handicap for stand_in in stand_ins]
    levels, scores = listed_scores(Decision(ranking, decision.steps), handicaps)
    patterns = (",".join(map(str, pattern)) for pattern in levels.T.tolist())
    rule = {
        "detectors": list(map(_detector, ranking.encoding, stand_ins)),
        "blanks": BLANKS,
        "sigmas": SIGMAS,
        "floor": FLOOR,
        "tiny": TINY,
        "listed": dict(zip(patterns, scores.tolist(), strict=True)),
        "base": ranking.scorer.base,
        "terms": list(map(_term, ranking.scorer.terms)),
        "steps": decision.steps,
    }
    template = resources.files("rocfuse.export").joinpath("standalone.py").read_text()
    # Users' text goes in as JSON inside one string literal, so none of it can become code.
    return template.replace(
        'json.loads("{}")', f"json.loads({json.dumps(rule, separators=(',', ':'))!r})"
    )


def _detector(detector: Detector, stand_in: StandIn) -> Document:
    return {
        "name": detector.name,
        "words": detector.word_levels,
        "numbers": list(detector.number_levels.items()),
        "cuts": detector.cuts.tolist() if len(detector.values) else None,
        "cut_goes_up": detector.cut_goes_up,
        "missing": detector.missing_level if detector.has_missing else None,
        "stand_in": stand_in._asdict(),
    }


def _term(term: Term) -> Document:
    if isinstance(term, Trees):
        return term.to_json() | {"roots": term.roots.tolist(), "right": term.right.tolist()}
    return term.to_json()
