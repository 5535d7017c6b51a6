"""From a path to a table. A path is only ever a path on this machine: never a URL, never SQL."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from rocfuse.common.errors import RocfuseError
from rocfuse.common.wording import printable
from rocfuse.reading.formats.streams import File, unreadable
from rocfuse.reading.options import Expected, Options
from rocfuse.reading.table import Batch, Table

_JSON = (".json", ".jsonl", ".ndjson")


def matching_paths(path: str) -> list[Path]:
    """The files that a path stands for: itself, a folder's files, or a pattern's matches."""
    whole = Path(os.path.expanduser(path))
    if os.path.exists(whole) and not whole.is_dir():
        return [whole.absolute()]
    if not path or "\0" in path or re.match(r"\w\w+://", path):
        return []
    found = (
        [whole]
        if os.path.isdir(whole)
        else sorted(map(Path, glob.glob(str(whole), recursive=True)))
    )
    return [file.absolute() for each in found for file in _data_files(each)]


def _data_files(path: Path) -> Iterator[Path]:
    """Without the markers and checksums that Spark and others leave beside the data."""
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith((".", "_")) and not (child.is_symlink() and child.is_dir()):
            yield from _data_files(child)


def file_table(path: str, options: Options, expected: Expected) -> Table:
    name = printable(path)
    if path == "-":
        return _one_file(File.copy_of(sys.stdin.buffer, "standard input"), options, expected)
    try:
        paths = matching_paths(path)
        if len(paths) == 1 and not paths[0].is_file():
            with paths[0].open("rb") as pipe:
                return _one_file(File.copy_of(pipe, name), options, expected)
    except OSError as error:
        raise unreadable(name, error) from None
    if not paths:
        advice = (
            "rocfuse reads local files only: download it first."
            if "://" in path
            else "Check the path."
        )
        raise RocfuseError(f"No file found at {name}. {advice}")
    if os.path.isfile(os.path.expanduser(path)):
        return _one_file(File(paths[0], name), options, expected)
    return _many_files(
        [File(p, printable(os.path.relpath(p))) for p in paths], name, options, expected
    )


def _many_files(files: list[File], name: str, options: Options, expected: Expected) -> Table:
    parquet = [
        f.path for f in files if f.path.suffix.lower() == ".parquet" or f.start(4) == b"PAR1"
    ]
    if not parquet:
        return Chained([_one_file(file, options, expected) for file in files], name)
    from rocfuse.reading.formats.parquet import ParquetTable

    below = Path(os.path.commonpath([path.parent for path in parquet])).parent
    partitioned = any("=" in part for part in parquet[0].parent.relative_to(below).parts)
    return ParquetTable(parquet, name, partitioned=partitioned)


def _one_file(file: File, options: Options, expected: Expected) -> Table:
    """The content decides the format, since names mislead and a pipe has none."""
    start = file.start(8)
    if start.startswith(b"PK\x03\x04"):
        from rocfuse.reading.formats.workbook import workbook_table

        return workbook_table(file, options, expected)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise RocfuseError(
            f"{file.name} is an old or encrypted Excel file. Save it as .xlsx or CSV."
        )
    if start.startswith(b"PAR1") and not start[4:5].isalnum() and start[4:5] not in b",;\t|_ ":
        from rocfuse.reading.formats.parquet import ParquetTable

        return ParquetTable([file.path], file.name)
    file = file.as_text(options.encoding)
    with file.text() as stream:
        text = stream.read(65_536).lstrip()
    if re.match(r'\{\s*["}]|\[\s*[\[{\]]', text) or (text and file.path.suffix.lower() in _JSON):
        from rocfuse.reading.formats.json_records import json_table

        return json_table(file, options, expected)
    if re.match(r"(?i)(%[^\r\n]*[\r\n]\s*)*@relation", text):
        from rocfuse.reading.formats.arff import arff_table

        return arff_table(file)
    from rocfuse.reading.formats.delimited import delimited_table

    return delimited_table(file, options, expected)


class Chained(Table):
    """Files with the same columns, one after another."""

    streams = True

    def __init__(self, parts: list[Table], name: str) -> None:
        self._parts, self.columns = parts, parts[0].columns
        self.aliases, self.header = parts[0].aliases, parts[0].header
        if any(part.columns != self.columns for part in parts):
            raise RocfuseError(
                f"The files at {name} differ in their columns. Name one table's files."
            )

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        for part in self._parts:
            yield from part.batches(names)
