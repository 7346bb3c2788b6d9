"""Files in the place of those that a notebook's SQL writes, so that a test's rows replace no real ones."""

import glob
import re
import shutil
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.sql_text import Token, literal, tokens
from assay.record.query_uses import respelt

_BEFORE_WRITTEN = ("to", "database", "attach", "exists", "replace")
_READER = re.compile(r"read_\w+|\w+_scan")
_KIND = re.compile(r"(?:duckdb:|sqlite:)?", re.IGNORECASE)  # ATTACH takes one before a path


def is_export(sql: str) -> bool:
    words = [token.word for token in tokens(sql) if not token.depth]
    return words[:1] == ["export"] or (words[:1] == ["copy"] and "to" in words and words[1] != "from")


class StandInFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._paths = folder, dict[str, Path]()
        self._has_left_out = False

    def redirected(self, sql: str) -> str | None:
        """The statement with the stand-ins of all that has been written so far, also where it reads them.

        None for an export whose path is computed, which can have no stand-in.
        """
        written = _path_of(sql) if is_export(sql) else _attached_for_writing(sql)
        if is_export(sql) and not written:
            self._has_left_out = True
            return None
        if self._has_left_out and _reads_a_computed_path(sql):
            raise AssayError(
                "run_model leaves out an export to a computed path, and a later statement may read that file."
                " Spell the path out, or write it with Jinja."
            )
        if written and written not in self._paths:
            self._paths[written] = path = self._folder / str(len(self._paths)) / Path(written).name
            path.parent.mkdir()
            if not is_export(sql) and Path(written).expanduser().is_file():
                shutil.copyfile(Path(written).expanduser(), path)
        changes = {token: literal(text) for token in _paths_in(sql) if (text := self._stand_in(token))}
        return respelt(sql, changes) if changes else sql

    def _stand_in(self, token: Token) -> str | None:
        """A folder that was exported to may hold other files, which are read where they are."""
        kind, text = _kind_and_path(token)
        for real, path in reversed(self._paths.items()):
            if f"{text}/".startswith(f"{real}/"):
                rest = text.removeprefix(real)
                if not rest or glob.has_magic(rest) or Path(f"{path}{rest}").exists():
                    return f"{kind}{path}{rest}"
        return None


def _paths_in(sql: str) -> Iterator[Token]:
    """The texts that stand where a path does. Any other is a value, whatever it equals."""
    before = ["", ""]
    for token in tokens(sql):
        is_read = before[-1] == "(" and _READER.fullmatch(before[-2])
        if token.is_string and (is_read or before[-1] in ("from", "join", *_BEFORE_WRITTEN)):
            yield token
        if not (is_read and (token.is_string or token.word in ("[", ","))):  # it may be a list of paths
            before.append(token.word)


def _reads_a_computed_path(sql: str) -> bool:
    shape = " ".join("'" if token.is_string else token.word for token in tokens(sql))
    return bool(re.search(rf"\b(?:{_READER.pattern}) \( (?!' [,)]|\[ ')", shape))


def _path_of(sql: str) -> str | None:
    """That of an export or an ATTACH, if it is spelt out."""
    pairs = pairwise(tokens(sql))
    named = (t for before, t in pairs if t.is_string and not t.depth and before.word in _BEFORE_WRITTEN)
    return next((_kind_and_path(token)[1] for token in named), None)


def _attached_for_writing(sql: str) -> str | None:
    words = [token.word for token in tokens(sql)]
    is_read_only = any(one == "read_only" and value in (")", ",", "true") for one, value in pairwise(words))
    if words[:1] != ["attach"] or is_read_only:
        return None
    path = _path_of(sql)
    if path is None or re.match(r"\w\w+:|.*=", path):
        raise AssayError(
            "run_model gives a stand-in only to a database in a file whose path is spelt out."
            " ATTACH any other with (READ_ONLY)."
        )
    return None if path.startswith(":memory:") else path


def _kind_and_path(token: Token) -> tuple[str, str]:
    text = token.text[1:-1].replace("''", "'")
    kind = _KIND.findall(text)[0]
    return kind, text.removeprefix(kind).rstrip("/")
