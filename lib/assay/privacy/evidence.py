"""A check's failing rows, groups and finding, without the values of private columns."""

import json
import re
from functools import partial
from typing import TypeVar

from assay.core.sql_text import quote, tokens
from assay.privacy.columns import PrivateColumns
from assay.privacy.queries import Queries
from assay.privacy.values import MASKED, NO_VALUE, is_telling
from assay.record import LAYERS
from assay.record.entries import CheckResult, Rows
from assay.record.parsing import parse
from assay.record.query_uses import respelt

Check = TypeVar("Check", bound=CheckResult)
# After its counts, a check's detail may say what it found.
_FINDING = re.compile(r"(?<=: )(?!expected |[\d.]+% not NULL$).*?(?=; [\d,]+ rows? skipped$|$)", re.DOTALL)
_REASONS = re.compile(r"( were rejected \(.*?\): )(.*\))(?=\.\n)", re.DOTALL)  # each with its count


def masked_by_column(check: Check, queries: Queries) -> Check:
    if not queries.private:
        return check
    real, check = check, _without_bounds(check, queries.private)
    if not check["failed"]:
        return check
    private = _is_about_private(real, queries)
    if sample := check["sample"]:
        check["sample"] = _sample(real, sample, queries)
    if (source := check["table"].lower().removeprefix("bronze.")) in queries.private.reasons:
        check["detail"] = _REASONS.sub(partial(_reasons, source, queries.private), check["detail"])
    if groups := check["groups"]:
        place = len(groups["columns"]) - groups["columns"][::-1].index("examined") - 1
        labels = [_is_private_group(real, label, queries) for label in groups["columns"][:place]]
        check["groups"] = _masked(groups, [*labels, False, False, private])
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


def _whole(check: CheckResult) -> str:
    return quote(*check["table"].lower().split(".", 1))


def _is_about_private(check: CheckResult, queries: Queries) -> bool:
    """Whether it names a private column, or reads what may hold anything."""
    table, rows = check["table"].lower(), f"FROM {_whole(check)}"
    if queries.is_blind(rows) or (check["sql"] and queries.is_blind(check["sql"])):
        return True
    elsewhere = {
        name
        for other in check["fingerprints"].keys() - {table}
        for name in queries.private.why.get(other, ())
    }
    if any(word.name in elsewhere for word in tokens(check["sql"]) if not word.is_string):
        return True
    if table.partition(".")[0] in LAYERS:
        return any((table, name) in queries.private for name in check["columns"])
    return any(queries.by_name(rows, check["columns"]))


def _is_private_group(check: CheckResult, label: str, queries: Queries) -> bool:
    """The label is a column's name or an expression. The groups may also be those of what else it reads."""
    table, sql, shown = check["table"].lower(), check["sql"], check["sample"]
    if any((each, label) in queries.private for each in (table, *(queries.reads(sql) if sql else ()))):
        return True
    if sql and shown and label in shown["columns"] and queries.by_name(sql, [label])[0]:
        return True
    value = quote(label) if label.lower() in queries.columns_of(table) else label
    query = f"SELECT {value}\nFROM {_whole(check)}"
    return parse(query).kind != "query" or queries.gives_private(query)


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
        has_private = queries.touches(f"FROM {_whole(check)}")
        return _masked(sample, [has_private and name not in ("file", "line") for name in names])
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
