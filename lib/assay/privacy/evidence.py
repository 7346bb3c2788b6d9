"""A check's failing rows, groups and finding, without the values of private columns."""

import json
import re
from functools import partial
from typing import TypeVar

from assay.core.sql_text import quote, tokens
from assay.privacy.columns import PrivateColumns
from assay.privacy.queries import Queries
from assay.privacy.values import MASKED, NO_VALUE, is_telling
from assay.record.entries import CheckResult, Rows
from assay.record.query_uses import respelt

Check = TypeVar("Check", bound=CheckResult)
# After its counts, a check's detail may say what it found.
_FINDING = re.compile(r"(?<=: )(?!expected ).*?(?=; [\d,]+ rows? skipped$|$)", re.DOTALL)
_REASONS = re.compile(r"( were rejected \(.*?\): )(.*\))(?=\.\n)", re.DOTALL)  # each with its count


def masked_by_column(check: Check, queries: Queries) -> Check:
    if not queries.private:
        return check
    real, check = check, _without_bounds(check, queries.private)
    if not check["failed"]:
        return check
    private = _private_among(check, queries)
    if sample := check["sample"]:
        check["sample"] = _sample(real, sample, queries)
    if (source := check["table"].lower().removeprefix("bronze.")) in queries.private.reasons:
        check["detail"] = _REASONS.sub(partial(_reasons, source, queries.private), check["detail"])
    if groups := check["groups"]:
        place = len(groups["columns"]) - groups["columns"][::-1].index("examined") - 1
        labels = [any(name in label.lower() for name in private) for label in groups["columns"][:place]]
        check["groups"] = _masked(groups, [*labels, False, False, bool(private)])
    if private and not groups:
        check["detail"] = _FINDING.sub(MASKED, check["detail"], count=1)
    return check


def _reasons(source: str, private: PrivateColumns, found: re.Match[str]) -> str:
    """The private ones are one mask, without counts: a number in brackets may be a part of their text."""
    listed = re.findall(r"(.*?)( \([\d,]+\))(?:, |$)", found[2], re.DOTALL)
    shown = [text + count for text, count in listed if private.reason(source, text) != MASKED]
    return found[1] + ", ".join(shown + [MASKED] * (len(shown) < len(listed)))


def _without_bounds(check: Check, private: PrivateColumns) -> Check:
    """A copy. A bound may have been computed from private values if it is that of a private column, if it
    came from Python that had any, or if the check is outside a layer, where no record tells.
    """
    tables = [check["table"].lower(), *check["fingerprints"]]
    names, check = {name for table in tables for name in private.why.get(table, ())}, check.copy()
    is_untraced = check["sql"] in private.fetched or check.get("layer", "") is None
    words = tokens(check["sql"]) if names or is_untraced else ()
    if not is_untraced and not any(word.name in names for word in words if not word.is_string):
        return check
    bounds = [w for w in words if (w.is_string or w.text[0].isdigit()) and is_telling(w.text.strip("'"))]
    check["sql"] = respelt(check["sql"], dict.fromkeys(bounds, f"'{MASKED}'"))
    for bound in sorted({word.text.strip("'") for word in bounds}, key=len, reverse=True):
        whole = re.compile(rf"(?<!\w){re.escape(bound)}(?!\w)")
        check["name"], check["detail"] = whole.sub(MASKED, check["name"]), whole.sub(MASKED, check["detail"])
    return check


def _private_among(check: CheckResult, queries: Queries) -> list[str]:
    """Of the columns that it names, in lower case."""
    table, names = check["table"].lower(), [name.lower() for name in check["columns"]]
    if table.startswith(("temp.", "memory.")):
        flags = queries.by_name(f"FROM {quote(*table.split('.', 1))}", names)
    elif "." in table:
        flags = [(table, name) in queries.private for name in names]
    else:
        flags = [_is_named_so(name, queries.private) for name in names]
    return [name for name, is_private in zip(names, flags, strict=True) if is_private]


def _is_named_so(name: str, private: PrivateColumns) -> bool:
    """A DataFrame has no lineage, so its columns go by their names."""
    return any(name.lower() in names for names in private.why.values())


def _sample(check: CheckResult, sample: Rows, queries: Queries) -> Rows:
    table, names, private = check["table"].lower(), sample["columns"], queries.private
    if table.startswith("bronze.") and names[:1] == ["reason"] and names[-1] == "original":
        # What cleansing rejected. The check's name has the column of `value`.
        column = check["name"].removeprefix("rejected values of ").removesuffix(" within max_rejected")
        rows = [
            [private.reason(table.removeprefix("bronze."), reason), *value, _original(row, table, private)]
            for reason, *value, row in sample["rows"]
        ]
        flags = [name == "value" and (table, column) in private for name in names]
        return _masked({"columns": names, "rows": rows}, flags)
    if not check["sql"]:  # such as the lines that a load could not read
        return _masked(sample, [table in private.why and name not in ("file", "line") for name in names])
    if "." not in table:
        return _masked(sample, [_is_named_so(name, private) for name in names])
    return _masked(sample, queries.by_name(check["sql"], names))


def _original(text: str, table: str, private: PrivateColumns) -> str:
    if table not in private.why:
        return text
    try:
        row = {name: MASKED if v and (table, name) in private else v for name, v in json.loads(text).items()}
    except ValueError:  # it was cut short
        return MASKED
    return json.dumps(row, ensure_ascii=False, separators=(",", ":"))


def _masked(rows: Rows, private: list[bool]) -> Rows:
    lines = [
        [MASKED if private[place] and value not in NO_VALUE else value for place, value in enumerate(row)]
        for row in rows["rows"]
    ]
    return {"columns": rows["columns"], "rows": lines}
