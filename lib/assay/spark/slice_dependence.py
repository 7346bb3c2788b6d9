"""Finding the cells whose SQL or checks depend on what Python read from the slice.

The record has only the text that came out, so this reads the notebook. A name is fixed if it is made of
literals, parameters and other fixed names. Every other name may hold something of the slice.
"""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from assay import checks
from assay.notebook.cell_code import assignment, called, python_of
from assay.notebook.templating import names_in

_BUILT_IN = {
    *("abs", "all", "any", "bool", "dict", "divmod", "enumerate", "filter", "float", "format", "frozenset"),
    *("int", "isinstance", "len", "list", "map", "max", "min", "print", "range", "repr", "reversed", "round"),
    *("set", "sorted", "str", "sum", "tuple", "zip", "Exception", "TypeError", "ValueError"),
}
_MODULES = re.compile(
    r"(assay\.(checks|sources|AssayError)|collections|datetime|decimal|fractions|functools|itertools"
    r"|math|operator|re|string|textwrap)(\.|$)"
)
_RECORDED = ("execute", "load", "cleanse", "store", "snapshot", "check", "publish", "open_layer")
_OPEN_DOORS = {"con", "catalog", "now", "today", "utcnow", "fetch"}
_OF_THE_LAST_BUILD = {"has_comparable_previous", "previous", "is_published", "record", "settings"}
_WRITES = re.compile(
    r"(?:^|;|%\}|<<)\s*(create|insert|update|delete|merge|drop|alter|set|truncate)\s", re.I | re.M
)
_SUBQUERY = 'Write the query that gives it in its place, in brackets; in a check, as expr("(SELECT …)")'
_CONDITION = 'Put the condition in the SQL; for checks, as in check(…, when="SELECT count(*) > 0 FROM …")'


@dataclass
class PythonReader:
    """`problems` and `comparisons`, which are checks against the last build under an `if`, go by cell."""

    fixed: set[str] = field(default_factory=lambda: set(_BUILT_IN))
    imported: set[str] = field(default_factory=set)
    layers: set[str] = field(default_factory=set)
    writers: set[str] = field(default_factory=set)  # the notebook's functions that call a layer
    uses: dict[str, set[str]] = field(default_factory=dict)  # what a function looks up when it is called
    problems: list[tuple[int, str]] = field(default_factory=list)
    comparisons: set[int] = field(default_factory=set)
    cell: int = 0
    wrote: bool = False
    is_published: bool = False
    calls: int = 0

    def read(self, cell: int, source: str, wrote: bool) -> None:
        self.cell, self.wrote = cell, wrote
        self._block(tree.body if (tree := python_of(source)) else [], None)

    def _refuse(self, problem: str) -> None:
        if (self.cell, problem) not in self.problems:
            self.problems.append((self.cell, problem))

    def _computed(self, *nodes: ast.AST | None) -> str | None:
        """The first name in them that is not fixed."""
        inside = [part for node in nodes if node for part in ast.walk(node)]
        own = {part.arg for part in inside if isinstance(part, ast.arg)}
        own |= {part.id for part in inside if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
        for part in inside:
            match part:
                case ast.Attribute(ast.Name("assay") as base, name) if _MODULES.match(f"assay.{name}"):
                    inside.remove(base)
                case ast.Attribute(ast.Name(layer) as base, "name" | "parameters" | "loaded") if (
                    layer in self.layers
                ):
                    inside.remove(base)
                case ast.Attribute(_, name) if name in _OPEN_DOORS:
                    return ast.unparse(part)
                case ast.Name(name) if name not in self.fixed and name not in own:
                    return name
                case ast.Name(name) if changed := self._changed(name):
                    return changed
        return None

    def _changed(self, function: str) -> str | None:
        return min(self.uses.get(function, set()) - self.fixed, default=None)

    def _note_uses(self, function: str, node: ast.AST) -> None:
        names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} & self.fixed
        self.uses[function] = names.union(*(self.uses.get(name, ()) for name in names))

    def _bind(self, targets: Iterable[ast.AST], is_fixed: bool) -> None:
        for part in (part for target in targets for part in ast.walk(target)):
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                (self.fixed.add if is_fixed else self.fixed.discard)(part.id)
            elif isinstance(part, ast.Attribute | ast.Subscript) and not is_fixed:
                self._spoil(part)

    def _spoil(self, node: ast.AST) -> None:
        """What is changed in place, as `rules` is by `rules.append(…)`."""
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name) and node.id not in self.imported and node.id not in _BUILT_IN:
            self.fixed.discard(node.id)

    def _block(self, statements: Sequence[ast.stmt], under: str | None) -> None:
        """`under` is the computed name that decides whether they run."""
        for statement in statements:
            self._statement(statement, under)
            if isinstance(statement, ast.If) and any(
                isinstance(part, ast.Break | ast.Continue | ast.Return) for part in ast.walk(statement)
            ):
                under = under or self._computed(statement.test)

    def _statement(self, node: ast.stmt, under: str | None) -> None:
        match node:
            case ast.Import(names) | ast.ImportFrom(_, names):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                is_all_checks = module == "assay.checks." and names[0].name == "*"
                for alias in map(ast.alias, checks.__all__) if is_all_checks else names:
                    name = alias.asname or alias.name.partition(".")[0]
                    self.imported.add(name)
                    is_fixed = _MODULES.match(module + alias.name) and name not in ("assay", "fetch")
                    (self.fixed.add if is_fixed else self.fixed.discard)(name)
            case ast.If(test, body, []) if self._is_comparison(test, body):
                self.comparisons.add(self.cell)
                self._block(body, under)
            case ast.If(test, body, otherwise) | ast.While(test, body, otherwise):
                self._calls(test, under)
                self._block(
                    [*body, *body * isinstance(node, ast.While), *otherwise], under or self._computed(test)
                )
            case ast.For(target, items, body, otherwise):
                self._calls(items, under)
                under = under or self._computed(items)
                self._bind([target], not under)
                self._block([*body, *body, *otherwise], under)  # twice, for what one round hands the next
            case ast.FunctionDef(name, arguments, body):
                outside, calls = set(self.fixed), self.calls
                self.fixed |= {part.arg for part in ast.walk(arguments) if isinstance(part, ast.arg)}
                self._block(body, under or self._computed(arguments))
                self.fixed &= outside
                self._note_uses(name, node)
                self.writers |= {name} if self.calls > calls else set()
                (self.fixed.discard if under or self._computed(node) else self.fixed.add)(name)
            case ast.With() | ast.Try() | ast.Match() | ast.ClassDef():
                inner = [part for part in ast.walk(node) if isinstance(part, ast.stmt) and part is not node]
                self._bind([node], False)
                self._block(inner, under or type(node).__name__.lower().removesuffix("def"))
            case _:
                self._simple(node, under)

    def _simple(self, node: ast.stmt, under: str | None) -> None:
        self._calls(node, under)
        value = getattr(node, "value", node)
        computed = under or self._computed(value)
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            computed = computed or self._computed(ast.Name(node.target.id, ast.Load()))
        if isinstance(node, ast.Assert | ast.Raise) and computed and not self.is_published:
            self._refuse(f"a test in Python of `{computed}`, which Spark would not run. Make it a check")
        targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", ast.Pass())]
        if isinstance(value, ast.Lambda):
            self._note_uses(ast.unparse(targets[0]), value)
        self._bind(
            [*targets, *(part for part in ast.walk(node) if isinstance(part, ast.NamedExpr))], not computed
        )
        if (
            isinstance(value, ast.Call)
            and called(value) == "open_layer"
            or isinstance(value, ast.Name)
            and value.id in self.layers
        ):
            self.layers |= {target.id for target in targets if isinstance(target, ast.Name)}
        elif computed and isinstance(node, ast.Expr) and isinstance(value, ast.Call):
            self._spoil(value.func)

    def _is_comparison(self, test: ast.expr, body: Sequence[ast.stmt]) -> bool:
        names = {part.id for part in ast.walk(test) if isinstance(part, ast.Name)}
        asked = {part.attr for part in ast.walk(test) if isinstance(part, ast.Attribute)}
        only_checks = all(
            isinstance(line, ast.Expr) and isinstance(line.value, ast.Call) and called(line.value) == "check"
            for line in body
        )
        return (
            only_checks
            and names <= self.layers
            and asked & {"previous", "has_comparable_previous"} != set()
            and asked <= _OF_THE_LAST_BUILD
        )

    def _calls(self, node: ast.AST, under: str | None) -> None:
        match node:
            case ast.IfExp(test) | ast.BoolOp(_, [test, *_]):
                under = under or self._computed(test)
            case ast.ListComp(_, loops):
                for loop in loops:
                    under = under or self._computed(loop.iter)
                    self._bind([loop.target], not under)
                    under = under or self._computed(*loop.ifs)
            case ast.Call():
                self._call(node, under)
        for child in ast.iter_child_nodes(node):
            self._calls(child, under)

    def _call(self, call: ast.Call, under: str | None) -> None:
        name = called(call)
        owner = ast.unparse(call.func.value) if isinstance(call.func, ast.Attribute) else ""
        texts = [part.value for part in ast.walk(call) if isinstance(part, ast.Constant)]
        text = "\n".join(part for part in texts if isinstance(part, str))
        given: list[ast.AST] = [*call.args, *call.keywords]
        if name in ("run_cell_magic", "run_line_magic"):
            self._magic(texts and texts[0], "\n".join(map(str, texts[1:])), under)
        elif name == "open_layer" or (owner in self.layers and name in _RECORDED) or name in self.writers:
            if name == "check":  # a package's check is taken at its word, but not its arguments
                given = [*given[:1], *(part for item in given[1:] for part in self._opened(item))]
            self._recorded(under, self._computed(*given) or self._changed(name))
            self.is_published |= name == "publish"
        elif any(ast.unparse(argument) in self.layers for argument in call.args) and name not in _BUILT_IN:
            if self.wrote:
                self._refuse(f"what {name}() did with the layer. Write it in %%sql cells and checks")
        elif name == "check" and owner in ("", "assay") and not self.is_published:
            self._refuse("assay.check, which is not in the record. Use the layer's own check")
        elif name in ("execute", "executemany", "sql") and (
            _WRITES.search(text) or (name != "sql" and not text and owner.removesuffix(".con") in self.layers)
        ):
            self._refuse(
                "a statement that passes the record by. Run it in a %%sql cell, or the layer's execute"
            )

    def _opened(self, item: ast.AST) -> list[ast.AST]:
        if isinstance(item, ast.Call) and ast.unparse(item.func).partition(".")[0] in self.imported:
            return [*item.args, *item.keywords]
        return [item]

    def _magic(self, magic: object, text: str, under: str | None) -> None:
        if magic == "sql":
            if self.wrote or _WRITES.search(text):
                self._recorded(under, min(names_in(text) - self.fixed, default=None))
            self.fixed.discard(assignment(text)[0])
        elif self.wrote:
            self._refuse(f"what %{magic} ran. Write it in a cell of its own, without that magic")
        else:
            self.fixed -= set(re.findall(r"\w+", text)) - self.imported - _BUILT_IN  # it may set any of them

    def _recorded(self, under: str | None, computed: str | None) -> None:
        self.calls += 1
        if under:
            self._refuse(
                f"a step that runs or not by `{under}`, which may follow from the slice. {_CONDITION}"
            )
        elif computed:
            self._refuse(f"`{computed}`, whose value may have been computed from the slice. {_SUBQUERY}")
