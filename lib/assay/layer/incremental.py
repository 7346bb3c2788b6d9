"""Whether the tables of a kept layer may be merged into, and what the merges changed."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import Table, as_text
from assay.core.options import tell_user
from assay.core.sql_text import quote
from assay.core.workbook import Workbook

if TYPE_CHECKING:
    from assay.layer.layer import Layer

ACTIONS = ("inserted", "updated", "deleted")


def model_of(workbook: Workbook, layer: str) -> str:
    """A digest of the macros, the seeds, and the saved `%%sql` cells as far as the layer's notebook."""
    files = [*workbook.macro_files, *sorted(workbook.sql.glob("seeds/*.csv"))]
    texts = [path.read_text(encoding="utf-8-sig") for path in files]
    for path in workbook.notebooks:
        cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
        code = ["".join(cell["source"]).strip() for cell in cells if cell["cell_type"] == "code"]
        texts += [source for source in code if source.startswith("%%sql")]
        if any(re.search(rf"open_layer\(\s*['\"]{layer}\b", source) for source in code):
            break
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def merge_or_rebuild(layer: "Layer", settings: Mapping[str, Any]) -> None:
    """Empty the draft, unless its tables were made by this model, from this kind of source, with `settings`.

    A setting of None cannot be told for this source, and is taken to be what it was.
    """
    if not layer.keep:
        raise AssayError(f'Only a kept layer can be merged into: open_layer("{layer.name}", out, keep=True).')
    # A layer that was last reworked by hand has no basis, and is rebuilt.
    record = layer.record
    was = record.basis or (layer.previous.basis if layer.previous else {})
    now = {
        "the source": "invented" if (record.source or {}).get("invented") else "real",
        **{name: was.get(name) if value is None else str(value) for name, value in settings.items()},
        "the model": model_of(layer.workbook, layer.name),
    }
    reasons = [
        "the model has changed" if name == "the model" else f"{name} was {was[name]} and is now {value}"
        for name, value in now.items()
        if was.get(name) not in (None, value)
    ]
    tables = database.relations(layer.con, layer.name)
    if tables and was and not reasons:
        _say(f"Merging into the published {layer.name}.")
    elif tables:
        _say(f"Rebuilding {layer.name}: {'; '.join(reasons) or 'it was not built for merging'}.")
        recorded = len(record.statements)
        for table, kind in tables.items():
            layer.execute(f"DROP {kind} {quote(layer.name, table)}")
        del record.statements[recorded:]
    else:
        _say(f"Building {layer.name} from nothing.")
    record.basis = now
    if reasons or not was:
        layer.rebuilt_after = layer.previous.build_id if layer.previous else None
    # The same cells are about to run again, so the earlier runs' statements and checks would only pile up.
    del record.statements[: layer.carried]
    layer.carried, layer.check_state.inherited = 0, []


def changes(layer: "Layer", keys: Mapping[str, str]) -> Table:
    """Record and report how each table differs from the published one, row by row under its key."""
    if not layer.is_published:
        layer.record.changes = {table: _count(layer, table, key) for table, key in keys.items()}
    for table, counts in layer.record.changes.items():
        tell_user(f"{layer.name}.{table}: {', '.join(f'{counts[a]:,} {a}' for a in ACTIONS)}")
    rows = [[table, *(f"{counts[a]:,}" for a in ACTIONS)] for table, counts in layer.record.changes.items()]
    return Table(["table", *ACTIONS], rows)


def _count(layer: "Layer", table: str, key: str) -> dict[str, int]:
    draft, key = quote(layer.name, table), quote(key)
    is_merged = layer.previous and layer.previous.build_id != layer.rebuilt_after
    before = quote("previous", table) if is_merged else f"(FROM {draft} LIMIT 0)"
    counts = database.one(
        layer.con,
        f"""SELECT
            count(*) FILTER (_old.{key} IS NULL),
            count(*) FILTER (_old.{key} = _new.{key} AND _old IS DISTINCT FROM _new),
            count(*) FILTER (_new.{key} IS NULL)
        FROM {draft} AS _new FULL JOIN {before} AS _old ON _old.{key} = _new.{key}""",
    )
    return dict(zip(ACTIONS, counts, strict=True))


def _say(line: str) -> None:
    print(line := as_text(line, 400))
    tell_user(line)
