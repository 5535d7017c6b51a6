"""A file's bytes and text, whatever its compression and encoding."""

from __future__ import annotations

import atexit
import codecs
import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TextIO

from rocfuse.common.errors import RocfuseError, read_option, warn

MAX_LINE = 8_000_000  # bytes
_CHUNK = 1 << 20
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """For messages."""

    @classmethod
    def copy_of(cls, stream: IO[bytes], name: str) -> File:
        """A pipe can be read only once, and a table is read more often."""
        with tempfile.NamedTemporaryFile(prefix="rocfuse-", delete=False) as copy:
            atexit.register(Path(copy.name).unlink, missing_ok=True)
            shutil.copyfileobj(stream, copy)
        return cls(Path(copy.name), name)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        try:
            with self.path.open("rb") as stream:
                packed = stream.peek(2)[:2] == b"\x1f\x8b"
                yield gzip.GzipFile(fileobj=stream) if packed else stream  # type: ignore[misc]
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.damaged(f"its gzip data is cut short or corrupt: {error}") from None
        except OSError as error:
            raise RocfuseError(
                f"Cannot read {self.name}: {error.strerror}. Check the path."
            ) from None

    @contextmanager
    def text(self, encoding: str) -> Iterator[TextIO]:
        with self.binary() as stream:
            try:
                yield io.TextIOWrapper(stream, encoding, newline="")
            except UnicodeError:
                raise RocfuseError(
                    f"{self.name} is truncated, or is not {encoding} text throughout. Save it as "
                    f"UTF-8, or name its encoding with {read_option('encoding')}."
                ) from None

    def start(self, size: int = 4096) -> bytes:
        with self.binary() as stream:
            return stream.read(size)

    def damaged(self, cause: str) -> RocfuseError:
        return RocfuseError(
            f"{self.name} is truncated or damaged ({cause}). Copy or export it again."
        )

    def not_a_table(self) -> RocfuseError:
        return RocfuseError(
            f"{self.name} holds control bytes such as NUL: it is a binary file, not a table. "
            "Use CSV, TSV, Parquet, Excel (.xlsx), JSON or ARFF."
        )


def declared_encoding(start: bytes) -> str | None:
    """From a byte-order mark, or from the zero bytes that give UTF-16 away."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) <= len(start) / 100:
        return "utf-16-le" if odd else "utf-16-be"
    return None


def survey(file: File, given: str | None, *, lines: bool = True) -> str:
    """The file's encoding. All of it is read: the first accent may come on the last line."""
    encoding = given or declared_encoding(file.start())
    wide = bool(encoding) and codecs.lookup(encoding or "").name.startswith(("utf-16", "utf-32"))
    decoder, is_utf8, line = codecs.getincrementaldecoder("utf-8")(), True, 0
    with file.binary() as stream:
        while chunk := stream.read(_CHUNK):
            if b"\0" in chunk and not wide:
                raise file.not_a_table()
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
            line = line + len(chunk) if end < 0 else len(chunk) - end
            if lines and line > MAX_LINE:
                raise line_too_long(file)
            is_utf8 = is_utf8 and _decodes(decoder, chunk)
    if encoding or (is_utf8 and _decodes(decoder, b"")):
        return encoding or "utf-8"
    if sum(byte < 9 or 13 < byte < 26 for byte in file.start()) > 2:
        raise file.not_a_table()
    warn(
        f"{file.name} is not UTF-8, so it was read as Windows-1252. If its text looks wrong, name "
        f"the encoding with {read_option('encoding')}."
    )
    return "cp1252"


def _decodes(decoder: codecs.IncrementalDecoder, chunk: bytes) -> bool:
    try:
        decoder.decode(chunk, final=not chunk)
    except UnicodeDecodeError:
        return False
    return True


def line_too_long(file: File) -> RocfuseError:
    return RocfuseError(
        f"{file.name} has a line of more than {MAX_LINE // 10**6} MB, which is the limit. A table "
        "has one case on each line: check that this is the right file."
    )
