"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from rocfuse.common.errors import RocfuseError
from rocfuse.common.wording import printable

PathLike: TypeAlias = str | os.PathLike[str]


class WriteError(RocfuseError, OSError):
    """A file could not be written."""


@contextmanager
def atomic(path: PathLike) -> Iterator[BinaryIO]:
    """Write beside the target and rename at the end, so a failure leaves the old file whole."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as device:  # a pipe or a device must not be replaced
                yield device
        else:
            with _draft_of(Path(path).resolve()) as draft:
                yield draft
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WriteError(
            f"Cannot write {printable(str(path))}: {error.strerror or error}. Nothing was changed. "
            "Check that the folder exists, is writable and has room."
        ) from error


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".rocfuse-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as stream:
        stream.write(text.encode())
