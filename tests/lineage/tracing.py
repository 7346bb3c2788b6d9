"""A draft of bronze to run SQL in, and short ways to say where a column comes from."""

import assay
from assay.lineage import trace

SEEDS = {"a": "id,x,y\n1,p,q\n", "b": "id,x,z\n1,r,s\n"}


def open_draft(folder, monkeypatch):
    """`seeds.a(id, x, y)` and `seeds.b(id, x, z)` are the sources."""
    (folder / "sql" / "seeds").mkdir(parents=True)
    for name, text in SEEDS.items():
        (folder / "sql" / "seeds" / f"{name}.csv").write_text(text)
    monkeypatch.chdir(folder)
    return assay.open_layer("bronze", folder / "out")


def traced(layer, sql):
    layer.execute(sql, quiet=True)
    return trace({layer.name: layer.record})


def origins(graph, table="bronze.t"):
    """For each column, its sources as `a.x b.z`, its note, or `?` if it is untraced."""

    def short(origin):
        sources = " ".join(f"{seed.removeprefix('seeds.')}.{column}" for seed, column in origin.sources)
        return "?" if origin.untraced else sources or origin.note

    return [short(graph.column(table, column)) for column in graph.columns(table)]
