"""Reading what Assay 0.1.0 stored. Its entries had no parse, and its tables no fingerprints."""

from typing import Any

from assay.record.fingerprints import State, is_relation

Json = dict[str, Any]


def upgraded(record: Json) -> Json:
    layer, notebook = record["layer"], record.get("notebook")
    own = {f"{layer}.{table.lower()}": f"{record['build_id']} {table}" for table in record.get("columns", {})}
    placed = {"notebook": notebook, "cell": None}

    def check(old: Json) -> Json:
        return _check(old) | {
            "fingerprints": {k: v for k, v in own.items() if k.partition(".")[2] in old["reads"]}
        }

    return record | {
        "fingerprints": own,
        "statements": [placed | entry for entry in _parsed(layer, record["statements"], record["macros"])],
        "trials": [],  # only Spark read them, and it wants a run of the same Assay
        "notebook": None,
        "checks": [check(old) | {"notebook": notebook} for old in record["checks"]],
        "loads": {
            t: load | {"warnings": [*map(check, load["warnings"])]} for t, load in record["loads"].items()
        },
    }


def _parsed(layer: str, statements: list[Json], macros: list[Json]) -> list[Json]:
    state, entries = State(layer, homes=("memory", layer)), []
    for macro in macros:
        state.define(f'CREATE MACRO "{macro["name"]}"() AS {kind}{macro["sql"]}' for kind in ("TABLE ", ""))
    for old in statements:
        effect = state.effect(old["sql"])
        state.apply(effect)
        reads, writes = sorted(effect.reading.named), [*filter(is_relation, effect.writes)]
        entries.append(
            old | {"kind": effect.kind, "reads": reads, "writes": writes, "empty_if": effect.empty_if}
        )
    return entries


def _check(old: Json) -> Json:
    """It was told by its default name that a check had proven a key."""
    rule, _, rest = old["name"].partition("(")
    is_key = (
        rule in ("unique", "unique_combination_of_columns")
        and rest.endswith(")")
        and not set("([") & set(rest)
    )
    key = old["columns"] if is_key and old["examined"] and not old["failed"] else []
    return {"key": key, "fingerprints": {}} | old


def upgraded_run(run: Json) -> Json:
    return (
        run | {"checks": [_check(check) for check in run.get("checks", [])]} if isinstance(run, dict) else run
    )
