"""JSON is read a piece at a time, and must come out the same wherever a piece ends."""

import json
import random

import pytest

from assay import AssayError
from assay.core import database
from assay.sources import Json
from assay.sources.files import text
from assay.sources.files.archives import File
from assay.sources.structured import json_stream, jsonfiles, jsonrows
from assay.sources.target import Target


def read(tmp_path, content, layout):
    (path := tmp_path / "t.json").write_text(content, encoding="utf-8")
    return [
        json.loads(jsonrows.as_json(row, "t.json")) for row in jsonrows.records(File(path, "t.json"), layout)
    ]


def invented(chance, depth=0):
    if depth < 3 and chance.random() < 0.3:
        items = [invented(chance, depth + 1) for _ in range(chance.randrange(4))]
        return items if chance.random() < 0.5 else {f"k{n}": item for n, item in enumerate(items)}
    return chance.choice([None, True, -12.5e-30, 10**30, 'é"\\]},' * chance.randrange(9), "😀"])


@pytest.mark.parametrize("piece", [1, 7, 64])
def test_rows_do_not_depend_on_where_the_pieces_end(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(text, "PIECE", piece)
    chance = random.Random(piece)
    rows = [{"a": invented(chance), "b": invented(chance)} for _ in range(200)]
    wrapped = {"n": 12345678901234567890123456789.5, "in": {"other": [1], "rows": rows}, "z": 1}
    assert read(tmp_path, json.dumps(rows, indent=1), Json()) == rows
    assert read(tmp_path, "\n".join(map(json.dumps, rows)), Json()) == rows
    assert read(tmp_path, json.dumps(wrapped, ensure_ascii=False), Json("in.rows")) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"a": 1},\n{"a": 2}', "line 2: this is not JSON, or is cut short"),
        ('[{"a": 1}\n{"a": 2}]', "line 2: this is not JSON"),
        ('[{"a": 1},\n]', "line 2: this is not JSON"),
        ('\n\n{"a": "' + "x" * 5000, "line 3: the record is too long"),
    ],
    ids=["cut", "no comma", "last comma", "long"],
)
def test_a_fault_is_named_by_its_line(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(text, "PIECE", 4)
    monkeypatch.setattr(json_stream, "LONGEST_RECORD", 1000)
    with pytest.raises(AssayError, match=f"t.json, {message}"):
        read(tmp_path, content, Json())


@pytest.mark.parametrize(
    "sizes", [[], [1] * 45, [1, 40_000_000, 1]], ids=["no rows", "several batches", "large"]
)
def test_each_row_reaches_the_table(tmp_path, sizes):
    (path := tmp_path / "t.json").write_text(json.dumps([{"a": "x" * size, "b": True} for size in sizes]))
    with database.open_connection() as con:
        jsonfiles.load(Target(con, "memory", "t", ["a", "b"], [File(path, "t.json")], tmp_path), Json())
        assert con.execute("SELECT length(a), b FROM t").fetchall() == [(size, "true") for size in sizes]


def test_values_stay_as_written_and_in_their_rows_when_keys_come_late(tmp_path):
    lines = ["{}"] * 600 + ['{"a": 1.10, "c": [1E2, -0]}', '{"b": "1", "a": null}'] * 300
    (path := tmp_path / "t.json").write_text("\n".join(lines))
    with database.open_connection() as con:
        jsonfiles.load(Target(con, "memory", "t", ["a", "b", "c"], [File(path, "t.json")], tmp_path), Json())
        assert con.execute("FROM t").fetchall() == (
            [(None, None, None)] * 600 + [("1.10", None, "[1E2,-0]"), (None, "1", None)] * 300
        )
