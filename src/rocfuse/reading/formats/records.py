"""JSON Lines, and JSON that holds a list of records."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from rocfuse.common.errors import RocfuseError
from rocfuse.reading.formats.grid import Block, GridTable, blocks_of
from rocfuse.reading.formats.streams import MAX_LINE, File, line_too_long, survey
from rocfuse.reading.numbers import DecimalMarks
from rocfuse.reading.options import Expected, Options
from rocfuse.reading.table import check_width, loosely

MAX_DOCUMENT = 50_000_000  # characters; unlike JSON Lines, one document is parsed whole
MAX_NESTING = 20


class _Number(str):
    """A decimal as it was written, so that 1.10 stays 1.10."""


_DECODER = json.JSONDecoder(parse_float=_Number)  # json.loads would build one for each line


class RecordsTable(GridTable):
    def __init__(self, file: File, options: Options, expected: Expected) -> None:
        self._expected = set(map(loosely, expected.names))
        self._file, self._encoding = file, survey(file, options.encoding, lines=False)
        self._whole = self._document()
        self.unit = "line" if self._whole is None else "record"
        keys: dict[str, str] = {}
        for _, record in self._records():  # a key may first appear in the last record
            keys |= record
            check_width(len(keys))
        if not keys:
            raise RocfuseError(f"{file.name} holds no records. It needs one for each case.")
        super().__init__(file.name, list(keys), DecimalMarks(options.decimal))

    def _document(self) -> list[Any] | None:
        """The records, if the file is one JSON document rather than one on each line."""
        with self._file.text(self._encoding) as stream:
            text = stream.read(MAX_DOCUMENT + 1)
        first, *rest = re.split(r"[\r\n]", text.strip(), maxsplit=1)
        if first.startswith("{") and first.rstrip().endswith("}") and rest:
            return None
        if len(text) > MAX_DOCUMENT:
            raise RocfuseError(
                f"{self._file.name} is one JSON document of more than {MAX_DOCUMENT // 10**6} MB, "
                "which is the limit. Save it as JSON Lines, which has none."
            )
        return _records_in(self._parse(text, 0), self._expected)

    def _parse(self, text: str, lines_before: int) -> Any:
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError as error:
            raise self._file.damaged(f"{error.msg} in line {lines_before + error.lineno}") from None
        except (RecursionError, ValueError):
            raise self._too_deep() from None

    def _too_deep(self) -> RocfuseError:
        return RocfuseError(
            f"{self._file.name} is nested more than {MAX_NESTING} deep, or has a number of "
            "thousands of digits. Export flat records."
        )

    def _records(self) -> Iterator[tuple[int, dict[str, str]]]:
        for place, record in self._lines() if self._whole is None else enumerate(self._whole, 1):
            if not isinstance(record, dict):
                raise RocfuseError(
                    f"In {self._file.name}, {self.unit} {place} is not an object such as "
                    '{"label": 1, "scanner": 0.7}. Give one object for each case.'
                )
            yield place, dict(self._flat(record, "", 0))

    def _lines(self) -> Iterator[tuple[int, Any]]:
        with self._file.text(self._encoding) as stream:
            for line, text in enumerate(iter(lambda: stream.readline(MAX_LINE), ""), 1):
                if len(text) == MAX_LINE:
                    raise line_too_long(self._file)
                if text.strip():
                    yield line, self._parse(text.strip(), line - 1)

    def _flat(self, record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
        """Nested objects become columns such as scores.a."""
        if depth > MAX_NESTING:
            raise self._too_deep()
        for key, value in record.items():
            if isinstance(value, dict):
                yield from self._flat(value, f"{prefix}{key}.", depth + 1)
            else:
                text = (
                    value
                    if isinstance(value, str)
                    else ""
                    if value is None
                    else self._spelled(value, depth)
                )
                yield _valid(prefix + key), _valid(text)

    def _spelled(self, value: Any, depth: int) -> str:
        if depth > MAX_NESTING:
            raise self._too_deep()
        if isinstance(value, list):
            return f"[{', '.join(self._spelled(item, depth + 1) for item in value)}]"
        if isinstance(value, dict):
            pairs = (f"{json.dumps(k)}: {self._spelled(v, depth + 1)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        return value if isinstance(value, _Number) else json.dumps(value)

    def blocks(self) -> Iterator[Block]:
        rows = ((n, [record.get(key, "") for key in self.header]) for n, record in self._records())
        return blocks_of(rows, self.unique, padded=True)


def _valid(text: str) -> str:
    """JSON can spell half a character, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _records_in(document: Any, expected: set[str]) -> list[Any]:
    """Also takes {"data": [...]}, and the layouts by column or by index that pandas writes."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if (
        isinstance(document.get("columns"), list)
        and isinstance(document.get("data"), list)
        and not lists
    ):
        return [
            dict(zip(map(str, document["columns"]), row, strict=False))
            if isinstance(row, list)
            else row
            for row in document["data"]
        ]
    named = bool(expected & set(map(loosely, document)))  # then its keys are the columns
    if len(lists) == 1 and not named:
        return lists[0]
    if values and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        if not named and expected & set(map(loosely, values[0])):
            return values
        return [{name: column[row] for name, column in document.items()} for row in values[0]]
    return [document]
