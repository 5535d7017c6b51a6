"""A program as one Python file: `standalone.py` with the steps filled in."""

import json
from importlib import resources

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.encoding.column import BLANKS, SIGMAS
from rocfuse.rule.record import Record
from rocfuse.scorers.program import TINY, Exportable, Step


def file_of(record: Record) -> bytes:
    return to_python(record.decision).encode()


def to_python(decision: Exportable) -> str:
    program = decision.program()
    places = {step: place for place, step in enumerate(program.steps)}

    def plain(field: Array | Step) -> object:
        return field.tolist() if isinstance(field, np.ndarray) else places[field]

    rule = {
        "blanks": BLANKS,
        "sigmas": SIGMAS,
        "tiny": TINY,
        "steps": [{"type": type(step).__name__, **vars(step)} for step in program.steps],
        "inputs": program.inputs,
        "result": program.result,
    }
    data = json.dumps(rule, separators=(",", ":"), default=plain)
    template = resources.files("rocfuse.export").joinpath("standalone.py").read_text()
    # Users' text goes in as JSON inside one string literal, so none of it can become code.
    return template.replace('json.loads("{}")', f"json.loads({data!r})")
