"""Invented files that are too large for `assay new`."""

import gzip

import pytest
from generated import Generated, zipped

from assay import AssayError

PAST_A_LIMIT = {
    "line.csv": (lambda: "id,v\n1," + "x" * 2_100_000 + "\n", "line 2: the line is too long"),
    "line.csv.gz": (lambda: gzip.compress(b"id,v\n1,") + gzip.compress(b"x" * 10**7) * 300, "too long"),
    "deep.json": (lambda: '[{"a":' + "[" * 200 + "]" * 200 + "}]", "nested more than 100"),
    "deeper.json": (lambda: '{"a":' * 100_000 + "1" + "}" * 100_000, "nested more than 100"),
    "wide.csv": (lambda: ",".join(f"c{n}" for n in range(10_001)) + "\n", "the limit is 10,000"),
    "cut.zip": (lambda: zipped({"t.csv": "a,b\n"})[:40], "damaged"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    content, message = PAST_A_LIMIT[name]
    with pytest.raises(AssayError, match=f"{name}.*{message}"):
        Generated(tmp_path, {name: content()})


@pytest.mark.parametrize("name", ["t.zip", "t.csv.gz"])
def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr("assay.sources.files.limits.ALWAYS_UNPACKED", 1000)
    rows = b"a,b\n" + b"x,1\n" * 500_000
    with pytest.raises(AssayError, match=f"{name} unpacks to more than"):
        Generated(tmp_path, {name: zipped({"t.csv": rows}) if name == "t.zip" else gzip.compress(rows)})
