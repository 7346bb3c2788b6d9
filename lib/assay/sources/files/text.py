"""A file's text: in which encoding, line by line, and never more of a line than the limit."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager

import webencodings

from assay.core.errors import AssayError
from assay.sources.files.archives import File, WrongEncoding, open_bytes
from assay.sources.files.limits import LONGEST_ROW

PIECE = 1 << 20


def encoding_of(file: File, stated: str) -> str:
    """A byte order mark goes before the stated encoding, and so do accents that are all valid UTF-8."""
    if stated.startswith("utf-32"):  # its mark starts as UTF-16's does
        return stated
    with open_bytes(*file) as data:
        fallback = webencodings.Encoding(stated, codecs.lookup(stated))
        _, found = webencodings.decode(data.read(3), fallback)
    if found is not fallback:
        return "utf-8" if found.name == "utf-8" else "utf-16"
    return "utf-8" if not stated.startswith("utf-") and _is_utf8_beyond_ascii(file) else stated


def _is_utf8_beyond_ascii(file: File) -> bool:
    """Nearly any bytes pass for cp1252, so a file that was saved as UTF-8 would be garbled in silence."""
    with open_bytes(*file) as data:
        pieces = codecs.iterdecode(iter(lambda: data.read(PIECE), b""), "utf-8")
        try:
            return sum(not piece.isascii() for piece in pieces) > 0
        except UnicodeDecodeError:
            return False


@contextmanager
def open_text(file: File, encoding: str) -> Iterator[io.TextIOWrapper]:
    """Bytes that do not decode come through as surrogates, so that the caller can name their line."""
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    with open_bytes(*file) as data:
        try:
            yield io.TextIOWrapper(data, codec, errors="surrogateescape", newline="")
        except UnicodeError:
            raise WrongEncoding(file.name, encoding) from None


def lines(file: File, encoding: str) -> Iterator[str]:
    with open_text(file, encoding) as text:
        number = 0
        while line := text.readline(LONGEST_ROW):
            number += 1
            if len(line) == LONGEST_ROW:
                raise AssayError(
                    f"{file.name}, line {number}: the line is too long."
                    f" The limit is {LONGEST_ROW // 10**6} MB."
                )
            yield line


def pieces(file: File, encoding: str) -> Iterator[str]:
    """Many whole lines at a time, for a search that need not look at each."""
    with open_text(file, encoding) as text:
        while piece := text.read(PIECE):
            rest = text.readline(LONGEST_ROW)
            if len(rest) == LONGEST_ROW:
                for _ in lines(file, encoding):  # which names the line
                    pass
            yield piece + rest
