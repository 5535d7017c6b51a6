"""The two files of a sample: the sheet of rows to label, and the rest. A mark in both ties them."""

import hashlib
import re

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.wording import counted, quoted
from rocfuse.counts.roles import CHANCE, Labelling, array_name
from rocfuse.ingest.counting import classes_of
from rocfuse.reading.cells import as_text
from rocfuse.reading.table import Chained, Table

MARK = "rocfuse_sample"


def mark_for(chosen: Array) -> str:
    digest = hashlib.sha256(chosen.tobytes()).hexdigest()[:6]
    return f"{int(chosen.sum())} of {len(chosen)} {digest}"


def joined(sheet: Table, labelling: Labelling, rest: Table) -> Table:
    """While the two are apart, a row that was skipped or deleted can be noticed."""
    if any(name == array_name(role) for role, name in labelling.roles().items()):
        raise RocfuseError(
            f"With {option('rest')}, give the labels and chances as columns of both tables, and "
            "not as arrays."
        )
    if not labelling.has(CHANCE):
        raise RocfuseError(
            f"{option('rest')} needs each row's chance of a label, and there is no column "
            f"{quoted(CHANCE)}. Restore it, or name another with {option(CHANCE)}."
        )
    if absent := [name for name in labelling.roles().values() if not rest.has(name)]:
        raise RocfuseError(
            f"The table given as {option('rest')} has no column {quoted(absent[0])}. It must be "
            "the rows that were not chosen, with the same columns as the chosen ones."
        )
    own = classes_of(sheet, labelling)
    if own.unlabelled:
        raise _skipped(own.unlabelled, labelling)
    _check_marks(sheet, rest, labelling, sum(own.totals))
    return Chained([sheet, rest])


def check_filled_in(table: Table, labelling: Labelling, unlabelled: int) -> None:
    """On its own, a sheet that still lacks labels would pass for a fair sample of cases."""
    sizes = _sizes(_mark(table))
    if sizes and 0 < unlabelled <= sizes[0] < sizes[1]:
        raise _skipped(unlabelled, labelling)


def _skipped(rows: int, labelling: Labelling) -> RocfuseError:
    return RocfuseError(
        f"Of the rows chosen for labelling, {counted(rows, 'row')} "
        f"{'has' if rows == 1 else 'have'} nothing in {quoted(labelling.label)}. Skipping hard "
        "cases would bias the bounds. Label them all; for the budget, it is safe to call an "
        "unclear case that alarms a negative."
    )


def _check_marks(sheet: Table, rest: Table, labelling: Labelling, labelled: int) -> None:
    own = _mark(sheet)
    other = _mark(rest)
    sizes = _sizes(own or other)
    if sizes is None:
        return
    chosen, total = sizes
    others = classes_of(rest, labelling)
    if (own and other and own != other) or sum(others.totals) + others.unlabelled != total - chosen:
        raise RocfuseError(
            f"The table given as {option('rest')} is not the {total - chosen:,} other rows of this "
            "sheet's sample. Pass the file that was written with it, unchanged."
        )
    if labelled != chosen:
        raise RocfuseError(
            f"The sheet has {counted(labelled, 'row')}, and {chosen:,} were chosen. To add or "
            "delete any would bias the bounds. Restore them, and label them all."
        )


def _mark(table: Table) -> str | None:
    if not table.has(MARK):
        return None
    (name,) = table.find([MARK])
    cells = as_text(table.head([name]).cells(name))
    return cells[0] if len(cells) else None


def _sizes(mark: str | None) -> tuple[int, int] | None:
    found = re.fullmatch(r"(\d+) of (\d+) [0-9a-f]{6}", mark or "")
    return found and (int(found[1]), int(found[2]))
