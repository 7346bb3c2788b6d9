"""Going through the recorded statements in order, to learn how each table came to be."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

from assay.lineage.model import Relation, Shape, Statement, Step, Untraceable, Value, merge, untraced
from assay.lineage.parsing import Macro, Name, as_written, parse, tables_in
from assay.lineage.queries import Queries
from assay.lineage.writes import written
from assay.record import LAYERS, QUARANTINE, Record, entries

FILE_NAME = "(file name)"


class Replay:
    def __init__(self, records: Mapping[str, Record]) -> None:
        self.published: dict[str, Relation] = {}
        self.kinds: dict[str, str] = {}  # of all that lineage can end at: a layer's name, "seed" or "file"
        self._relations: dict[str, Relation] = {}
        self._numbers = count()
        self._rebinding: set[str] = set()
        for layer in LAYERS:
            if layer in records:
                self._layer(records[layer])

    def _layer(self, record: Record) -> None:
        self._record, self._relations = record, dict(self.published)
        self._set_macros(record.macros)
        for seed, columns in record.seeds.items():
            name = f"seeds.{seed.lower()}"
            self._relations[name] = Relation(name, Shape(tuple((column, Value()) for column in columns)))
            self.kinds[name] = "seed"
        committed = self._relations
        for entry in _standing(record.statements):
            if "macros" in entry:
                self._set_macros(entry["macros"])
            elif entry["target"]:
                self._apply(entry)
            elif entry["kind"] == "begin":
                committed = dict(self._relations)
            elif entry["kind"] == "rollback":
                self._relations = committed
        self._publish(record)

    def _publish(self, record: Record) -> None:
        prefix = f"{record.layer}."
        tables = {prefix + table.lower(): list(columns) for table, columns in record.columns.items()}
        drafted = {name: r.shape.names for name, r in self._relations.items() if name.startswith(prefix)}
        for name, columns in (tables or drafted).items():
            relation = self._current(name) or Relation(name, Shape())
            known = Shape(relation.shape.columns, relation.shape.rest or "it was written outside the record")
            shape = Shape(tuple((column, known.get(column)) for column in columns))
            self.published[name], self.kinds[name] = replace(relation, shape=shape), record.layer

    def _set_macros(self, macros: list[entries.Macro]) -> None:
        self._macros: dict[str, list[Macro]] = {}
        for macro in macros:
            parameters = [name.lower() for name in macro["parameters"]]
            definition = Macro(parameters, as_written(macro["sql"]))
            self._macros.setdefault(macro["name"].lower(), []).append(definition)

    def _apply(self, entry: entries.Statement) -> None:
        target, kind = entry["target"], entry["kind"]
        statement = Statement(target, entry["sql"], entry["generated"], entry["seconds"])
        created = kind.startswith("create")
        before = self._relations.get(target)
        if kind == "drop":
            self._relations.pop(target, None)
            return
        if created and not entry["writes"] and before:  # IF NOT EXISTS
            return
        if kind == "rename":
            target = entry["writes"][-1]
            before = self._relations.pop(entry["writes"][0], None)
        names = list(entry.get("columns") or (before.shape.names if before else []))
        layer, _, table = target.partition(".")
        loads = {name.lower(): load for name, load in self._record.loads.items()}
        if statement.generated and layer == self._record.layer and table in loads:
            shape, reads = self._loaded(loads[table], names)
        else:
            shape, reads = self._traced(statement, None if created else before, names)
        step = Step(next(self._numbers), statement, reads)
        if created or not before:
            self._relations[target] = Relation(target, shape, (step,), kind == "create view")
        else:
            self._relations[target] = Relation(target, shape, (*before.steps, step), before.is_view)

    def _loaded(self, load: entries.Load, names: list[str]) -> tuple[Shape, tuple[Relation, ...]]:
        """The SQL of a load reads numbered fields from a variable, so its entry in `loads` is used."""
        in_file = [FILE_NAME if name == load.get("file_column") else name for name in names]
        labels = [f"{load['missing']} (missing)"] if "missing" in load else [f["name"] for f in load["files"]]
        files = tuple(Relation(label, Shape(tuple((n, Value()) for n in in_file))) for label in labels)
        self.kinds |= {file.name: "file" for file in files}
        values = (merge(file.as_read.get(name) for file in files) for name in in_file)
        return Shape(tuple(zip(names, values, strict=True))), files

    def _traced(
        self, statement: Statement, before: Relation | None, names: list[str]
    ) -> tuple[Shape, tuple[Relation, ...]]:
        old = before.shape if before else Shape(rest="it was made outside the record")
        reads: dict[str, Relation] = {}
        try:
            mentioned = [self._qualified(name) for name in tables_in(statement.sql, self._macros)]
            if (
                not before and statement.target in mentioned
            ):  # CREATE names its target once without reading it
                mentioned.remove(statement.target)
            for name in mentioned:
                if (relation := self._find(name)) and relation is not before:
                    reads[name] = relation
            shape = written(
                parse(statement.sql, self._macros), old, names, Queries(self._shape, self._macros)
            )
        except Exception as error:  # whatever the SQL, a report must still be written
            reason = (
                str(error) if isinstance(error, Untraceable) else "the SQL has a form that is not followed"
            )
            shape = Shape(tuple((n, old.by_name.get(n.lower(), Value()) | untraced(reason)) for n in names))
        return shape, tuple(reads.values())

    def _qualified(self, name: Name) -> str:
        parts = [part for part in name[:-1] if part != "main"]
        if parts:
            return f"{parts[-1]}.{name[-1]}"
        # A layer's table has a bare name only after USE, or in a view of that layer.
        candidates = [f"{home}.{name[-1]}" for home in ("temp", "memory", self._record.layer)]
        return next((candidate for candidate in candidates if candidate in self._relations), name[-1])

    def _find(self, name: str) -> Relation | None:
        layer = name.partition(".")[0]
        if (
            name not in self._relations
            and "." in name
            and layer in LAYERS[: LAYERS.index(self._record.layer)]
        ):
            self.kinds[name] = layer
            return Relation(name, Shape(rest=f"the record of {name} is missing"))
        return self._current(name)

    def _shape(self, name: Name) -> Shape:
        qualified = self._qualified(name)
        if relation := self._find(qualified):
            return relation.as_read
        if qualified.startswith("previous."):
            return Shape(rest=f"it is read from {qualified}, an earlier build")
        if "." in name[-1]:  # its path stays out of the reason
            return Shape(rest="it is read straight from a file")
        return Shape(rest=f"it is read from {qualified}, a DataFrame or a table made outside the record")

    def _current(self, name: str) -> Relation | None:
        """A view shows its tables as they are now, so it is traced again if one was written since."""
        view = self._relations.get(name)
        if not view or not view.is_view or name in self.published or name in self._rebinding:
            return view
        self._rebinding.add(name)
        definition = view.steps[0]
        if any(self._current(read.name) not in (read, None) for read in definition.reads):
            shape, reads = self._traced(definition.statement, None, view.shape.names)
            steps = (replace(definition, reads=reads), *view.steps[1:])
            view = self._relations[name] = replace(view, shape=shape, steps=steps)
        self._rebinding.remove(name)
        return view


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
