"""Files in the place of those that a notebook's SQL writes, so that a test's rows replace no real ones."""

import shutil
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.sql_text import Token, literal, tokens
from assay.record.query_uses import respelt

_BEFORE_WRITTEN = ("to", "database", "attach", "exists")


def is_export(sql: str) -> bool:
    words = [token.word for token in tokens(sql) if not token.depth]
    return words[:1] == ["export"] or (words[:1] == ["copy"] and "to" in words)


class StandInFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._paths = folder, dict[str, Path]()

    def redirected(self, sql: str) -> str:
        """The statement with the stand-ins of all that has been written so far, also where it reads them."""
        if (written := _written_by(sql)) and written not in self._paths:
            self._paths[written] = path = self._folder / str(len(self._paths)) / Path(written).name
            path.parent.mkdir()
            if not is_export(sql) and Path(written).expanduser().is_file():
                shutil.copyfile(Path(written).expanduser(), path)
        changes = {
            token: literal(f"{path}{_text(token).removeprefix(real)}")
            for real, path in self._paths.items()
            for token in _paths_in(sql)
            if f"{_text(token)}/".startswith(f"{real}/")
        }
        return respelt(sql, changes) if changes else sql


def _paths_in(sql: str) -> Iterator[Token]:
    """The texts that stand where a path does. Any other is a value, whatever it equals."""
    before = ["", ""]
    for token in tokens(sql):
        is_read = before[-1] == "(" and before[-2].startswith("read_")
        if token.is_string and (is_read or before[-1] in ("from", "join", *_BEFORE_WRITTEN)):
            yield token
        before.append(token.word)


def _written_by(sql: str) -> str:
    """The path of an export, or of a database that is attached for writing."""
    found = tokens(sql)
    words = [token.word for token in found]
    if not is_export(sql) and (words[:1] != ["attach"] or "read_only" in words):
        return ""
    named = (
        t for before, t in pairwise(found) if t.is_string and not t.depth and before.word in _BEFORE_WRITTEN
    )
    path = next(map(_text, named), None)
    if path is None or (words[0] == "attach" and ("://" in path or "=" in path)):
        raise AssayError(
            "run_model writes only to stand-ins of files whose paths are spelt out. Attach any other database"
            f" READ_ONLY. It cannot run: {words[0].upper()} …"
        )
    return "" if path.startswith(":memory:") else path.rstrip("/")


def _text(token: Token) -> str:
    return token.text[1:-1].replace("''", "'")
