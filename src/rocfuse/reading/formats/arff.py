"""Weka's ARFF. SciPy's reader takes neither text attributes nor sparse rows, and names no line."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator

from rocfuse.common.errors import RocfuseError
from rocfuse.reading.formats.grid import Block, GridTable, blocks_of
from rocfuse.reading.formats.header import Row
from rocfuse.reading.formats.streams import File, survey
from rocfuse.reading.formats.tidy import check_widths
from rocfuse.reading.numbers import DecimalMarks
from rocfuse.reading.options import Options
from rocfuse.reading.table import check_width

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+(?:'((?:\\.|[^'\\])*)'|"([^"]*)"|([^\s{]+))\s*(.*)""")
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_BEFORE_COMMENT = re.compile(rf"(?:[^'\"%]+|{_QUOTED}|['\"]|(?<!\s)%)*+")


class ArffTable(GridTable):
    def __init__(self, file: File, options: Options) -> None:
        self._file, self._encoding = file, survey(file, options.encoding)
        names, kinds = [], []
        for _, text in self._lines():
            if text.lower().startswith("@data"):
                break
            if found := _ATTRIBUTE.match(text):
                names.append(found[1] or found[2] or found[3] or "")
                kinds.append(found[4])
                check_width(len(names))
        if not names:
            raise RocfuseError(f"{file.name} declares no @attribute. It may be truncated.")
        nominal = [kind.startswith("{") for kind in kinds]
        # What a sparse row leaves out is zero, which for a nominal attribute is its first value.
        firsts = [(_cells(kind.strip("{} ")) or [""])[0] for kind in kinds]
        self._zeros = [first if n else "0" for first, n in zip(firsts, nominal, strict=True)]
        super().__init__(file.name, names, DecimalMarks("."))
        self.categorical = frozenset(
            name for name, n in zip(self.unique, nominal, strict=True) if n
        )

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self._file.text(self._encoding) as stream:
            for line, text in enumerate(map(str.strip, stream), 1):
                if text and not text.startswith("%"):
                    yield line, text

    def _rows(self) -> Iterator[Row]:
        lines = self._lines()
        any(text.lower().startswith("@data") for _, text in lines)
        for line, text in lines:
            try:
                yield line, self._sparse(text) if text.startswith("{") else _cells(text)
            except (ValueError, IndexError, csv.Error):
                raise self._file.damaged(f"line {line} is not a row of ARFF") from None

    def _sparse(self, text: str) -> list[str]:
        cells = list(self._zeros)
        inside = text[1 : text.rindex("}")]
        for place, value in re.findall(r"""(\d+)\s+('[^']*'|"[^"]*"|[^,]+)""", inside):
            cells[int(place)] = value.strip().strip("'\"")
        return cells

    def blocks(self) -> Iterator[Block]:
        for block in blocks_of(self._rows(), self.unique, padded=False):
            check_widths(block, self.name)
            yield block


def _cells(text: str) -> list[str]:
    text = _BEFORE_COMMENT.match(text)[0].rstrip()  # type: ignore[index]
    quote = re.search(r"""(?:^|[,\t])\s*(['"])""", text)
    delimiter = "\t" if "\t" in text and "," not in re.sub(_QUOTED, "", text) else ","
    reader = csv.reader(
        [text],
        delimiter=delimiter,
        quotechar=quote[1] if quote else "'",
        escapechar="\\",
        skipinitialspace=True,
    )
    return next(reader, [])
