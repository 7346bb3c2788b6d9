"""What each kind of statement does to the columns of its target."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from sqlglot import exp

from assay.record.column_sources import comments
from assay.record.column_sources.expressions import Rule
from assay.record.column_sources.inputs import Description, Gap, Input, Path, Read, Untraceable
from assay.record.column_sources.parsing import BY_NAME, Namespace, parse
from assay.record.column_sources.query import Query, Tracer
from assay.record.column_sources.set_operations import SEVERAL

Writer = tuple[Query, int] | Read | Gap | Description  # a query's column is given by its place


class Write:
    """One statement. `before` and `after` are its target's columns, as DuckDB had them, in lower case."""

    def __init__(
        self, sql: str, target: str, before: tuple[str, ...], after: tuple[str, ...], namespace: Namespace
    ) -> None:
        self.target, self.before, self.after, self.namespace = target, before, after, namespace
        self._writers: dict[str, list[Writer]] = {n: [Read(target, n)] if n in before else [] for n in after}
        try:
            tree = parse(sql, namespace.macros)
            comments.attach(tree, sql)
            self._ctes = tree.args.get("with_")
            self._follow(tree)
        except Exception as error:
            for writers in self._writers.values():
                writers.append(_gap(error))

    def inputs(self, column: str, path: Path, rule: Rule) -> Iterator[Input]:
        for writer in self._writers[column]:
            if isinstance(writer, tuple):
                try:
                    yield from Tracer(rule, self.namespace).inputs(*writer, path)
                except Exception as error:
                    yield _gap(error)
            else:
                yield Read(writer.table, writer.column, path) if isinstance(writer, Read) else writer

    def _follow(self, tree: exp.Expr) -> None:
        match tree:
            case exp.Create():
                self._create(tree)
            case exp.Insert() if tree.expression:
                self._insert(tree)
            case exp.Update():
                source = tree.args.get("from_")
                for name in (
                    n for n, _ in _assigned(tree.expressions) if not (source or tree.args.get("where"))
                ):
                    self._writers[name] = []
                self._set(_assigned(tree.expressions), tree.this, source and source.this)
            case exp.Merge():
                for when in tree.args["whens"].expressions:
                    self._merge(when.args["then"], tree.this, tree.args["using"])
            case exp.Delete() | exp.TruncateTable() if not (tree.args.get("where") or tree.args.get("using")):
                self._writers = {name: [] for name in self.after}
            case exp.Alter():
                self._alter(tree)
            case exp.Insert() | exp.Delete():  # DEFAULT VALUES, or some of the rows
                pass
            case _:
                raise Untraceable(f"it is filled by {tree.key.upper()}, which is not followed")

    def _query(self, rows: exp.Expr) -> Query:
        if self._ctes:
            rows = _select([exp.Star()], exp.Subquery(this=rows))
            rows.set("with_", self._ctes.copy())
        return Query(rows, self.namespace)

    def _by_place(self, query: Query, names: Sequence[str]) -> None:
        is_certain = not query.rest and len(query.names) == len(names)
        for place, name in enumerate(names):
            self._writers[name.lower()].append((query, place) if is_certain else Gap(query.rest or SEVERAL))

    def _by_name(self, query: Query, otherwise: str) -> None:
        for name, writers in self._writers.items():
            is_either_of_two = otherwise and f"{name}_1" in self.after
            if name in query.names and not is_either_of_two:
                writers.append((query, query.names.index(name)))
            elif otherwise:
                writers.append(Gap(otherwise))

    def _create(self, create: exp.Create) -> None:
        for column in create.this.find_all(exp.ColumnDef):
            writers = self._writers.get(column.name.lower(), []) if column.parent is create.this else []
            writers += [Description(text)] if (text := column.meta.get("description")) else []
            writers += [Gap("it is a generated column")] if column.find(exp.ComputedColumnConstraint) else []
        if create.expression:
            query = self._query(create.expression)
            if create.this.expressions or (not query.rest and len(query.names) == len(self.after)):
                self._by_place(query, self.after)
            else:
                self._by_name(query, query.rest or SEVERAL)

    def _insert(self, insert: exp.Insert) -> None:
        table = insert.this.this if isinstance(insert.this, exp.Schema) else insert.this
        names = [name.name for name in insert.this.expressions] or table.alias_column_names or self.before
        conflict = insert.args.get("conflict")
        query = self._query(insert.expression.copy() if conflict else insert.expression)
        if insert.args.get("by_name"):
            self._by_name(query, query.rest)
        else:
            self._by_place(query, names)
        if conflict and conflict.expressions:
            columns = [] if insert.args.get("by_name") else [*map(exp.to_identifier, names)]
            alias = exp.TableAlias(this=exp.to_identifier("excluded"), columns=columns)
            self._set(
                _assigned(conflict.expressions), table, exp.Subquery(this=insert.expression, alias=alias)
            )

    def _set(self, values: list[tuple[str, exp.Expr]], table: exp.Expr, source: exp.Expr | None) -> None:
        """A name means the target's column before it means the source's."""
        target = exp.Table(this=exp.to_identifier(table.name), db=table.args.get("db"))
        target.set("alias", exp.TableAlias(this=exp.to_identifier(table.alias_or_name)))
        items: list[exp.Expr] = [exp.Subquery(this=_select([value], target)) for _, value in values]
        self._by_place(self._query(_select(items, source)), [name for name, _ in values])

    def _merge(self, action: exp.Expr, table: exp.Expr, source: exp.Expr) -> None:
        items = action.args.get("expressions") or []
        items = items if isinstance(items, list) else [items]
        if any(found.name == BY_NAME for found in action.find_all(exp.Identifier)):
            query = self._query(_select([exp.Star()], source))
            self._by_name(query, query.rest)
        elif isinstance(action, exp.Update) and items and not isinstance(items[0], exp.Star):
            self._set(_assigned(items), table, source)
        elif isinstance(action, exp.Insert) and action.expression:
            listed = [column.name for column in action.this.expressions] if action.this else []
            values = [*map(_given, action.expression.expressions)]
            self._by_place(self._query(_select(values, source)), listed or self.before)
        elif isinstance(action, exp.Update | exp.Insert):
            self._by_place(self._query(_select([exp.Star()], source)), self.before)

    def _alter(self, alter: exp.Alter) -> None:
        # DuckDB's own list of columns tells a rename, an addition and a drop apart.
        if len(self.after) == len(self.before):
            self._writers = {
                n: [Read(self.target, old)] for old, n in zip(self.before, self.after, strict=True)
            }
        for action in alter.find_all(exp.AlterColumn):
            if using := action.args.get("using"):
                self._writers[action.name.lower()] = []
                self._set([(action.name, using)], alter.this, None)


# A run asks for the same statements after each layer, and again for its report.
traced = lru_cache(maxsize=1024)(Write)


def _gap(error: Exception) -> Gap:
    """Whatever the SQL, a layer must be published and its report written."""
    return Gap(str(error) if isinstance(error, Untraceable) else "the SQL has a form that is not followed")


def _select(items: list[exp.Expr], source: exp.Expr | None) -> exp.Select:
    return exp.Select(expressions=items, from_=source and exp.From(this=source.copy()))


def _assigned(assignments: list[exp.Expr]) -> list[tuple[str, exp.Expr]]:
    found = []
    for assignment in assignments:
        left, right = assignment.this, assignment.expression
        targets = left.expressions if isinstance(left, exp.Tuple) else [left.unnest()]
        values = right.expressions if isinstance(left, exp.Tuple) else [right]
        if len(targets) != len(values):
            raise Untraceable("several columns are set from one expression")
        found += [(target.name.lower(), _given(value)) for target, value in zip(targets, values, strict=True)]
    return found


def _given(value: exp.Expr) -> exp.Expr:
    is_default = isinstance(value, exp.Column | exp.Var) and value.sql().upper() == "DEFAULT"
    return exp.Null() if is_default else value
