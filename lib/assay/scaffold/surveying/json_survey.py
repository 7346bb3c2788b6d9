"""Where a JSON file has its rows, and which columns they make."""

from collections import Counter
from collections.abc import Collection, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace

from assay.core.errors import AssayError
from assay.sources.files import limits
from assay.sources.files.archives import File
from assay.sources.structured import json_stream, jsonrows
from assay.sources.structured.json_stream import Stream
from assay.sources.structured.jsonrows import Json

KEY = "key"  # the column for the keys of an object whose values are the rows
_MANY_KEYS = 200  # an object with more, most of which are rare, has them for data, as in a count of words


@dataclass
class Outline:
    """The places that hold rows, and the keys beside them."""

    tables: list[Json] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)
    values: dict[str, object] = field(default_factory=dict)  # beside the rows, those that are not nested
    empty: list[str] = field(default_factory=list)  # the arrays that have no item
    keys: frozenset[str] = frozenset()  # of a file that is one object, and not a row under each key


@dataclass(frozen=True)
class Columns:
    names: list[str]
    sparse: frozenset[str]  # those that some rows lack
    lists: list[str]  # those that hold nothing but arrays
    rows: int


def outline(file: File, encoding: str, is_lines: bool) -> Outline:
    """A file of one object has a table in each of its arrays of objects, however deep."""
    found = Outline()
    with json_stream.opened(file, encoding) as stream:
        if stream.peek() == "{" and not is_lines:
            keys = _walk(stream, [], encoding, found) or set()
            if keys - {"index"} == {"columns", "data"} and not found.tables:
                raise AssayError(f"{stream.name} has its rows as lists. Save it with orient='records'.")
            is_keyed = any(table.keyed_by and not table.under for table in found.tables)
            found.keys = frozenset(() if is_keyed else keys)
        if stream.peek():
            return Outline([Json(encoding=encoding)])
    return found if found.tables else replace(found, tables=[Json(encoding=encoding)], beside=[])


def _walk(stream: Stream, path: list[str], encoding: str, found: Outline) -> set[str] | None:
    """Note what the value that starts here holds, and return its keys if it is an object."""
    if len(path) > limits.DEEPEST_NESTING:
        raise json_stream.TooDeep(stream.place())
    under = ".".join(path)
    if (start := stream.peek()) != "{":
        if start != "[":
            found.values[under] = stream.value()
            found.beside.append(under)
        elif dict in (items := stream.skip()):
            found.tables.append(Json(under, encoding=encoding))
        else:
            (found.beside if items else found.empty).append(under)
        return None
    own = Outline()
    children = {key: _walk(stream, [*path, key], encoding, own) for key in stream.names()}
    if _are_rows(list(children.values()), fewest=3 if path or own.tables else 2):
        if "0" in (inner := next(iter(children.values())) or ()) and all(map(str.isdecimal, inner)):
            raise AssayError(f"{stream.name} has an object for each column. Save it with orient='records'.")
        taken = {key for keys in children.values() for key in keys or ()}
        own = Outline([Json(under or None, encoding=encoding, keyed_by="outer_" * (KEY in taken) + KEY)])
    found.tables += own.tables
    found.empty += own.empty
    found.values |= own.values
    found.beside += own.beside
    return set(children)


def _are_rows(children: list[set[str] | None], fewest: int) -> bool:
    """Whether an object's values are objects that have some key in common."""
    keys = [each for each in children if each]
    return len(keys) == len(children) >= fewest and bool(set.intersection(*keys))


def columns(files: Sequence[tuple[File, Json]], whole: Collection[str] = ()) -> Columns:
    """`whole` has the objects that stay JSON: they are no object in some row, or their keys are data."""
    kinds, rows, limit = Counter[tuple[str, type]](), 0, _MANY_KEYS
    for file, record in ((f, record) for f, layout in files for record in jsonrows.records(f, layout)):
        row, rows = jsonrows.flat(record, whole.__contains__, file.name), rows + 1
        kinds.update(zip(row, map(type, row.values()), strict=True))
        if len(kinds) > limit:
            if maps := _maps(kinds, rows) - set(whole):
                return columns(files, {*whole, *maps})
            limits.require_columns(file.name, len({path for path, _ in kinds}))
            limit *= 2
    present, types = Counter[str](), dict[str, set[type]]()
    for (path, kind), count in kinds.items():
        present[path] += count
        types.setdefault(path, set()).update({kind} - {type(None)})
    parents = jsonrows.parents(present)
    if mixed := {path for path in present if path in parents and types[path] and path not in whole}:
        return columns(files, {*whole, *mixed})
    names = [path for path in present if path not in parents or types[path]]
    if not names:
        raise AssayError(f"{files[0][0].name} has no object with a key, so its columns are not known.")
    limits.require_columns(files[0][0].name, len(names))
    sparse = frozenset(name.strip() for name in names if present[name] < rows)
    lists = [name.strip() for name in names if types[name] == {list}]
    return Columns([name.strip() for name in names], sparse, lists, rows)


def are_alike(keys: AbstractSet[str], others: AbstractSet[str]) -> bool:
    """Whether two objects have half of their keys in common."""
    return 2 * len(keys & others) >= len(keys | others)


def _maps(kinds: Counter[tuple[str, type]], rows: int) -> set[str]:
    children: dict[str, Counter[str]] = {}
    for (path, _), count in kinds.items():
        steps = path.split(".")
        for depth in range(1, len(steps)):
            counts = children.setdefault(".".join(steps[:depth]), Counter())
            counts[steps[depth]] = max(counts[steps[depth]], count)
    return {
        path
        for path, each in children.items()
        if len(each) > _MANY_KEYS and each.total() < len(each) * rows / 10
    }
