"""Which tables a delivery holds: the files and sheets with the same columns, and a pattern for each."""

import glob
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.scaffold import spelling
from assay.scaffold.choices import Choices
from assay.scaffold.surveying import file_options, json_documents, json_survey, parts, patterns
from assay.scaffold.surveying.parts import AnyLayout, Part
from assay.sources import Json, Layout, Parquet, Sheets
from assay.sources.csv.header import folded
from assay.sources.files import listing
from assay.sources.files.archives import File
from assay.sources.files.listing import Entry
from assay.sources.spreadsheets.sheets import is_among
from assay.sources.structured.jsonrows import OUTER


@dataclass
class Group:
    parts: list[Part]
    name: str = ""
    patterns: list[str] = field(default_factory=list)
    layout: AnyLayout = Parquet()
    is_of_database: bool = False

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(part.file.name for part in self.parts))

    @property
    def fields(self) -> list[str]:
        """As the first file spells them."""
        return [*self.parts[0].fields, *self.outer]

    @property
    def outer(self) -> list[str]:
        """The fields that are a JSON file's own, and the same in all its rows."""
        return [OUTER + path for path in self.layout.outer] if isinstance(self.layout, Json) else []

    @property
    def moments(self) -> list[str]:
        """Of those, the ones that only say when a file was made."""
        paths = [name.removeprefix(OUTER) for name in self.outer]
        return [OUTER + path for path in json_documents.moments(self.parts, paths)]

    @property
    def types(self) -> dict[str, str]:
        """Those that the files themselves give their fields, where they agree."""
        stated: dict[str, set[str]] = {}
        for name, kind in (pair for part in self.parts for pair in part.types.items()):
            stated.setdefault(name, set()).add(kind)
        return {name: kinds.pop() for name, kinds in stated.items() if len(kinds) == 1}


def survey(
    source: Path, choices: Choices, scratch: Path, taken: Collection[str] = ()
) -> tuple[list[Group], list[str]]:
    """The tables, and a sentence for each thing that was left out."""
    present = listing.entries(source, choices.ignore)
    candidates = listing.newest(e for e in present if not listing.is_ignored(e.name, choices.ignore))
    files = [file for entry in candidates if (file := _readable(entry, source, scratch / "out"))]
    remarks: list[str] = []
    found = json_documents.settled([p for f in files for p in _parts(f, files, choices, scratch, remarks)])
    read = {part.file.name for part in found}
    left = [entry.name for entry in present if entry.name not in read]
    notes = [f"Not read: {as_text(', '.join(left), 400)}."] * bool(left) + remarks
    if not found:
        notes += ["XML is loaded by hand, with XmlRows."] * any(parts.ending(name) == ".xml" for name in left)
        raise AssayError(
            f"There is no file to read in {source}. Assay reads {', '.join(listing.READABLE)}, plain, .gz,"
            f" .bz2 or in a zip archive. {' '.join(notes)}".strip()
        )
    file_options.require_all_used(choices, [(part.file.name, part.sheet) for part in found])
    groups: list[Group] = []
    for part in found:
        if home := next((group for group in groups if _belongs(part, group)), None):
            home.parts.append(part)
        else:
            groups.append(Group([part]))
    # What is ignored, or is another table's, may be absent today.
    unwanted = [*(entry.name for entry in present), *map(patterns.example, choices.ignore)]
    lacking = {id(group): _may_come_to_have(group, groups) for group in groups}
    for group in groups:
        names, group.parts = [*group.files, *lacking[id(group)]], _with_the_same_fields(group.parts)
        group.layout = _layout(group, set(names), found)
        if lacking[id(group)] and isinstance(group.layout, Sheets | Json):
            group.layout = replace(group.layout, required=False)
        own = set(map(listing.plain_name, names))
        group.patterns = patterns.patterns(names, [n for n in unwanted if listing.plain_name(n) not in own])
        group.name = spelling.table(_name(group, source), [*taken, *(other.name for other in groups)])
    for group in (group for group in groups if lacking[id(group)]):
        _take_namesakes(group, groups)
    tables = [(group.parts, group.layout) for group in groups]
    return groups, [*notes, *json_documents.left_out(tables), *_near_misses(groups)]


def unread(source: Path, groups: list[Group], choices: Choices) -> list[str]:
    """Patterns for the data files that no table has, at which a run would otherwise stop."""
    read = {listing.plain_name(name) for group in groups for name in group.files}
    names = [entry.name for entry in listing.entries(source, choices.ignore)]
    left = [name for name in names if listing.is_data(name) and listing.plain_name(name) not in read]
    return [
        *choices.ignore,
        *(glob.escape(name) for name in left if not listing.is_ignored(name, choices.ignore)),
    ]


def _readable(entry: Entry, source: Path, out: Path) -> File | None:
    """A file with a known ending, or with none that tells and the look of rows."""
    is_source = entry.path == source and not entry.member
    if parts.ending(entry.name) in listing.READABLE:
        return entry.file(out) if is_source or listing.is_data(entry.name) else None
    if parts.may_be_text(entry.name) and (is_source or parts.looks_like_rows(entry.file(out))):
        return entry.file(out)
    return None


def _parts(file: File, files: list[File], choices: Choices, scratch: Path, notes: list[str]) -> list[Part]:
    """A log that only looks like rows must not stand in the way of the files that are named as data."""
    try:
        with file_options.naming_the_option():
            return parts.parts_of(file, choices, scratch, notes)
    except AssayError as error:
        if len(files) == 1:
            raise
        if parts.ending(file.name) in listing.READABLE or not any(listing.is_data(f.name) for f in files):
            raise AssayError(f"{error}\nTo leave the file out: --ignore {shlex.quote(file.name)}") from None
        notes.append(f"Left out: {error}")
        return []


def _belongs(part: Part, group: Group) -> bool:
    first = group.parts[0]
    if (part.fields, part.layout) == (first.fields, first.layout):  # which spares thousands of files the rest
        return True
    own, theirs = Counter(map(folded, part.fields)), Counter(map(folded, first.fields))
    match part.layout, first.layout:
        case Json(), Json() if part.layout == first.layout:
            keys, others = (
                {folded(name.partition(".")[0]) for name in each.fields} for each in (part, first)
            )
            is_namesake = patterns.series(part.file.name) == patterns.series(first.file.name)
            sparse = {folded(key) for each in (part, *group.parts) for key in each.sparse}
            is_sparser = bool(own & theirs) and own.keys() ^ theirs.keys() <= sparse
            return is_sparser or keys == others or (is_namesake and json_survey.are_alike(keys, others))
        case (Layout() as one, Layout() as other) | (Sheets() as one, Sheets() as other):
            if (one.part, one.header) != (other.part, other.header):
                return False
            if one.header:
                return own == theirs
            # Without a header, only the order of the fields and the layout tell what they are.
            shapes = {(each.titles, getattr(each, "delimiter", "")) for each in (one, other)}
            return part.fields == first.fields and len(shapes) == 1
    return own == theirs and part.layout == first.layout


def _may_come_to_have(group: Group, groups: list[Group]) -> list[str]:
    """The files that lack its sheet or array, though they hold a table that its own files hold too.

    That table passes over the sheet, so a pattern that kept clear of them would leave the next file's unread.
    """

    def place(part: Part) -> str:
        return (part.layout.under or "") if isinstance(part.layout, Json) else part.sheet

    own, places = {*group.files}, {*map(place, group.parts)}
    kin = (other for other in groups if other is not group and not own.isdisjoint(other.files))
    files = dict.fromkeys(name for other in kin for name in other.files if name not in own)
    if not files or "" in places:
        return []
    parts = (part for other in groups for part in other.parts)
    clashing = {part.file.name for part in parts if place(part) in {"", *places}}
    return [name for name in files if name not in clashing]


def _take_namesakes(group: Group, groups: list[Group]) -> None:
    """After an occasional `Returns Feb`, a later file may have `Returns Mar`, or `Returns (2)` beside it."""
    match group.layout, group.parts[0].layout:
        case Sheets(names=[sheet], split=False), Sheets(names=[]):
            start = patterns.undated(sheet)
        case _:
            return
    parts = [part for other in groups for part in other.parts]
    others = {part.sheet for part in parts if part not in group.parts}.union(*(p.unread for p in parts))
    if start in ("", "Sheet") or any(is_among(name, [f"{start}*"]) for name in others):
        return
    for each in groups:
        if isinstance(layout := each.layout, Sheets):
            ignore = [f"{start}*" if name == sheet else name for name in layout.ignore]
            each.layout = replace(
                layout, ignore=ignore, names=[f"{start}*"] if each is group else layout.names
            )


def _with_the_same_fields(found: list[Part]) -> list[Part]:
    """One JSON file may lack a key that another has, or have null where that has an object."""
    files = [(part.file, part.layout) for part in found if isinstance(part.layout, Json)]
    if not files or len({(frozenset(map(folded, part.fields)), *part.types) for part in found}) == 1:
        return found
    whole = parts.json_part(*files[0], json_survey.columns(files))
    spelt = {folded(name): name for name in reversed(whole.fields)}
    fields = [name for name in whole.fields if name in found[0].fields or spelt[folded(name)] == name]
    return [replace(part, fields=fields, sparse=whole.sparse, types=whole.types) for part in found]


def _layout(group: Group, files: set[str], everything: list[Part]) -> AnyLayout:
    layout = group.parts[0].layout
    if isinstance(layout, Json):
        outer = json_documents.outer_fields(group.parts)
        optional = sorted({key for part in group.parts for key in part.sparse})
        places = {getattr(part.layout, "under", None) or "" for part in everything if part.file.name in files}
        known = sorted(places - {layout.under, ""}) if layout.under else None
        return replace(layout, optional=optional, beside=known, outer=outer)
    if isinstance(layout, Parquet):
        return layout
    layouts: list[Any] = [part.layout for part in group.parts]
    second_table = "refuse" if all(each.second_table == "refuse" for each in layouts) else "rows"
    titles = max(each.titles for each in layouts)
    if isinstance(layout, Sheets):
        own = list(dict.fromkeys(part.sheet for part in group.parts))
        beside = [part for part in everything if part.file.name in files and part not in group.parts]
        others = {part.sheet for part in beside}.union(*(part.unread for part in [*group.parts, *beside]))
        split = any(getattr(part.layout, "split", False) for part in [*group.parts, *beside])
        layout = replace(layout, titles=titles, split=split, second_table=second_table)
        # Naming the other sheets lets next month's be read. That fails only where one name has two uses.
        is_occasional = len(own) == 1 and len(files) > len(group.files)  # the others' names may change
        is_by_name = layout.names or others & set(own) or is_occasional
        return replace(layout, names=own) if is_by_name else replace(layout, ignore=sorted(others))
    if len(encodings := {each.encoding for each in layouts} - {"utf-8"}) > 1:
        raise AssayError(
            f"{as_text(', '.join(group.files))} hold one table in several encodings. Save them as UTF-8."
        )
    # The reader notices stray quotes by itself, so one such file does not turn quoting off for the others.
    layout = max(layouts, key=lambda each: bool(each.quote))
    slack, encoding = max(each.slack for each in layouts), min(encodings, default="utf-8")
    return replace(layout, slack=slack, titles=titles, encoding=encoding, second_table=second_table)


def _name(group: Group, source: Path) -> str:
    if title := group.parts[0].title:
        return " ".join(title.split()[:4])
    inner = {part.sheet for part in group.parts}
    is_one_of_several = not isinstance(group.layout, Sheets) or group.layout.names or group.layout.ignore
    is_unnamed = re.fullmatch(r"((Sheet|Table)\d*( #\d+)?)?", sheet := min(inner))
    if len(inner) == 1 and is_one_of_several and not is_unnamed:
        return sheet.replace(" #", " ")
    return patterns.table_name(group.files) or (source.name if source.is_dir() else "data")


def _near_misses(groups: list[Group]) -> Iterator[str]:
    """Files that are named alike and differ in a column may well be one table, whose export has changed."""
    starts = [patterns.lasting(group.files)[0] for group in groups]
    for place, group in enumerate(groups):
        for other in (other for n, other in enumerate(groups[:place]) if starts[n] == starts[place]):
            own, theirs = ({folded(name): name for name in each.fields} for each in (group, other))
            if group.files != other.files and len(own.keys() & theirs.keys()) * 2 >= len(own):
                apart = ", ".join((own | theirs)[name] for name in sorted(own.keys() ^ theirs.keys()))
                yield as_text(
                    f"{other.files[0]} and {group.files[0]} differ in {apart or 'format'},"
                    f" so they are two tables: {other.name} and {group.name}.",
                    400,
                )
