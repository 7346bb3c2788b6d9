"""Loading JSON files as text, with every column bound by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import chain, islice

from assay.core.errors import AssayError
from assay.record.entries import LoadedFile
from assay.sources.csv import delimited
from assay.sources.csv.header import Header, bind, folded, of_names
from assay.sources.files import limits
from assay.sources.files.archives import File
from assay.sources.structured import jsonrows, outer_values
from assay.sources.structured.jsonrows import OUTER, Json, Unread
from assay.sources.structured.row_copy import RowCopy
from assay.sources.target import Loaded, Target

_NESTED = {list, dict}
_BATCH_ROWS, _BATCH_BYTES = 100, 1_000_000


def load(target: Target, layout: Json) -> Loaded:
    wanted = {folded(name) for name in [*target.columns, *target.aliases]}
    is_column = cache(lambda path: folded(path) in wanted)
    headers, counts = dict[str, Header](), list[LoadedFile]()
    with RowCopy(target) as copy:
        for file in target.files:
            before, unread = copy.rows, Unread()
            headers[file.name] = _read(file, layout, target, is_column, copy, unread)
            counts.append({"name": file.name, "rows": copy.rows - before})
            if labels := outer_values.labels(unread.values):
                counts[-1]["labels"] = labels
    return Loaded(copy.create_table(), counts, delimited.extra_columns(target.label, headers))


def _read(
    file: File, layout: Json, target: Target, is_column: Callable[[str], bool], copy: RowCopy, unread: Unread
) -> Header:
    """Add its rows to the copy. Each of its arrays that no table is known to read is an extra field."""
    keys, filled = dict[str, None](), set[str]()
    key_of: dict[str | None, str] = {}
    records, size, first = jsonrows.records(file, layout, unread), 1, copy.rows
    while batch := list(islice(records, size)):
        if not _NESTED.isdisjoint(map(type, chain.from_iterable(map(dict.values, batch)))):
            flat = (jsonrows.flat(record, is_column, file.name) for record in batch)
            batch = [{key: jsonrows.unnested(v, file.name) for key, v in row.items()} for row in flat]
        if not keys.keys() >= set().union(*batch):
            keys.update(dict.fromkeys(chain.from_iterable(batch)))
            limits.require_columns(file.name, len(keys))
            key_of = dict(zip(bind([*keys], target.columns, target.aliases), keys, strict=True))
        filled.update(k for k in keys.keys() - filled if any(row.get(k) is not None for row in batch))
        try:
            size = min(_BATCH_ROWS, 2 * size, size * _BATCH_BYTES // copy.add(batch, key_of, file.name) + 1)
        except UnicodeEncodeError:
            done = copy.rows - first
            raise AssayError(
                f"{file.name}, one of the records {done + 1} to {done + len(batch)}:"
                " a \\u escape is half a character."
            ) from None
    # An object that is null in some rows is no column beside those of its keys.
    parents = jsonrows.parents([*keys, *target.columns])
    fields = [key for key in keys if is_column(key) or key not in parents or key in filled]
    in_null = (name for name in target.columns if jsonrows.parents([name]) & (keys.keys() - filled))
    optional = [*layout.optional, *in_null, *(OUTER + path for path in layout.outer)]
    header = of_names(file.name, fields, target.columns, target.aliases, optional)
    arrays = [f"the array {path}" for path in unread.arrays]
    return replace(header, fields=(*fields, *arrays), columns=(*header.columns, *[None] * len(arrays)))
