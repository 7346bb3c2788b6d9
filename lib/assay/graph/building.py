"""What a graph notebook calls: describe, build, ask, publish."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb

from assay.checks.results import Results
from assay.checks.run import evaluate, show_and_raise
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.files import timestamp, write_json, write_text
from assay.core.folders import recover_folder, replace_folder
from assay.core.formatting import Table
from assay.core.options import Options
from assay.core.workbook import Workbook
from assay.graph import ladybug as ladybug_target
from assay.graph import model
from assay.graph import neo4j as neo4j_target
from assay.graph.model import TARGETS, Edge, GraphPart, Node
from assay.layer.drafts.draft import Draft, folder_lock
from assay.layer.published import connect
from assay.notebook.shell import show
from assay.record import describe_source, published_records
from assay.record.layer_record import without_location
from assay.record.storage import load_record, outdated

MANIFEST = "graph.json"


def open_graph(out: str | Path | None = None, *, objects: Sequence[str] = (), **parameters: Any) -> "Graph":
    """Connect to gold, which must have the business `objects`. SQL reads `parameters` with `getvariable`."""
    ladybug_target.engine()
    workbook = Workbook.here()
    folder = workbook.output(out)
    again = f"make all WORKBOOK={workbook.name}"
    gold = published_records(folder, ("gold",)).get("gold")
    if gold is None:
        raise AssayError(
            f"A graph is made from gold, which is not built yet. Run `{again}` first, with the same OUT."
        )
    if missing := [name for name in objects if name not in gold.columns]:
        raise AssayError(
            f"The graph needs the business objects, and gold has no {', '.join(missing)}."
            f' Run `{again} ARGS="-p objects true"` first, with the same OUT.'
        )
    con = connect(folder)
    database.set_variables(con, parameters)
    return Graph(con, folder, parameters, Options.current())


class Graph:
    def __init__(self, con: Connection, out: Path, parameters: dict[str, Any], options: Options) -> None:
        self.con, self.out, self.parameters, self.options = con, out, parameters, options
        self.folder = out / "graph"
        self._gold = load_record(con, "gold", "gold.duckdb")
        self._outdated = outdated(out, published_records(out))
        self._described: dict[str, Node | Edge] = {}
        self._draft: Draft | None = None
        self._built: Path | None = None
        with folder_lock(out):
            recover_folder(self.folder, self._aside)
        self._refuse_strangers()

    def node(
        self,
        name: str,
        table: str | None = None,
        *,
        key: str,
        label: str | None = None,
        ladybug: str | None = None,
        neo4j: str | None = None,
    ) -> None:
        """A node for each row. `table` serves both targets; `label` is a column of second Neo4j labels."""
        self._describe(Node(name, _tables(name, table, ladybug, neo4j), key, label))

    def edge(
        self,
        start: str,
        name: str,
        end: str,
        table: str | None = None,
        *,
        hierarchy: bool = False,
        ladybug: str | None = None,
        neo4j: str | None = None,
    ) -> None:
        """An edge for each row, whose first two columns are the keys of its `start` and `end` nodes."""
        if hierarchy and start != end:
            raise AssayError(f"{name} leads from {start} to {end}, but a hierarchy stays within one node.")
        self._describe(Edge(name, _tables(name, table, ladybug, neo4j), start, end, hierarchy))

    def _describe(self, new: Node | Edge) -> None:
        model.require_plain(new.name, "The name")
        old = self._described.get(new.name.casefold(), new)  # Ladybug ignores case, as do some file systems
        if _identity(old) != _identity(new):
            raise AssayError(f"The graph already has {_identity(old)}. Give {_identity(new)} another name.")
        for target in new.tables:
            model.bind(self.con, new, target)
        self._described[new.name.casefold()] = new
        self._discard()

    def build(self) -> Table:
        """Check the nodes and edges, write both targets into a draft, and return their counts."""
        self._discard()
        if not self._described:
            raise AssayError("The graph has no nodes. Describe some with graph.node(…).")
        targets = {name: model.parts_for(self.con, [*self._described.values()], name) for name in TARGETS}
        for part in {part.table: part for parts in targets.values() for part in parts.values()}.values():
            model.require_usual_dates(self.con, part)
        planned = model.checks_for(self.con, targets)
        show_and_raise(
            Results(r for table, checks in planned.items() for r in evaluate(self.con, table, checks)),
            self.options,
        )
        draft = Draft(self.out, "graph")
        try:
            counts = self._write(targets, draft)
        except BaseException:
            draft.discard()
            raise
        self._draft, self._built = draft, draft.folder / "graph"
        rows = [
            [_identity(of), *(f"{counts[t][of.name]:,}" if t in of.tables else "" for t in TARGETS)]
            for of in sorted(self._described.values(), key=lambda of: isinstance(of, Edge))
        ]
        return Table(["node or edge", *TARGETS], rows)

    def _write(self, targets: dict[str, dict[str, GraphPart]], draft: Draft) -> dict[str, dict[str, int]]:
        folder = draft.folder / "graph"
        folder.mkdir()
        counts: dict[str, dict[str, int]] = {target: {} for target in TARGETS}
        try:
            if targets["ladybug"]:
                counts["ladybug"] = ladybug_target.load(self.con, targets["ladybug"], folder, draft.folder)
            if targets["neo4j"]:
                counts["neo4j"] = neo4j_target.write(self.con, targets["neo4j"], folder)
        except duckdb.Error as error:
            raise AssayError(f"The graph cannot be written: {error}") from None
        contents: dict[str, Any] = {target: {"nodes": {}, "edges": {}} for target in TARGETS}
        for target, parts in targets.items():
            for name, part in parts.items():
                got, wanted = counts[target][name], model.count(self.con, part)
                if got != wanted:
                    raise AssayError(f"{target} got {got:,} of {name}, but {part.table} has {wanted:,} rows.")
                contents[target]["nodes" if isinstance(part.of, Node) else "edges"][name] = got
        source = self._gold.source
        about = {
            "workbook": self._gold.workbook,
            "built_at": timestamp(),
            "gold_build_id": self._gold.build_id,
            "source": without_location(source),
            "outdated": self._outdated,
            "parameters": self.parameters,
        }
        write_json(folder / MANIFEST, about | contents)
        write_text(folder / "SOURCE.txt", "\n".join([describe_source(source), *self._outdated, ""]))
        return counts

    def cypher(self, query: str, **parameters: Any) -> Table:
        """Ask the Ladybug database, read-only. The query reads each of `parameters` as `$name`."""
        file = self._require_built() / ladybug_target.FILE
        with ladybug_target.opened(self.con, file, read_only=True) as connection:
            columns, rows = ladybug_target.ask(connection, query, parameters)
        return Table(columns, rows, "" if rows else "No rows.")

    def publish(self) -> None:
        """Put the draft in the place of `graph/`. Publishing again does nothing."""
        built = self._require_built()
        if self._draft is None:
            return
        with folder_lock(self.out):
            now = published_records(self.out, ("gold",)).get("gold")
            if now is None or now.build_id != self._gold.build_id:
                raise AssayError("Gold has changed since this graph was opened. Run the notebook again.")
            recover_folder(self.folder, self._aside)
            self._refuse_strangers()
            replace_folder(self.folder, built, self._aside)
        self._discard()
        self._built = self.folder
        show(Table(["published"], [[str(path)] for path in self._entry_points()]))

    def _entry_points(self) -> list[Path]:
        paths = [self.folder / ladybug_target.FILE, self.folder / neo4j_target.FOLDER / "import.sh"]
        return [path.relative_to(self.out) for path in paths if path.exists()]

    @property
    def _aside(self) -> Path:
        return self.out / ".graph-replaced"

    def _refuse_strangers(self) -> None:
        folder = self.folder
        if folder.is_symlink():
            raise AssayError("graph in the output folder is a link, which a build would replace. Remove it.")
        if folder.is_file() or (any(folder.glob("*")) and not (folder / MANIFEST).exists()):
            raise AssayError("graph in the output folder was not written by Assay. Move it away.")

    def _require_built(self) -> Path:
        if self._built is None:
            raise AssayError("The graph is not built as it is now described. Run graph.build() first.")
        return self._built

    def _discard(self) -> None:
        if self._draft:
            self._draft.discard()
        self._draft = self._built = None


def _identity(of: Node | Edge) -> str:
    return f"({of.name})" if isinstance(of, Node) else f"({of.start})-[{of.name}]->({of.end})"


def _tables(name: str, both: str | None, ladybug: str | None, neo4j: str | None) -> dict[str, str]:
    chosen = zip(TARGETS, (ladybug or both, neo4j or both), strict=True)
    if not (tables := {target: table for target, table in chosen if table}):
        raise AssayError(f"{name} needs a table: one for both targets, or ladybug=… or neo4j=….")
    return tables
