"""Each state of each table, view, seed and file in a record. Its columns are traced only when asked for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

from assay.core.files import digest
from assay.record import entries
from assay.record.column_sources.expressions import Rule
from assay.record.column_sources.inputs import Description, Gap, Input, Note, Path, Read, Remark
from assay.record.column_sources.known import KnownInputs
from assay.record.column_sources.parsing import Definition, Namespace, definitions
from assay.record.column_sources.writes import Write, traced
from assay.record.layer_record import LAYERS, QUARANTINE, Record
from assay.record.replay import follow, with_macros

FILE_NAME = "(file name)"
RuleOf = Callable[[entries.Statement], Rule]
_numbers = count()


@dataclass(frozen=True, eq=False)
class ReplayedStatement:
    """A statement, with all that it names as that was when it ran."""

    number: int
    entry: entries.Statement
    reads: tuple["TableState", ...] = field(repr=False)
    macros: frozenset[Definition] = field(repr=False)


@dataclass(frozen=True, eq=False)
class TableState:
    """Each write makes a new one, so readers keep the old."""

    name: str
    columns: Sequence[str]
    steps: tuple[ReplayedStatement, ...] = ()
    before: "TableState | None" = field(default=None, repr=False)  # what the last step changed
    unknown: str | None = None  # why nothing is known of its columns
    in_files: Sequence[str] = ()  # if the last step is a load, what each column is called there
    is_snapshot: bool = False  # whether `snapshot` made this state
    types: tuple[str, ...] = ()  # of its columns, where they are known

    @property
    def reads(self) -> list["TableState"]:
        return [read for step in self.steps for read in step.reads]

    @cached_property
    def spellings(self) -> dict[str, str]:
        return {column.lower(): column for column in self.columns}

    def written_from(
        self, column: str, rule: Rule, path: Path = (), known: KnownInputs | None = None
    ) -> list["ColumnState | Remark"]:
        """What the last step made a column of."""

        def trace() -> Iterable[Input]:
            return dict.fromkeys(self._write.inputs(column, path, rule))

        found = known.of(repr((self._digest, column, *path)), trace) if known else trace()
        return [self._cell(each) if isinstance(each, Read) else each for each in found]

    @cached_property
    def _write(self) -> Write:
        return traced(*self._statement)

    @cached_property
    def _digest(self) -> str:
        """Of all that decides what the last step made of its inputs."""
        *texts, namespace = self._statement
        return digest([texts, namespace.tables, namespace.types, sorted(namespace.definitions)])[:24]

    @cached_property
    def _statement(self) -> tuple[str, str, tuple[str, ...], tuple[str, ...], Namespace]:
        step, before = self.steps[-1], tuple(self.before.spellings) if self.before else ()
        tables = tuple(
            (name, tuple(read.columns) or Gap(read.unknown or "it was made outside the record"))
            for name, read in self._named.items()
        )
        types = tuple((name, read.types) for name, read in self._named.items())
        namespace = Namespace(tables, step.macros, types)
        return step.entry["sql"], self.name, before, tuple(self.spellings), namespace

    @cached_property
    def _named(self) -> dict[str, "TableState"]:
        named = {read.name: read for read in self.steps[-1].reads}
        return named | ({self.name: self.before} if self.before else {})

    def _cell(self, read: Read) -> "ColumnState":
        relation = self._named[read.table]
        return ColumnState(relation, relation.spellings.get(read.column, read.column), read.path)


@dataclass(frozen=True)
class ColumnState:
    """A column, or one field of it, as it was at one time."""

    relation: TableState
    column: str
    path: Path = ()

    @property
    def table(self) -> str:
        return self.relation.name

    def inputs(self, rule_of: RuleOf, known: KnownInputs | None) -> list["ColumnState | Note | Gap"]:
        relation, name = self.relation, self.column.lower()
        if relation.unknown or name not in relation.spellings:
            return [Gap(relation.unknown or "it was written outside the record")]
        if relation.in_files:
            in_file = relation.in_files[[*relation.spellings].index(name)]
            return [ColumnState(file, in_file) for file in relation.steps[-1].reads]
        if relation.is_snapshot:  # its SQL reads the build before, whose versions came from the same place
            own = relation.steps[-1].entry.get("dated_by", "") if name in ("valid_from", "valid_to") else name
            sources = [
                ColumnState(r, r.spellings[own], self.path) for r in relation.reads if own in r.spellings
            ]
            return [*sources] or [Note("what its snapshot has recorded")]
        found = (
            relation.written_from(name, rule_of(relation.steps[-1].entry), self.path, known)
            if relation.steps
            else []
        )
        return [each for each in found if not isinstance(each, Description)]


class TableStates:
    """Those of one layer, after all its statements. `earlier` has the tables of the layers before it."""

    def __init__(self, record: Record, earlier: Mapping[str, TableState]) -> None:
        self._record, self._earlier = record, earlier
        self._loads = {f"{record.layer}.{table.lower()}": load for table, load in record.loads.items()}
        self.seeds = [TableState(f"seeds.{seed.lower()}", [*types]) for seed, types in record.seeds.items()]
        self.now = committed = {**earlier, **{seed.name: seed for seed in self.seeds}}
        named, macros = None, frozenset[Definition]()
        for entry, now in with_macros(record, _standing(record.statements)):
            if now is not named:
                named, macros = now, definitions(now)
            if entry["kind"] == "begin":
                committed = dict(self.now)
            elif entry["kind"] == "rollback":
                self.now = committed
            elif follow(entry, self.now):
                self.now[entry["target"]] = self._written(entry, macros)

    def current(self, name: str, within: tuple[str, ...] = ()) -> TableState | None:
        """A view shows its tables as they are now, so it is traced again if one was written since."""
        found = self.now.get(name)
        if not found and name.partition(".")[0] in LAYERS[: LAYERS.index(self._record.layer)] and "." in name:
            found = self.now[name] = TableState(name, [], unknown=f"the record of {name} is missing")
        is_view = found and found.steps and found.steps[-1].entry["kind"] == "create view"
        if found and is_view and name not in self._earlier and name not in within:
            reads = self._reads(found.steps[-1].entry, (*within, name))
            if reads != found.steps[-1].reads:
                found = self.now[name] = replace(found, steps=(replace(found.steps[-1], reads=reads),))
        return found

    def _reads(self, entry: entries.Statement, within: tuple[str, ...] = ()) -> tuple[TableState, ...]:
        return tuple(filter(None, (self.current(name, within) for name in entry["reads"])))

    def _written(self, entry: entries.Statement, macros: frozenset[Definition]) -> TableState:
        target, before = entry["target"], None
        if not entry["kind"].startswith("create"):
            before = self.now.get(target) or TableState(target, [], unknown="it was made outside the record")
        columns = [*(entry.get("columns") or (before.columns if before else ()))]
        reads, in_files = tuple(read for read in self._reads(entry) if read is not before), []
        if entry["generated"] and (load := self._loads.get(target)):
            # The SQL of a load reads numbered fields from a variable, so its entry in `loads` is used.
            in_files = [FILE_NAME if name == load.get("file_column") else name for name in columns]
            labels = (
                [f"{load['missing']} (missing)"] if "missing" in load else [f["name"] for f in load["files"]]
            )
            reads = tuple(FileState(label, in_files) for label in labels)
        steps = (*(before.steps if before else ()), ReplayedStatement(next(_numbers), entry, reads, macros))
        is_snapshot = entry["generated"] and target.partition(".")[2] in self._record.snapshots
        types = tuple(entry.get("columns", {}).values()) or (before.types if before else ())
        return TableState(target, columns, steps, before, None, in_files, is_snapshot, types)


class FileState(TableState):
    """One that `load` read."""


def _standing(statements: list[entries.Statement]) -> list[entries.Statement]:
    """Without the parts of the quarantine that were replaced: each is a DELETE and the INSERT after it."""
    deletes = [
        (place, entry["sql"])
        for place, entry in enumerate(statements)
        if entry["generated"] and (entry["kind"], entry["target"]) == ("delete", QUARANTINE)
    ]
    last = {sql: place for place, sql in deletes}
    replaced = {place + step for place, sql in deletes if place != last[sql] for step in (0, 1)}
    return [entry for place, entry in enumerate(statements) if place not in replaced]
