"""The SVG: what it holds, and how it is laid out."""

from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest
from tracing import open_draft, traced

import assay
from assay.checks import unique
from assay.core.sql_text import quote
from assay.lineage import trace
from assay.lineage.layout import arrange, crossings, downwards
from assay.lineage.picture import Arrow, Box, svg
from assay.sources import Layout, Publisher, fetch
from support import MARKUP


def edges(picture):
    found = ElementTree.fromstring(picture).findall(".//*[@data-from]")
    return {(edge.get("data-from"), edge.get("data-to")): "stroke-dasharray" in edge.attrib for edge in found}


def test_names_are_text_and_a_table_that_only_filters_is_dashed(tmp_path, monkeypatch):
    name = f'"{MARKUP}'
    graph = traced(
        open_draft(tmp_path, monkeypatch),
        f"CREATE TABLE bronze.{quote(name)} AS FROM seeds.a SEMI JOIN seeds.b USING (id)",
    )
    picture = graph.svg(href=lambda table: f"#{table}")
    (link,) = ElementTree.fromstring(picture).findall("{*}a")
    assert (link.get("data-table"), link.get("href")) == (f"bronze.{name}", f"#bronze.{name}")
    assert "<img" not in picture
    assert edges(picture) == {("seeds.a", f"bronze.{name}"): False, ("seeds.b", f"bronze.{name}"): True}


def test_many_files_are_one_box_and_the_quarantine_has_no_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    files = ["1.csv", "2.csv", "3.csv"]
    for file in files:
        Path("in", file).write_text(f"id\n{file[0]}\n")
    fetch("in", "out", publisher=Publisher("Acme"), files={"t": "*.csv"})
    bronze = assay.open_layer("bronze", "out")
    bronze.load("t", ["id"], Layout(), file_column="file")
    bronze.check("t", unique("id"))
    bronze.publish()
    silver = assay.open_layer("silver", "out")
    silver.execute("CREATE TEMP VIEW staged_t AS SELECT id, raw AS original FROM bronze.t AS raw")
    silver.cleanse("t", key="id")
    silver.execute("CREATE TABLE silver.t AS FROM clean_t")
    graph = trace({"bronze": bronze.record, "silver": silver.record})

    assert graph.parents("bronze.t") == files
    assert graph.column("silver.t", "id").sources == [(file, "id") for file in files]
    assert graph.column("bronze.t", "file").sources[0] == ("1.csv", "(file name)")
    assert list(edges(graph.svg())) == [("1.csv, 2.csv, 3.csv", "bronze.t"), ("bronze.t", "silver.t")]
    assert 'data-table="silver.quarantine"' in graph.svg()


def test_lines_that_can_be_untangled_are():
    columns = [[f"{side}{n}" for n in range(30)] for side in "abc"]
    links = [(f"{a}{n}", f"{b}{n * 7 % 30}") for a, b in ("ab", "bc") for n in range(30)]
    assert crossings(columns, links) > 100
    assert crossings(arrange(columns, links, []), links) == 0


def test_lines_within_a_layer_run_downwards_unless_they_form_a_ring():
    assert downwards(["c", "a", "x", "b"], [("a", "b"), ("b", "c")]) == ["a", "b", "c", "x"]
    assert downwards(["a", "b"], [("a", "b"), ("b", "a")]) == ["a", "b"]


@pytest.mark.parametrize("tables", [0, 1, 30])
def test_boxes_never_overlap_or_leave_the_picture(tables):
    nodes = [Box(f"{kind}.t{'x' * n}", kind) for kind in ("bronze", "silver", "gold") for n in range(tables)]
    lines = [Arrow(a.name, b.name) for a, b in list(combinations(nodes, 2))[::41]]
    root = ElementTree.fromstring(svg(nodes, lines, None, None))
    _, _, width, height = map(int, root.get("viewBox").split())
    boxes = [[int(r.get(key)) for key in ("x", "y", "width", "height")] for r in root.findall("*/{*}rect")]
    assert len(boxes) == len(nodes)
    assert all(x + w <= width and y + h <= height for x, y, w, h in boxes)
    assert all(a[0] + a[2] < b[0] or a[1] + a[3] < b[1] for a, b in combinations(sorted(boxes), 2))
