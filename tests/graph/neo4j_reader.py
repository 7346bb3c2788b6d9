"""Reads import files by the rules of Neo4j's Operations Manual. It shares no code with what writes them."""

import datetime as dt
import os
import re
import subprocess
import tempfile
from pathlib import Path

FIELD = re.compile(r'(?:"((?:[^"]+|"")*+)"|([^,"\n]*))([,\n])')
HEADING = re.compile(r"(\w*):(\w+)(\[\])?(?:\((\w+)\))?")
TYPES = {
    "string": str,
    "long": int,
    "double": lambda text: float(re.fullmatch(r"-?([\d.]+(e[+-]?\d+)?|Infinity)|NaN", text)[0]),
    "boolean": lambda text: text == "true",
    "date": dt.date.fromisoformat,
    "localtime": dt.time.fromisoformat,
    "localdatetime": lambda text: dt.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f"),
    "datetime": lambda text: dt.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z"),
}


def arguments(folder, *given):
    """What import.sh hands to neo4j-admin, whose place a script that prints its arguments takes."""
    with tempfile.TemporaryDirectory() as tools:
        (Path(tools) / "neo4j-admin").write_text('#!/bin/sh\nprintf "%s\\n" "$PWD" "$@"\n')
        (Path(tools) / "neo4j-admin").chmod(0o755)
        path = {"PATH": f"{tools}:{os.environ['PATH']}"}
        place, *words = subprocess.check_output(
            [folder / "import.sh", *given], env=path, text=True
        ).splitlines()
    assert Path(place).samefile(folder)
    return words


def _records(file, multiline):
    text, place, record = file.read_bytes().decode(), 0, []
    while place < len(text):
        found = FIELD.match(text, place)
        quoted, bare, end = found.groups()
        assert multiline or "\n" not in (quoted or "")
        record.append((bare.strip() or None) if quoted is None else quoted.replace('""', '"'))
        place = found.end()
        if end == "\n":
            yield record
            record = []


def _entities(file, options):
    delimiter = chr(int(options["--array-delimiter"].removeprefix("U+"), 16))
    header, *records = _records(file, options.get("--multiline-fields") == "true")
    headings = [HEADING.fullmatch(heading).groups() for heading in header]
    for record in records:
        entity = {}
        for (name, kind, is_array, space), text in zip(headings, record, strict=True):
            if text is None:
                continue
            if kind.endswith("ID"):
                entity[f":{kind}"] = (space, text)
            elif kind == "LABEL":
                entity[":LABEL"] = text.split(delimiter)
            else:
                entity[name] = [*map(TYPES[kind], text.split(delimiter))] if is_array else TYPES[kind](text)
        yield entity


def read(folder):
    """The nodes by label and the relationships by type. A repeated or missing id fails, as in the import."""
    words = arguments(folder)
    assert words[:4] == ["database", "import", "full", "neo4j"]
    pairs = [word.split("=", 1) for word in words[4:]]
    assert ["--id-type", "string"] in pairs
    found = {"--nodes": {}, "--relationships": {}}
    for option, value in pairs:
        if option in found:
            name, file = value.split("=")
            found[option][name] = list(_entities(folder / file, dict(pairs)))
    nodes, edges = found.values()
    ids = [node.pop(":ID") for group in nodes.values() for node in group]
    ends = {edge[end] for group in edges.values() for edge in group for end in (":START_ID", ":END_ID")}
    assert len(set(ids)) == len(ids) and ends <= set(ids)
    return nodes, edges
