"""From a path to a table. A new format is one module in `formats` and one test in `_one_file`.

A path is only ever a path on this machine: never a URL, never SQL.
"""

import glob
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from rocfuse.common.errors import RocfuseError
from rocfuse.common.wording import printable
from rocfuse.reading.formats.arff import arff_table
from rocfuse.reading.formats.delimited import delimited_table
from rocfuse.reading.formats.json_records import json_table
from rocfuse.reading.formats.parquet import ParquetTable
from rocfuse.reading.formats.streams import File, unreadable
from rocfuse.reading.formats.workbook import workbook_table
from rocfuse.reading.options import Expected, Options
from rocfuse.reading.table import Chained, Table

_JSON = (".json", ".jsonl", ".ndjson")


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
        advice = "Check the path."
        if "://" in path:
            advice = "rocfuse reads local files only: download it first."
        raise RocfuseError(f"No file found at {name}. {advice}")
    if os.path.isfile(os.path.expanduser(path)):
        return _one_file(File(paths[0], name), options, expected)
    files = [File(each, printable(os.path.relpath(each))) for each in paths]
    parquet = [f.path for f in files if f.path.suffix.lower() == ".parquet" or _is_parquet(f)]
    if not parquet:
        parts = [_one_file(file, options, expected) for file in files]
        if any(part.columns != parts[0].columns for part in parts):
            raise RocfuseError(
                f"The files at {name} differ in their columns. Name one table's files."
            )
        return Chained(parts)
    below = Path(os.path.commonpath([each.parent for each in parquet])).parent
    partitioned = any("=" in part for part in parquet[0].parent.relative_to(below).parts)
    return ParquetTable(parquet, name, partitioned=partitioned)


def _is_parquet(file: File) -> bool:
    """Rather than text whose first column is PAR1 or PAR12."""
    return bool(re.match(rb"PAR1[^\w,;\t| ]", file.start(5)))


def _one_file(file: File, options: Options, expected: Expected) -> Table:
    """The content decides the format, since names mislead and a pipe has none."""
    if _is_parquet(file):
        return ParquetTable([file.path], file.name)
    start = file.start(4)
    if start == b"PK\x03\x04":
        return workbook_table(file, options, expected)
    if start == b"\xd0\xcf\x11\xe0":
        raise RocfuseError(
            f"{file.name} is an old or encrypted Excel file. Save it as .xlsx or CSV."
        )
    file = file.as_text(options.encoding)
    with file.text() as stream:
        text = stream.read(65_536).lstrip()
    if re.match(r'\{\s*["}]|\[\s*[\[{\]]', text) or (text and file.path.suffix.lower() in _JSON):
        return json_table(file, options, expected)
    if re.match(r"(?i)(%[^\r\n]*[\r\n]\s*)*@relation", text):
        return arff_table(file)
    return delimited_table(file, options, expected)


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
