"""Files in the place of those that a notebook writes, so that a test's rows replace no real ones."""

import glob
import io
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import duckdb
import pandas as pd

from assay.core.errors import AssayError
from assay.core.sql_text import Token, literal, tokens
from assay.record.query_uses import respelt

_BEFORE_WRITTEN = ("to", "database", "attach", "exists", "replace")
_EXPORTS = ("write_csv", "to_csv", "write_parquet", "to_parquet")  # of a relation
_LOGS = ("-wal", ".wal")  # SQLite and DuckDB keep their latest rows beside the file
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
        if written:
            self._written(written, keeps=not is_export(sql))
        changes = {token: literal(text) for token in _paths_in(sql) if (text := self._stand_in(token))}
        return respelt(sql, changes) if changes else sql

    @contextmanager
    def in_python(self) -> Iterator[None]:
        """Meanwhile, what Python or a relation writes gets a stand-in too."""

        def opened(file: Any, mode: str = "r", *more: Any, **options: Any) -> Any:
            if isinstance(file, str | os.PathLike) and not options.get("opener"):  # as `tempfile` gives
                name, is_read = os.fspath(file), {*mode}.isdisjoint("wax+")
                file = self._paths.get(name, file) if is_read else self._written(name, keeps="w" not in mode)
            return real_open(file, mode, *more, **options)

        def exporting(write: Callable[..., None]) -> Callable[..., None]:
            return lambda rows, file_name, **how: write(
                rows, str(self._written(file_name, keeps=False)), **how
            )

        real_open, relation = io.open, duckdb.DuckDBPyRelation
        writers: dict[str, Any] = {name: exporting(getattr(relation, name)) for name in _EXPORTS}
        with (
            patch("builtins.open", opened),
            patch("io.open", opened),
            patch.multiple(relation, **writers),
            patch("duckdb.connect", self._connecting(duckdb.connect)),
            patch("sqlite3.connect", self._connecting(sqlite3.connect)),
            patch("sqlite3.dbapi2.connect", self._connecting(sqlite3.dbapi2.connect)),  # SQLAlchemy's way in
            patch.object(pd.DataFrame, "to_sql", _to_no_server),
        ):
            yield

    def _connecting(self, connect: Callable[..., Any]) -> Callable[..., Any]:
        def connected(database: Any = ":memory:", *more: Any, **options: Any) -> Any:
            name, _, query = os.fspath(database).removeprefix("file:").partition("?")
            is_read = options.get("read_only") or more[:1] == (True,) or re.search("mode=(ro|memory)", query)
            if name and not (name.startswith(":") or is_read):
                database = str(self._written(name, keeps=True))
            return connect(database, *more, **options)

        return connected

    def _written(self, name: str, *, keeps: bool) -> Path:
        """Its stand-in, which `keeps` what the real file has so far."""
        if Path(name).is_relative_to(self._folder):
            return Path(name)
        if name not in self._paths:
            path, real = self._folder / str(len(self._paths)) / Path(name).name, Path(name).expanduser()
            path.parent.mkdir()
            for end in (end for end in ("", *_LOGS) if keeps and Path(f"{real}{end}").is_file()):
                with io.FileIO(f"{real}{end}") as source, io.FileIO(f"{path}{end}", "w") as copy:
                    shutil.copyfileobj(source, copy)  # not by `open`, which may be redirected
            self._paths[name] = path
        return self._paths[name]

    def _stand_in(self, token: Token) -> str | None:
        """A folder that was exported to may hold other files, which are read where they are."""
        kind, text = _kind_and_path(token)
        for real, path in reversed(self._paths.items()):
            if f"{text}/".startswith(f"{real}/"):
                rest = text.removeprefix(real)
                if not rest or glob.has_magic(rest) or Path(f"{path}{rest}").exists():
                    return f"{kind}{path}{rest}"
        return None


def _to_no_server(frame: pd.DataFrame, name: str, con: Any, *more: Any, **options: Any) -> Any:
    """A server has no stand-in, so a write to one is left out."""
    url = str(getattr(getattr(con, "engine", None), "url", con))
    is_server = re.match(r"(?!sqlite|duckdb)[\w+]+://", url)
    return None if is_server else pd.core.generic.NDFrame.to_sql(frame, name, con, *more, **options)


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
