"""Which tables a delivery holds: the files and sheets with the same columns, and a pattern for each."""

import glob
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from pathlib import Path

from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.scaffold import spelling
from assay.scaffold.choices import Choices
from assay.scaffold.sniffing import sniff
from assay.sources import Json, Layout, Parquet, Sheets, archives, jsonrows, records, sheets
from assay.sources.fetching import READABLE, is_data, is_wanted, listing, plain_name
from assay.sources.header import folded

AnyLayout = Layout | Json | Parquet | Sheets
_JSON = (".json", ".jsonl", ".ndjson")
_NOTES = re.compile(r"notes?|read ?me|about|info|cover|contents|instructions", re.IGNORECASE)
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_CHANGING = re.compile(
    rf"(?:q|w|v|part)?\d+(?:t\d+z?)?|{_MONTHS}|jan|feb|mar|apr|ju[nl]|aug|sept?|oct|nov|dec"
)


@dataclass(frozen=True)
class Part:
    """A file, or one sheet of it. `sparse` has the keys that some of a JSON file's objects lack."""

    path: Path
    layout: AnyLayout
    fields: list[str]
    sheet: str = ""
    sparse: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()  # the sheets of its file that hold no table


@dataclass
class Group:
    parts: list[Part]
    name: str = ""
    patterns: list[str] = field(default_factory=list)
    layout: AnyLayout = Parquet()

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(part.path for part in self.parts))

    @property
    def fields(self) -> list[str]:
        """As the first file spells them."""
        names = list(self.parts[0].fields)
        for part in self.parts[1:]:
            known = set(map(folded, names))
            names += [name for name in part.fields if folded(name) not in known]
        return names


def survey(source: Path, choices: Choices, scratch: Path) -> tuple[list[Group], list[str]]:
    """The tables, and a sentence for each thing that was left out."""
    notes: list[str] = []
    present = [source] if source.is_file() else listing(source)
    by_age = sorted((path for path in present if path.is_file()), key=lambda path: path.stat().st_mtime_ns)
    newest = {plain_name(path): path for path in by_age}.values()  # of a file and its compressed twin
    wanted = [p for p in newest if _suffix(p) in READABLE and (p == source or is_data(p))]
    if left := [path.name + "/" * path.is_dir() for path in present if path not in wanted]:
        notes.append(f"Not read: {as_text(', '.join(left), 400)}.")
    if not wanted:
        raise AssayError(
            f"There is no file to read in {source}. Assay reads {', '.join(READABLE)}, plain, .gz or .bz2,"
            f" and does not search subfolders. {' '.join(notes)}".strip()
        )
    parts = [part for path in sorted(wanted) for part in _parts(path, choices, scratch, notes)]
    groups: list[Group] = []
    for part in parts:
        if home := next((group for group in groups if _belongs(part, group)), None):
            home.parts.append(part)
        else:
            groups.append(Group([part]))
    for group in groups:
        group.layout = _layout(group, parts)
        others = [path for path in newest if path not in group.paths]
        group.patterns = _patterns(group.paths, others)
        name = spelling.snake(_name(group, source), "data")
        name += "_data" if name in (*spelling.keywords(), "quarantine", "raw") else ""
        group.name = spelling.unused(name, (other.name for other in groups))
    return groups, notes + list(_near_misses(groups))


def _suffix(path: Path) -> str:
    return Path(plain_name(path)).suffix


def _parts(path: Path, choices: Choices, scratch: Path, notes: list[str]) -> list[Part]:
    if _suffix(path) in _JSON:
        return _json_parts(path, choices.encoding_of(path), notes)
    if _suffix(path) == ".parquet":
        with database.open_connection() as con:
            names = records.parquet(con, path, scratch / "unpacked").values
        return [Part(path, Parquet(), [name.strip() for name in names])]
    if _suffix(path) != ".xlsx":
        return [Part(path, *sniff(path, choices))]
    return _sheet_parts(path, choices, scratch, notes)


def _sheet_parts(path: Path, choices: Choices, scratch: Path, notes: list[str]) -> list[Part]:
    """A sheet that is named as notes, or is one column under a sentence, is no table."""
    copies = sheets.as_csv(path, Sheets(), scratch)
    data = {name: copy for name, copy in copies.items() if not _NOTES.fullmatch(name)} or copies
    found = {name: sniff(copy, choices, sheets.LAYOUT) for name, copy in data.items()}
    tables = [name for name, (_, names) in found.items() if len(names) > 1 or "".join(names).count(" ") < 2]
    if left := tuple(name for name in copies if name not in (tables or found)):
        notes.append(f"Not read from {as_text(path.name)}, as notes: {as_text(', '.join(left))}.")
    return [
        Part(path, Sheets(titles=layout.titles), names, name, notes=left)
        for name, (layout, names) in found.items()
        if name not in left
    ]


def _json_parts(path: Path, encoding: str, notes: list[str]) -> list[Part]:
    """A file of one object that holds arrays of objects has a table in each of them."""
    opening = list(islice(jsonrows.documents(path, encoding), 2))
    is_wrapper = len(opening) == 1 and isinstance(opening[0], dict) and _suffix(path) == ".json"
    held = opening[0] if is_wrapper else {}
    arrays = [
        key for key, value in held.items() if value and isinstance(value, list) and isinstance(value[0], dict)
    ]
    if arrays and (beside := [key for key in held if key not in arrays]):
        notes.append(f"Not read from {as_text(path.name)}: {as_text(', '.join(beside))}.")
    parts = []
    for under in arrays or [None]:
        layout, rows, keys = Json(under, (), encoding), 0, Counter[str]()
        for record in jsonrows.records(path, layout):
            rows += 1
            keys.update(key.strip() for key in record)
        if not keys:
            raise AssayError(f"{path.name} has no object with a key, so its columns are not known.")
        sparse = frozenset(key for key, count in keys.items() if count < rows)
        parts.append(Part(path, layout, list(keys), under if under and len(arrays) > 1 else "", sparse))
    return parts


def _belongs(part: Part, group: Group) -> bool:
    first = group.parts[0]
    if type(part.layout) is not type(first.layout):
        return False
    own, theirs = Counter(map(folded, part.fields)), Counter(map(folded, group.fields))
    if isinstance(part.layout, Json) and part.layout == first.layout:
        sparse = {folded(key) for each in (part, *group.parts) for key in each.sparse}
        return bool(own & theirs) and own.keys() ^ theirs.keys() <= sparse
    if isinstance(part.layout, Layout) and isinstance(first.layout, Layout) and own == theirs:
        if part.layout.encoding != first.layout.encoding:
            raise AssayError(
                f"{first.path.name} and {part.path.name} hold one table in two encodings. Save both as UTF-8."
            )
        return True
    return own == theirs and (isinstance(part.layout, Sheets) or part.layout == first.layout)


def _layout(group: Group, everything: list[Part]) -> AnyLayout:
    layout = group.parts[0].layout
    if isinstance(layout, Json):
        return replace(layout, optional=sorted({key for part in group.parts for key in part.sparse}))
    titles = max(getattr(part.layout, "titles", 0) for part in group.parts)
    if isinstance(layout, Sheets):
        own = list(dict.fromkeys(part.sheet for part in group.parts))
        others = {part.sheet for part in everything if part.path in group.paths and part not in group.parts}
        others.update(*(part.notes for part in group.parts))
        # Naming the other sheets lets next month's be read. That fails only where one name has two uses.
        return Sheets(own, titles=titles) if others & set(own) else Sheets((), sorted(others), titles)
    delimited = [part.layout for part in group.parts if isinstance(part.layout, Layout)]
    if not delimited:
        return layout
    slack = max(each.slack for each in delimited)
    return replace(min(delimited, key=lambda each: each.quote), slack=slack, titles=titles)


def _stem(path: Path) -> str:
    name = path.name[: len(path.name) - len(archives.compression(path.name))]
    return unicodedata.normalize("NFC", Path(name).stem)


def _lasting(paths: list[Path]) -> list[list[str]]:
    """The runs of words that all the names share and that the next file's should too: no date, no number."""
    words = [re.findall(r"[^\W\d_]+(?=\d{4})|[^\W_]+", _stem(path)) for path in paths]
    shared = set.intersection(*({word.lower() for word in each} for each in words))
    runs: list[list[str]] = [[]]
    for word in words[0]:
        if word.lower() in shared and not _CHANGING.fullmatch(word.lower()):
            runs[-1].append(word)
        else:
            runs.append([])
    return runs


def _name(group: Group, source: Path) -> str:
    words = [word for run in _lasting(group.paths) for word in run]
    inner = {part.sheet for part in group.parts}
    is_one_of_several = not isinstance(group.layout, Sheets) or group.layout.names or group.layout.ignore
    if len(inner) == 1 and is_one_of_several and not re.fullmatch(r"(Sheet\d*)?", sheet := inner.pop()):
        return sheet
    letters = {"".join(takewhile(str.isalpha, _stem(path))) for path in group.paths}
    shared = letters.pop() if len(letters) == 1 else ""
    return " ".join(words) or shared or (source.name if source.is_dir() else "data")


def _patterns(paths: list[Path], others: list[Path]) -> list[str]:
    """The widest patterns that take these files and none of the others."""
    runs = _lasting(paths)
    spelt = (re.findall(r"[\W_]*".join(run), _stem(paths[0]))[0] for run in runs if run)
    words = "*".join(map(glob.escape, spelt))
    stems = [glob.escape(_stem(path)) for path in paths]
    start = glob.escape(re.split(r"[ ._-]*\d", _stem(paths[0]))[0])
    choices = [
        [f"{words}*" if _stem(paths[0]).startswith(tuple(runs[0][:1])) else f"*{words}*"]
        if words
        else [f"{start}*"],
        ["*"] if not words else [start, f"{start}[0-9]*", f"{start}[ ._-][0-9(]*"],
        [re.sub(r"\d+", "[0-9]*", stem) for stem in stems],
    ]
    suffixes = sorted({_suffix(path) for path in paths})
    for choice in choices:
        patterns = list(dict.fromkeys(stem + suffix for stem in choice for suffix in suffixes))
        if all(is_wanted(p, patterns) for p in paths) and not any(is_wanted(p, patterns) for p in others):
            return patterns
    return [stem + _suffix(path) for stem, path in zip(stems, paths, strict=True)]


def _near_misses(groups: list[Group]) -> Iterator[str]:
    """Files that are named alike and differ in a column may well be one table, whose export has changed."""
    for place, group in enumerate(groups):
        for other in groups[:place]:
            own, theirs = ({folded(name): name for name in each.fields} for each in (group, other))
            are_alike = _lasting(group.paths)[0] == _lasting(other.paths)[0] and group.paths != other.paths
            if are_alike and len(own.keys() & theirs.keys()) * 2 >= len(own):
                apart = ", ".join((own | theirs)[name] for name in sorted(own.keys() ^ theirs.keys()))
                yield as_text(
                    f"{other.paths[0].name} and {group.paths[0].name} differ in {apart or 'format'},"
                    f" so they are two tables: {other.name} and {group.name}.",
                    400,
                )
