"""A path is only ever a path on this machine: never a URL, never SQL."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path


def matching_paths(path: str) -> list[Path]:
    """The files that a path stands for: itself, a folder's files, or a pattern's matches."""
    whole = Path(os.path.expanduser(path))
    if os.path.exists(whole) and not whole.is_dir():
        return [whole.absolute()]
    if not path or "\0" in path or re.match(r"\w\w+://", path):
        return []
    matches = [str(whole)] if os.path.isdir(whole) else glob.glob(str(whole), recursive=True)
    return [file.absolute() for each in sorted(map(Path, matches)) for file in _data_files(each)]


def _data_files(path: Path) -> Iterator[Path]:
    """Without the markers and checksums that Spark and others leave beside the data."""
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith((".", "_")) and not (child.is_symlink() and child.is_dir()):
            yield from _data_files(child)
