"""Opening saved files."""

from __future__ import annotations

from typing import Any

from rocfuse.api.counts import counts_from_json
from rocfuse.api.rule import Rule
from rocfuse.common.documents import open_document
from rocfuse.common.errors import RocfuseError
from rocfuse.common.files import PathLike
from rocfuse.common.wording import printable
from rocfuse.rule.record import Record


def load(path: PathLike) -> Any:
    """The `Rule` or `Counts` that was saved there. The file is data; nothing in it is run."""
    document = open_document(path)
    try:
        if document["kind"] == "counts":
            return counts_from_json(document)
        return Rule(Record.from_json(document))
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        raise RocfuseError(
            f"{printable(str(path))} is not a valid rocfuse file (fault in: "
            f"{printable(str(error))}). Restore the original, or make it again."
        ) from error
