"""Spark's SQL for a `line` of a delimited file: its fields, and whether it is a row at all."""

import re
from collections.abc import Mapping

from assay.record.entries import SkippedLine
from assay.sources.csv import locales, skipped, tidy
from assay.sources.csv.header import Header
from assay.sources.files.limits import LONGEST_ROW
from assay.spark.sql.regexes import escaped
from assay.spark.sql.values import string

_PADDING = r'\s"\uFEFF'


def _field(header: Header) -> str:
    between, quote = escaped(header.layout.delimiter), escaped(header.layout.quote)
    bare = rf"[^{between}{quote}]*+"
    return rf"(?:{quote}(?:[^{quote}]++|{quote}{quote})*+{quote}|{bare})" if quote else bare


def _parts(header: Header) -> str:
    """A line's fields; NULL if it has a stray quote, or anything else that is left to Assay's loader."""
    between, quote, one = header.layout.delimiter, header.layout.quote, _field(header)
    # Java splits without a regular expression where the pattern is one plain character.
    split = f"split(line, {string(between if between in ',;' + chr(9) else escaped(between))}, -1)"
    if quote:
        row, each = string(rf"^{one}(?:{escaped(between)}{one})*+\z"), string(f"({one}){escaped(between)}")
        inner = f"replace(substr(field, 2, length(field) - 2), {string(quote * 2)}, {string(quote)})"
        quoted = (
            f"transform(regexp_extract_all(concat(line, {string(between)}), {each}, 1),"
            f" field -> if(startswith(field, {string(quote)}), {inner}, field))"
        )
        split = f"if(contains(line, {string(quote)}), if(line RLIKE {row}, {quoted}, NULL), {split})"
    is_text = f"is_valid_utf8(line) AND octet_length(line) < {LONGEST_ROW // 2}"
    return f"if({is_text} AND NOT contains(line, {string(chr(0))}), {split}, NULL)"


def is_row(header: Header) -> str:
    return f"size({_parts(header)}) <=> {len(header.fields)}"


def fields(header: Header) -> str:
    # Spark works out an expression again for each filter on it, unless it is not deterministic.
    is_row = f"size(parts) = {len(header.fields)} AND spark_partition_id() >= 0"
    return f"transform(array({_parts(header)}), parts -> if({is_row}, parts, raise_error('Not a row.')))[0]"


def is_doubtful(header: Header, by_locale: object) -> str:
    """True for a line that is blank, starts as a header does, or may have the wrong decimal mark."""
    between, pad = escaped(header.layout.delimiter), f"[{_PADDING}]*"
    name = f"(?:{'|'.join(map(escaped, sorted(tidy.spellings(header))))})"
    start = f"{pad}{name}{pad}{between}{pad}{name}{pad}(?:{between}|$)"
    patterns = [f"^(?:[{_PADDING}{between}]*+$|{start})"]
    for mark in set(locales.other_marks(by_locale).values()):
        edge = '"' if mark == header.layout.delimiter else f'(?:^|$|"|{between})'
        patterns.append(rf'{edge}[^"{between}{mark}]*[{mark}]\d+[^\d"{between}.,]*{edge}')
    return f"line RLIKE {string('|'.join(patterns))}"


def skipped_among(
    file: str, header: Header, doubtful: Mapping[str, int], most_blank: float
) -> list[SkippedLine] | None:
    """From each doubtful line's count. None if too many are blank, or one is neither that nor the header."""
    delimiter, passed, headers, blank = header.layout.delimiter, skipped.Skipped(file), 0, 0

    def bare(line: str) -> str:
        return re.sub(f"[{_PADDING}]", "", line.replace(delimiter, ""), flags=re.ASCII)

    for line, count in sorted(doubtful.items()):
        if not line.replace(delimiter, "").strip():
            passed.add(None, line, skipped.BLANK, count)
            blank += count
        elif bare(line) == bare("".join(header.fields)):
            headers += count
        else:
            return None
    if headers > 1:
        passed.add(None, delimiter.join(header.fields), skipped.HEADER, headers - 1)
    return passed.lines if blank <= most_blank else None
