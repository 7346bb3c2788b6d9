"""What a draft starts from: nothing, the published layer, or the draft that an earlier notebook left."""

import re
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from assay.core import database, secrets
from assay.core.cells import code_cells
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.sql_text import literal, quote
from assay.core.workbook import Workbook
from assay.layer import set_aside
from assay.layer.drafts.disk_space import require_room
from assay.layer.drafts.draft import Draft
from assay.layer.history import history_rows
from assay.layer.history.incremental import accumulates
from assay.layer.notebooks import Share, code_behind, part_folder
from assay.layer.table_stats import TableStats
from assay.record import LAYERS, Record, published_records, staleness
from assay.record.entries import CheckResult, Parameters, Statement
from assay.record.layer_record import require_same_workbook
from assay.record.storage import layer_file
from assay.sources import ledger
from assay.sources.delivery import Delivery, as_moved
from assay.sources.forgetting import pending


@dataclass
class Start:
    record: Record  # the draft's own, with all that it takes over
    base: Record  # that of the tables which it begins with
    part: str | None = None  # the `build_id` of the earlier notebook's draft
    handed_on: Collection[str] = ()  # the tables of that draft
    carried: list[Statement] = field(default_factory=list)  # this notebook's own statements of earlier runs
    checked_elsewhere: set[str] = field(default_factory=set)  # tables that a later notebook will check

    def checks_that_stand(
        self, checked_now: Collection[str], stats: TableStats, notebook: str | None
    ) -> list[CheckResult]:
        """Those of other notebooks, and this one's last checks of a kept table that has no new ones."""
        return [
            check
            for check in self.base.checks
            if check["fingerprints"]
            and "notebook" in check
            and check["table"].lower() not in self.checked_elsewhere
            if not (check["notebook"] in (notebook, None) and check["table"].lower() in checked_now)
            if stats.has(check["table"])
            or (self.part and check["notebook"] != notebook and check["table"].startswith("temp."))
        ]


def new_record(
    name: str,
    workbook: Workbook,
    out: Path,
    inputs: dict[str, Record],
    previous: Record | None,
    parameters: Parameters,
) -> Record:
    require_same_workbook(inputs | published_records(out, LAYERS[LAYERS.index(name) :]), workbook.name)
    record = Record(name, workbook.name, uuid.uuid4().hex, continues=[previous.build_id if previous else ""])
    record.inputs = {layer: earlier.build_id for layer, earlier in inputs.items()}
    if name != LAYERS[0]:
        needed = LAYERS[LAYERS.index(name) - 1]
        if needed not in inputs:
            raise AssayError(f"{name.capitalize()} is made from {needed}, which is not published yet.")
        if outdated := staleness(inputs):
            raise AssayError(f"{outdated[0]} Run its notebook before this one.")
        record.source, record.parameters = inputs[needed].source, dict(inputs[needed].parameters)
        if record.source and needed == LAYERS[0]:  # with history, these are not the files last delivered
            record.source = {**record.source, "files": ledger.files_read(inputs[needed])}
        record.starved, record.forgettings = dict(inputs[needed].starved), inputs[needed].forgettings
    elif delivery := Delivery.current(out):
        record.source, record.parameters = delivery.provenance(), dict(delivery.parameters)
        require_room(out, record.source["files"])
    # max_rejected decides whether a build passes, never what it holds.
    secrets.known.update(secrets.in_parameters(parameters))
    shown = secrets.shown_parameters(parameters)
    record.parameters |= {key: value for key, value in shown.items() if key != "max_rejected"}
    return record


def delivery_of(out: Path, record: Record) -> Delivery:
    delivery = Delivery.current(out)
    if delivery is None:
        raise AssayError("Nothing has been fetched into this output folder. Run the download notebook first.")
    if delivery.provenance() != record.source:
        raise AssayError(
            "Other files were fetched after this draft was opened. Run this notebook from the top."
        )
    if Path(as_moved(delivery.location, delivery.nearby, out)).resolve() != Path(delivery.location).resolve():
        raise AssayError(
            "The project was moved or copied after its files were fetched. Run the download notebook again."
        )
    return delivery


def start(
    con: Connection,
    draft: Draft,
    workbook: Workbook,
    record: Record,
    previous: Record | None,
    share: Share,
    keep: bool,
    reusable: set[str],
) -> Start:
    """Put the draft's file in place, and attach it. The `reusable` tables are set aside in it."""
    name, out = record.layer, draft.out
    record.is_kept, record.collecting = keep, []
    record.plain = [share.name] if share.name and not keep else []
    if share.earlier:
        if why := why_part_is_stale(out, workbook, share, record, previous, None):
            raise AssayError(f"{why}. Run that notebook first, as far as {name}.publish().")
        part = published_records(part_folder(out, share.earlier), (name,))[name]
        draft.copy(layer_file(part_folder(out, share.earlier), name))
        database.attach(con, draft.file, name, read_only=False)
        return _going_on(con, record, part, previous if keep else None, share, workbook)
    wanted: set[str] = set()
    # A new file has no trace of forgotten rows.
    if previous and not keep and not pending(out, previous) and previous.forgettings >= record.forgettings:
        wanted = reusable | history_rows.worth_setting_aside(previous, record)
        wanted = wanted if wanted and set_aside.is_possible(con, previous) else set()
    if (keep and previous) or wanted:
        draft.copy(layer_file(out, name))
    if not keep and wanted <= reusable:  # no row is deleted, and repacking would write each one twice
        con.execute("SET max_vacuum_tasks = 0")
    database.attach(con, draft.file, name, read_only=False)
    if previous and wanted:
        set_aside.all_but(con, previous, wanted)
    if keep and previous:
        return _kept(record, previous, share, workbook)
    if previous:
        record.rebuilt = {f"{name}.{table}".lower(): previous.build_id for table in previous.rows}
    return Start(record, replace(record, checks=[]))


def _take_over(record: Record, base: Record) -> None:
    record.statements, record.loads, record.fingerprints = (
        [*base.statements],
        {**base.loads},
        {**base.fingerprints},
    )
    record.descriptions = base.descriptions
    record.collecting = [table.lower() for table in base.rows if accumulates(base, table)]
    record.ledger, record.snapshots = [*base.ledger], {**base.snapshots}
    if (base.inputs, base.source) == (record.inputs, record.source):
        record.accounts = dict(base.accounts)


def _kept(record: Record, previous: Record, share: Share, workbook: Workbook) -> Start:
    _take_over(record, previous)
    later, there = (
        {path.stem for path in share.later},
        {None, *(path.stem for path in workbook.all_notebooks)},
    )
    theirs = _made_by(previous, later)
    # The checks of other notebooks may have to run again, from their plans.
    record.trials = [
        t for t in previous.trials if "checking" in t and t["notebook"] not in (share.name, *later)
    ]
    base = replace(previous, checks=[c for c in previous.checks if c.get("notebook") in there - later])
    own = [each for each in previous.statements if each["notebook"] not in later]
    return Start(
        record,
        base,
        handed_on=theirs,
        carried=own,
        checked_elsewhere={f"{record.layer}.{t}".lower() for t in theirs},
    )


def _going_on(
    con: Connection, record: Record, part: Record, kept: Record | None, share: Share, workbook: Workbook
) -> Start:
    """From an earlier notebook's draft, with this notebook's own tables as they are in the `kept` layer."""
    _take_over(record, part)
    record.continues += [*part.continues[1:], part.build_id]
    record.is_kept |= part.is_kept
    record.plain += part.plain
    record.rebuilt = {**part.rebuilt}
    record.parameters = part.parameters | record.parameters
    record.trials, record.basis, record.changes = [*part.trials], {**part.basis}, {**part.changes}
    theirs = _made_by(part, {share.name, *(path.stem for path in share.later)})
    there = {None, *(path.stem for path in workbook.all_notebooks if path not in share.later)}
    own = [table for table in _tables_of(share, kept, workbook) if table not in part.columns] if kept else []
    base, name = part, record.layer
    if kept and own:
        _copy_tables(con, name, own, share.notebook)
        keys = {f"{name}.{table}".lower() for table in own}
        others = {f"{name}.{table}".lower() for table in part.columns}  # it may have made one of them once
        record.statements += [
            each
            for each in kept.statements
            if each["target"] in keys or (each["notebook"] == share.name and each["target"] not in others)
        ]
        record.fingerprints |= {key: kept.fingerprints.get(key) for key in keys}
        record.snapshots |= {t: key for t, key in kept.snapshots.items() if f"{name}.{t}" in keys}
        record.rebuilt = {key: build for key, build in record.rebuilt.items() if key not in keys}
        record.collecting = [*(record.collecting or ()), *(t.lower() for t in own if accumulates(kept, t))]
    if kept:  # the earlier notebooks have left the checks of its tables to it
        checked = {f"{name}.{table}".lower() for table in (*own, *_made_by(part, {share.name}))}
        checks: list[CheckResult] = [
            {**check, "notebook": share.name}
            for check in kept.checks
            if check["table"].lower() in checked and "notebook" in check and check["notebook"] in there
        ]
        base = replace(
            part,
            checks=[*part.checks, *checks],
            trials=[*kept.trials, *part.trials],
            columns=kept.columns | part.columns,
        )
    carried = [each for each in record.statements if each["notebook"] == share.name]
    elsewhere = {f"{name}.{table}".lower() for table in _made_by(part, {path.stem for path in share.later})}
    return Start(
        record, base, part.build_id, [t for t in part.columns if t not in theirs], carried, elsewhere
    )


def _tables_of(share: Share, kept: Record, workbook: Workbook) -> list[str]:
    """Also those that it speaks of and their maker does not: a cell has moved, or a notebook was renamed."""
    found, paths = _made_by(kept, {share.name, None}), {path.stem: path for path in workbook.all_notebooks}
    for maker in {each["notebook"] for each in kept.statements} - {share.name, None}:
        made = _made_by(kept, {maker})
        unclaimed = {*made} - {*spoken_of(made, paths.get(maker or ""), kept.layer)}
        found += spoken_of(sorted(unclaimed), share.notebook, kept.layer)
    return found


def spoken_of(names: list[str], notebook: Path | None, layer: str) -> list[str]:
    """Of the names in this layer, those that the notebook's cells have."""
    code = "\n".join(cell.source for cell in code_cells(notebook)) if notebook and names else ""
    start = "".join(rf"(?<!\b{other}\.)" for other in LAYERS if other != layer) + r"(?<!\w)"
    return [name for name in names if re.search(rf"{start}{re.escape(name)}(?!\w)", code, re.IGNORECASE)]


def _made_by(record: Record, notebooks: Collection[str | None]) -> list[str]:
    makers = {
        s["target"]: s["notebook"]
        for s in record.statements
        if s["kind"] in ("create table", "create view", "rename")
    }
    return [
        table for table in record.columns if makers.get(f"{record.layer}.{table}".lower(), "") in notebooks
    ]


def _copy_tables(con: Connection, layer: str, tables: list[str], notebook: Path | None) -> None:
    """From `previous`, by their definitions, which have their constraints; and the notebook's sequences."""
    sequences = dict(
        con.execute(
            "SELECT sequence_name, sql FROM duckdb_sequences() WHERE database_name = 'previous'"
        ).fetchall()
    )
    definitions = con.execute(
        """SELECT name, sql, is_table FROM (
            SELECT database_name, table_name AS name, sql, true AS is_table, table_oid AS place FROM
            duckdb_tables()
            UNION ALL SELECT database_name, view_name, sql, false, view_oid FROM duckdb_views()
        ) WHERE database_name = 'previous' AND name IN """
        f"{literal(tables)} ORDER BY NOT is_table, place"
    ).fetchall()
    con.execute(f"USE {layer}")
    for name in spoken_of([*sequences], notebook, layer):  # each starts where it has got to
        con.execute(sequences[name].replace("SEQUENCE", "SEQUENCE IF NOT EXISTS", 1))
    for table, sql, is_table in definitions:
        con.execute(
            sql + (f"; INSERT INTO {quote(table)} FROM {quote('previous', table)}" if is_table else "")
        )
    con.execute("USE memory")


def why_part_is_stale(
    out: Path, workbook: Workbook, share: Share, record: Record, published: Record | None, taken: str | None
) -> str | None:
    """Why the earlier notebook's draft is not what it would leave now, or not the one `taken`."""
    if not share.earlier:
        return None
    name, notebook = record.layer, share.earlier.stem
    part = published_records(part_folder(out, share.earlier), (name,)).get(name)
    if part is None:
        return f"{name.capitalize()} is begun in {notebook}, which has not left its draft here yet"
    if taken not in (None, part.build_id):
        return f"{notebook} has left another draft since this one was opened"
    is_in_line = (
        not part.is_kept
        or not published
        or part.continues[0] == published.build_id
        or part.build_id in published.continues
    )
    if (part.inputs, part.source) != (record.inputs, record.source) or not is_in_line:
        return f"{name.capitalize()} is begun in {notebook}, whose draft is from other data"
    if part.code != code_behind(workbook, notebook):
        return f"{name.capitalize()} is begun in {notebook}, whose draft is not from the code as it is saved"
    return None
