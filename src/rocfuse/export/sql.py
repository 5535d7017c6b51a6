"""The steps of a program, wrapped into one statement."""

from __future__ import annotations

import re

from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.wording import quoted
from rocfuse.export.dialects import DIALECTS, Dialect, dialect_named
from rocfuse.export.sql_steps import ROW, Program
from rocfuse.rule.decision import Decision
from rocfuse.rule.record import Record

MAX_BYTES = 1_000_000
MAX_DETECTORS = 500  # PostgreSQL allows 1,664 columns, and a detector takes up to three


class TooLargeError(RocfuseError):
    def __init__(self, size: str) -> None:
        super().__init__(
            f"This rule is too large for SQL: {size}. Make it again with compact=True, or with "
            "rocfuse fit --compact: those rules always export."
        )


def to_sql(record: Record, dialect: str, table: str, column: str | None) -> str:
    decision = record.decision
    column = column or ("alarm_probability" if decision.randomized else "alarm")
    inputs = [*decision.ranking.encoding.names, *record.labelling.roles().values()]
    if column.lower() in map(str.lower, inputs):
        raise RocfuseError(
            f"The table already has a column {quoted(column)}. Name the new one with "
            f"{option('column')}."
        )
    return statement(decision, dialect_named(dialect), table, column)


def exports_everywhere(decision: Decision) -> bool:
    """With room to spare for any threshold, which decides how many listed patterns are written."""
    ranking = decision.ranking.spelled_out[0]
    lookup = ranking.scorer.lookup
    spare = 25_000 + (
        0 if lookup is None else len(lookup.keys) * (6 * ranking.encoding.layout.bytes + 16)
    )
    try:
        sizes = [len(statement(decision, d, "cases", "alarm").encode()) for d in DIALECTS.values()]
    except TooLargeError:
        return False
    return max(sizes) + spare <= MAX_BYTES


def statement(
    decision: Decision, dialect: Dialect, table: str, column: str, inputs: list[str] | None = None
) -> str:
    """`inputs` are the detectors' columns, if they are spelled otherwise than in the rule."""
    encoding, terms = decision.ranking.encoding, decision.ranking.scorer.terms
    if len(encoding) > MAX_DETECTORS:
        raise TooLargeError(f"it has {len(encoding):,} detectors, and the limit is {MAX_DETECTORS}")
    if (comparisons := sum(term.cost for term in terms)) * 10 > MAX_BYTES:
        raise TooLargeError(f"it makes {comparisons:,} comparisons")
    program = Program(decision, dialect, inputs or encoding.names)
    source, column = ".".join(map(dialect.identifier, table.split("."))), dialect.identifier(column)
    wrap = _as_wide_steps if dialect.drop_columns else _as_subquery
    # If the table has such a column already, this name is ambiguous and the database refuses.
    both = f"{source} AS _a, (SELECT 0 AS {column}) AS _b"
    guard = f"NOT EXISTS (SELECT {column} FROM {both} WHERE 1 = 0)"
    text = f"{wrap(program, dialect, source, column)}\nWHERE {guard}"
    if (size := len(text.encode())) > MAX_BYTES:
        raise TooLargeError(f"it would take {size / 1e6:.1f} MB, and the limit is 1 MB")
    return text


def _named(step: dict[str, str]) -> list[str]:
    return [f"{expression} AS {name}" for name, expression in step.items()]


def _as_wide_steps(program: Program, dialect: Dialect, source: str, column: str) -> str:
    steps = []
    for number, step in enumerate(program.steps):
        columns = ",\n    ".join([f"{ROW}.*", *_named(step)])
        steps.append(f"_step{number} AS (\n  SELECT {columns}\n  FROM {source} AS {ROW})")
        source = f"_step{number}"
    working, written = ", ".join(name for step in program.steps for name in step), ",\n".join(steps)
    return (
        f"WITH {written}\nSELECT * {dialect.drop_columns} ({working}), {program.result} AS "
        f"{column}\n"
        f"FROM {source}"
    )


def _as_subquery(program: Program, dialect: Dialect, source: str, column: str) -> str:
    """The working columns never join the table's, so they need not be dropped."""
    steps, earlier = [], dict[str, str]()
    for number, step in enumerate(program.steps):
        later = " ".join(text for after in program.steps[number + 1 :] for text in after.values())
        used = set(re.findall(r"_[a-z]\d+", later))
        columns = ",\n    ".join([*(name for name in earlier if name in used), *_named(step)])
        origin = f"\n  FROM _step{number - 1}" if number else ""
        steps.append(f"_step{number} AS (\n  SELECT {columns}{origin}{dialect.fence})")
        earlier |= step
    written = ",\n".join(steps)
    return (
        f"SELECT {ROW}.*, (\nWITH {written}\nSELECT {program.result} FROM _step{len(steps) - 1}\n"
        f") AS {column}\nFROM {source} AS {ROW}"
    )
