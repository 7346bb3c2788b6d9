"""The comments of a model that describe something, as plain text."""

import re
from itertools import pairwise

from assay.core.sql_text import tokens

# Only for what lies between two tokens, which is nothing but comments and space.
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_ON_THE_SAME_LINE = re.compile(rf"(?:[ \t\r]|{_COMMENT})*", re.DOTALL)


def may_have_comments(sql: str) -> bool:
    return "--" in sql or "/*" in sql


def beside(gap: str) -> str:
    """Of the space between two tokens, the comment that starts on the line of the first."""
    return _text(_split(gap)[0])


def above(gap: str) -> str:
    """The last paragraph of comments on lines of their own. A column that is commented out is none."""
    lines = _split(gap)[1].strip()
    is_one_block = lines.startswith("/*") and lines.find("*/") == len(lines) - 2
    text = _text(lines if is_one_block else re.split(r"\n\s*\n", lines)[-1])
    return "" if re.search(r"^,|[,;]$|,\s*--", text) else text


def of_table(sql: str) -> str:
    """The comment above a CREATE, or else the one at the end of its first line."""
    if not may_have_comments(sql):
        return ""
    data, words = sql.encode(), tokens(sql)
    if text := above("\n" + data[: words[0].start].decode()):
        return text
    for left, right in pairwise(words):
        if left.word in ("as", "("):
            return beside(data[left.start + len(left.text) : right.start].decode())
    return ""


def _split(gap: str) -> tuple[str, str]:
    """A comment beside a token goes on in the lines that are indented much more than the next token is."""
    first = _ON_THE_SAME_LINE.findall(gap)[0]
    if "--" in first:
        deeper = len(gap.rpartition("\n")[2]) + 5  # than a column that is commented out above FROM
        first += re.findall(rf"(?:\n[ \t]{{{deeper},}}--[^\n]*)*", gap[len(first) :])[0]
    return first, gap[len(first) :]


def _text(comments: str) -> str:
    found = re.findall(_COMMENT, comments, re.DOTALL)
    texts = [each.lstrip("-") if each[0] == "-" else re.sub(r"(?m)^\s*\*+", "", each[2:-2]) for each in found]
    return " ".join(" ".join(texts).split())
