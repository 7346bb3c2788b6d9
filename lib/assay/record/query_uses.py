"""What a query uses, read from the tree that DuckDB's own parser gives."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, product
from typing import Any

from assay.core import own_database
from assay.core.sql_text import Token, literal, tokens

Name = tuple[str, ...]
Node = dict[str, Any]
Scope = tuple[Node, frozenset[str]]  # a part of a tree, and the names that are those of CTEs there
EmptyIf = list[frozenset[Name]]
MOST_CAUSES = 64  # a union of many joins has more ways to be empty than are worth keeping

_WRITES = {"INSERT_QUERY_NODE": "insert", "UPDATE_QUERY_NODE": "update", "DELETE_QUERY_NODE": "delete"}
_PURE_TABLES = {"range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree"}
_FILE_READERS = ("read_", "parquet_", "glob", "sniff_csv")
# DuckDB calls these consistent within a query, as it does all that depends on the time zone.
_CLOCK = {
    *(
        "now",
        "today",
        "ago",
        "current_date",
        "current_time",
        "current_timestamp",
        "localtime",
        "localtimestamp",
    ),
    *("current_localtime", "current_localtimestamp", "get_current_time", "get_current_timestamp"),
    *("transaction_timestamp", "txid_current", "getenv"),
}


@dataclass
class Uses:
    """Names are as they were written, in lower case."""

    tables: set[Name] = field(default_factory=set)
    maybe_names: set[Name] = field(default_factory=set)  # they count if there is such a table or macro
    functions: set[str] = field(default_factory=set)
    table_functions: set[str] = field(default_factory=set)  # those that are not known here, such as macros
    variables: set[str] = field(default_factory=set)  # "*" for one whose name is computed
    sequences: set[str] = field(default_factory=set)  # those that it takes numbers from
    types: set[str] = field(default_factory=set)  # those that DuckDB does not bring
    files: set[str] = field(default_factory=set)  # paths and patterns
    writes: list[tuple[str, Name]] = field(default_factory=list)  # by INSERT, UPDATE or DELETE
    empty_if: EmptyIf = field(default_factory=list)
    is_volatile: bool = False  # it reads the clock, chance, or files whose names are computed
    reads_any_table: bool = False  # the catalog, or a table whose name is computed


def statements_in(sql: str) -> list[Any]:
    with own_database.borrowed() as con:
        return con.extract_statements(sql)


@cache
def built_in_functions() -> dict[str, bool]:
    """For each, whether it can give another answer to the same arguments."""
    query = "SELECT function_name, bool_or(stability = 'VOLATILE') FROM duckdb_functions() GROUP BY 1"
    with own_database.borrowed() as con:
        found = con.execute(query).fetchall()
    return {name: bool(is_volatile) and name != "error" for name, is_volatile in found}


@cache
def built_in_types() -> frozenset[str]:
    query = "SELECT lower(unnest([type_name, logical_type])) FROM duckdb_types() WHERE internal"
    with own_database.borrowed() as con:
        return frozenset(name for (name,) in con.execute(query).fetchall())


@cache
def _prepare_serializing() -> None:
    """Planning it takes longer than running it."""
    call = "json_serialize_sql(CAST($1 AS VARCHAR), skip_null := true, skip_empty := true)"
    with own_database.borrowed() as con:
        con.execute(f"PREPARE serialized AS SELECT {call}")


def syntax_tree(query: str) -> Node | None:
    """None if it is no query, or one that DuckDB has no tree for, such as a PIVOT that finds its columns."""
    with own_database.borrowed() as con:
        _prepare_serializing()
        text = con.execute(f"EXECUTE serialized({literal(query)})").fetchall()[0][0]
    try:
        tree = json.loads(text)
    except RecursionError:
        return None
    return tree["statements"][0]["node"] if tree.get("statements") else None


def uses_of(query: str) -> Uses | None:
    if (tree := syntax_tree(query) or syntax_tree(_without_pivot_columns(query))) is None:
        return None
    uses = Uses(empty_if=_empty_if(tree, {}))
    _gather(tree, uses)
    return uses


def _without_pivot_columns(query: str) -> str:
    """`PIVOT t ON k USING v` as `PIVOT t USING k, v`, which uses the same and has a tree."""
    words, changes = tokens(query), dict[Token, str]()
    for place, pivot in enumerate(words):
        if pivot.word in ("pivot", "pivot_wider"):
            ons: list[Token] = []  # the earlier ones are those of joins
            for token in words[place + 1 :]:
                if token.depth < pivot.depth:
                    break
                if token.depth == pivot.depth and token.word in ("on", "using"):
                    ons = [token] if token.word == "on" else [*ons, token]
            changes |= dict(zip(ons, ("USING", ","), strict=False))
    return respelt(query, changes)


def respelt(sql: str, changes: Mapping[Token, str]) -> str:
    data = sql.encode()
    for token in sorted(changes, key=lambda token: -token.start):
        data = data[: token.start] + changes[token].encode() + data[token.start + len(token.text.encode()) :]
    return data.decode()


def guessed_uses(words: Sequence[Token], uses: Uses, *, has_tables: bool = True) -> Uses:
    """Add all that SQL without a tree might use: any name may be a table's."""
    for place, token in enumerate(words):
        before, after = (words[p].word if 0 <= p < len(words) else "" for p in (place - 1, place + 1))
        if token.is_string:
            uses.is_volatile |= before in ("from", "join", "pivot", "unpivot")
        elif after == "(" and (token.name in built_in_functions() or token.name.isidentifier()):
            uses.maybe_names.add((token.name,))
            uses.is_volatile |= token.name.startswith(_FILE_READERS) or built_in_functions().get(
                token.name, False
            )
            uses.reads_any_table |= token.name in ("query", "query_table")
            uses.variables |= {"*"} if token.name == "getvariable" else set()
        elif has_tables and before != ".":
            # A table's name is at most five tokens: catalog, dot, schema, dot, table.
            uses.maybe_names.add(dotted_name(words[place : place + 5])[0])
        uses.is_volatile |= token.word in _CLOCK or token.word in ("sample", "tablesample")
    return uses


def dotted_name(words: Sequence[Token]) -> tuple[Name, Sequence[Token]]:
    """The name that the tokens start with, and those after it."""
    end = 1
    while end + 1 < len(words) and words[end].word == ".":
        end += 2
    return tuple(token.name for token in words[:end:2]), words[end:]


def _name(node: Node) -> Name:
    return tuple(part.lower() for part in node["qualified_name"]["path"])


def _ctes(node: Node) -> list[tuple[str, Node]]:
    return [
        (cte["key"].lower(), cte["value"]["query_node"]) for cte in node.get("cte_map", {}).get("map", [])
    ]


def _gather(tree: Node, uses: Uses) -> None:
    """It takes the tree apart."""
    scopes: list[Scope] = [(tree, frozenset())]
    while scopes:
        root, hidden = scopes.pop()
        waiting: list[Any] = [root]
        while waiting:
            node = waiting.pop()
            if type(node) is list:
                waiting += node
            elif type(node) is not dict:
                continue
            elif "cte_map" in node or "cte_name" in node:
                scopes += _scopes_in(node, hidden)
            else:
                _note(node, hidden, uses)
                # A table function is no call of the scalar function of its name.
                waiting += (node["function"] if node.get("type") == "TABLE_FUNCTION" else node).values()


def _scopes_in(node: Node, hidden: frozenset[str]) -> Iterator[Scope]:
    """Each of its CTEs, which sees those before it; then the node without them."""
    for name, query in _ctes(node):
        yield query, hidden
        hidden |= {name}
    if node.get("type") == "RECURSIVE_CTE_NODE":
        yield node.pop("left"), hidden  # there its name is still a table's
        hidden |= {node["cte_name"].lower()}
    yield {key: part for key, part in node.items() if key not in ("cte_map", "cte_name")}, hidden


def _note(node: Node, hidden: frozenset[str], uses: Uses) -> None:
    kind = node.get("type")
    if kind == "BASE_TABLE":
        name = _name(node)
        if {".", "/"} & set(name[-1]):
            uses.files.add(node["table_name"])
            uses.maybe_names.add(name)
        elif len(name) > 1 or name[0] not in hidden:
            uses.tables.add(name)
    elif kind == "TABLE_FUNCTION":
        _note_table_function(node["function"], uses)
    elif kind == "SHOW_REF":
        uses.reads_any_table |= "query" not in node
    elif kind == "VALUE_PARAMETER":  # `$name` is the variable, unless a value is given
        uses.variables.add(node["identifier"].lower())
    elif kind == "TYPE" and ".".join(_name(node)) not in built_in_types():
        uses.types.add(_name(node)[-1])
    elif kind == "COLUMN_REF":
        uses.is_volatile |= node["column_names"][0].lower() in _CLOCK - {"now", "today", "ago"}
    elif isinstance(kind, str) and kind in _WRITES:
        uses.writes.append((_WRITES[kind], _name(node if "qualified_name" in node else node["table"])))
    elif node.get("class") in ("FUNCTION", "WINDOW"):
        function, arguments = node["function_name"].lower(), node.get("arguments", [])
        uses.functions.add(function)
        # With one argument, age() counts from today. With a dot, its first argument stands before it.
        uses.is_volatile |= function in _CLOCK or (function == "age" and len(arguments) < 2)
        if function == "getvariable":
            uses.variables |= {name.lower() for name in _texts(arguments) or ["*"]}
        elif function == "nextval":
            uses.sequences |= {name.rpartition(".")[2].lower() for name in _texts(arguments)}
    if "sample" in node:
        uses.is_volatile |= node["sample"].get("seed", -1) == -1


def _note_table_function(call: Node, uses: Uses) -> None:
    function, arguments = call["function_name"].lower(), call.get("arguments", [])
    given = _texts(arguments)
    if function.startswith(_FILE_READERS) and function in built_in_functions():
        uses.files.update(given)
        uses.is_volatile |= not given
    elif function == "query" and given and (tree := syntax_tree(given[0])):
        _gather(tree, uses)
    elif function == "query_table" and given:
        uses.tables.update(dotted_name(tokens(text))[0] for text in given)
    elif (
        function.startswith(("query", "duckdb_", "pragma_", "histogram")) and function in built_in_functions()
    ):
        uses.reads_any_table = True
    elif function not in _PURE_TABLES:
        uses.table_functions.add(function)
        # A table macro is given a table by its name, in quotes or bare.
        for argument in (each["expression"] for each in arguments):
            uses.maybe_names.add(tuple(part.lower() for part in argument.get("column_names", [""])))
            uses.maybe_names.update(dotted_name(tokens(t))[0] for t in _texts([{"expression": argument}]))


def _texts(arguments: list[Node]) -> list[str]:
    """The first argument, if it is a string or a list of them."""
    first = arguments[0]["expression"] if arguments else {}
    is_list = first.get("function_name") == "list_value"
    items = [each["expression"] for each in first.get("arguments", [])] if is_list else [first]
    values = [item.get("literal", {}) for item in items]
    return (
        [value.get("text", "") for value in values] if all(v.get("kind") == "STRING" for v in values) else []
    )


def _all_of(parts: Sequence[EmptyIf]) -> EmptyIf:
    return list(dict.fromkeys(frozenset().union(*each) for each in islice(product(*parts), MOST_CAUSES)))


def _empty_if(node: Node, ctes: dict[str, EmptyIf]) -> EmptyIf:
    """The sets of tables whose being empty leaves a query, or a part of its FROM, without rows."""
    for name, query in _ctes(node):
        ctes = ctes | {name: _empty_if(query, ctes)}
    match node.get("type"):
        case "BASE_TABLE":
            return ctes.get(".".join(_name(node)), [frozenset([_name(node)])])
        case "SUBQUERY":
            return _empty_if(node["subquery"]["node"], ctes)
        case "INSERT_QUERY_NODE":
            return _empty_if(node.get("select_statement", {}).get("node", {}), ctes)
        case "SELECT_NODE":
            parts = [node.get("from_table", {}), *_required_subqueries(node.get("where_clause", {}))]
            return [cause for part in parts for cause in _empty_if(part, ctes)]
        case "RECURSIVE_CTE_NODE":
            return _empty_if(node["left"], ctes)
        case "JOIN" | "SET_OPERATION_NODE":
            sides = [_empty_if(side, ctes) for side in node.get("children") or (node["left"], node["right"])]
            how = (
                "OUTER"
                if node.get("ref_type") == "POSITIONAL"
                else node.get("join_type") or node["setop_type"]
            )
            if how in ("INNER", "SEMI", "INTERSECT"):
                return [cause for side in sides for cause in side]
            return {"LEFT": sides[0], "ANTI": sides[0], "EXCEPT": sides[0], "RIGHT": sides[-1]}.get(
                how, _all_of(sides)
            )
    return []


def _required_subqueries(condition: Node) -> Iterator[Node]:
    """Those of `x IN (…)` and `EXISTS (…)`, where the whole condition needs them to be true."""
    if condition.get("type") == "CONJUNCTION_AND":
        for part in condition["children"]:
            yield from _required_subqueries(part)
    elif condition.get("subquery_type") in ("ANY", "EXISTS"):
        yield condition
