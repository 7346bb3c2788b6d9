"""What a notebook's variables may hold: objects that others share, and code that runs when they are used."""

import ast
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from assay.notebook.cell_code import called, python_of
from assay.notebook.fetched import bindings_in, held_by, parts_changed_by

_DRAWING_LIBRARIES = ("matplotlib", "seaborn", "plotly", "assay.charts")
# Their objects never change, or only in the ways that `parts_changed_by` and `draws` know.
_KNOWN_TYPES = {"assay", "pandas", "numpy", "matplotlib", "seaborn", "plotly"}
_KNOWN_TYPES |= {"calendar", "datetime", "decimal", "json", "math", "os", "pathlib", "re", "textwrap"}
_DRAW = ("plot", "hist", "boxplot")  # of a DataFrame
_CONNECT = ("connect", "open_layer", "cursor")
_LAZY = ("sql", "query", "from_query", "table", "view")  # a relation reads its views anew each time
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_WAITING = _DEFINITIONS | ast.Lambda | ast.GeneratorExp


@dataclass(frozen=True, eq=False)
class _Object:
    """One that can be changed in place. A constant is none, and neither is a connection."""

    is_drawing: bool = False
    is_opaque: bool = False  # as a buffer or a model is: any call that it takes part in may change it


@dataclass
class Objects:
    held: dict[str, set[_Object | ast.stmt]] = field(default_factory=dict)  # by variable
    modules: dict[str, str] = field(default_factory=dict)  # that each imported name is from

    def code_of(self, name: str) -> list[ast.stmt]:
        return sorted((each for each in self.held.get(name, ()) if isinstance(each, ast.stmt)), key=ast.dump)

    def sharing(self, names: Iterable[str]) -> set[str]:
        """The variables that a change to the objects of these may show in."""
        objects = {each for name in names for each in self.held.get(name, ()) if isinstance(each, _Object)}
        return {name for name, held in self.held.items() if held & objects}

    def drawings_in(self, nodes: Iterable[ast.AST]) -> set[str]:
        names = (node.id for node in nodes if isinstance(node, ast.Name))
        return {n for n in names if any(getattr(each, "is_drawing", False) for each in self.held.get(n, ()))}

    def draws(self, nodes: Collection[ast.AST]) -> bool:
        return bool(self.drawings_in(nodes)) or any(
            getattr(node, "attr", "") in _DRAW
            or self.modules.get(getattr(node, "id", ""), "").startswith(_DRAWING_LIBRARIES)
            for node in nodes
        )

    def follow(self, line: ast.stmt, replaced: Collection[str]) -> None:
        """The variables that it has surely `replaced` lose what they held."""
        new: dict[str, set[_Object | ast.stmt]] = {name: set() for name in replaced}
        for node in _outside_definitions(line):
            if isinstance(node, _DEFINITIONS):
                new.setdefault(node.name, set()).add(node)
                self.held[node.name] = self.held.get(node.name, set()) | {node}
            for names, value in bindings_in(node):
                found = self._of(value)
                for name in names - self.modules.keys():
                    new.setdefault(name, set()).update(found)
                    self.held[name] = self.held.get(name, set()) | found
        self.held |= {name: new[name] for name in replaced}

    def _of(self, value: ast.expr) -> set[_Object | ast.stmt]:
        """All that it may be or hold."""
        nodes, names = [*ast.walk(value)], {*held_by(value)}
        is_handle = isinstance(value, ast.Name | ast.Attribute) and not any(map(self.held.get, names))
        if is_handle or isinstance(value, ast.Constant | ast.JoinedStr) or called(value) in _CONNECT:
            return set()
        waiting: list[ast.AST] = [node for node in nodes if isinstance(node, ast.Lambda)]
        waiting += [value] if isinstance(value, ast.GeneratorExp) or called(value) in _LAZY else []
        found: set[_Object | ast.stmt] = {*map(_as_statement, waiting)}
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            names.update({*self._given_to_own(call)} - {getattr(call.func, "id", "")})
            for code in self.code_of(getattr(call.func, "id", "")):  # it may give back what it has at hand
                inner = [*ast.walk(code)]
                nodes += inner
                given = [node.value for node in inner if isinstance(node, ast.Return) and node.value]
                names.update(name for each in given for name in held_by(each))
                is_waiting = any(isinstance(node, _WAITING | ast.Yield) for node in inner[1:])
                found |= {code} if is_waiting or any(called(each) in _LAZY for each in given) else set()
        names |= self.drawings_in(nodes)
        return found.union(
            [_Object(self.draws(nodes), self._is_opaque(value))], *(self.held.get(name, ()) for name in names)
        )

    def _is_opaque(self, value: ast.expr) -> bool:
        makers = held_by(value.func) if isinstance(value, ast.Call) else ()
        return any(self.modules.get(name, "assay").partition(".")[0] not in _KNOWN_TYPES for name in makers)

    def changed_by(self, node: ast.AST, known: Collection[str]) -> Iterator[str]:
        """The variables whose objects it may change. Of the functions, only `known` ones can be seen into."""
        yield from (name for part in parts_changed_by(node) for name in held_by(part))
        if isinstance(node, ast.Call):
            yield from self._given_to_own(node, known)
            for name in _taking_part(node):
                yield from [name] * any(getattr(it, "is_opaque", False) for it in self.held.get(name, ()))

    def _given_to_own(self, call: ast.Call, known: Collection[str] | None = None) -> Iterator[str]:
        """What a function of the user's gets, since it may keep or change any of it."""
        callee = {*held_by(call.func)}
        is_foreign = known is not None and any(n not in known and not self.held.get(n) for n in callee)
        if is_foreign or any(map(self.code_of, callee)):
            yield from _taking_part(call)


def _taking_part(call: ast.Call) -> Iterator[str]:
    for part in (call.func, *call.args, *(keyword.value for keyword in call.keywords)):
        yield from held_by(part)


def _outside_definitions(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in () if isinstance(node, _DEFINITIONS) else ast.iter_child_nodes(node):
        yield from _outside_definitions(child)


def _as_statement(node: ast.AST) -> ast.stmt:
    tree = python_of(f"({ast.unparse(node)})")
    assert tree
    return tree.body[0]
