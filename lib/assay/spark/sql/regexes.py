"""RE2's regular expressions, which DuckDB uses, as Java's, which Spark uses."""

import re

from assay.spark.sql.values import Refusal

_SPACE, _WORD = r"\t\n\f\r ", "[0-9A-Za-z_]"
_EDGE = f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))"
# In Java, `$` matches before a last line break too, `.` stops at five characters, and `\s` has one more.
_OUTSIDE = {"$": r"\z", ".": r"[^\n]", r"\b": _EDGE, r"\A": r"\A", r"\z": r"\z", "(?:": "(?:"}
_SETS = {
    **{f"\\{letter}": f"\\{letter}" for letter in "dDwWtnrf"},
    r"\s": f"[{_SPACE}]",
    r"\S": f"[^{_SPACE}]",
    "[:alpha:]": "A-Za-z",
    "[:digit:]": "0-9",
    "[:alnum:]": "0-9A-Za-z",
    "[:upper:]": "A-Z",
    "[:lower:]": "a-z",
}
_ESCAPE = r"\\x\{\w+\}|\\x\w\w|\\[pP](?:\{\w+\}|\w)|\\."
_MEMBER = re.compile(rf"\[:\^?\w+:\]|{_ESCAPE}|.", re.DOTALL)
_TOKEN = re.compile(
    rf"\\Q.*?(?:\\E|\Z)|{_ESCAPE}|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\(\?[^:)>]*[:)>]|\{{\d+(?:,\d*)?\}}|.",
    re.DOTALL,
)


def escaped(text: str) -> str:
    return "".join(c if c.isalnum() and c.isascii() else f"\\x{{{ord(c):x}}}" for c in text)


def _refused(token: str, pattern: str) -> Refusal:
    return Refusal(f"`{token}` in the regular expression {pattern!r}. Spell it with classes such as [a-z]")


def _atom(token: str, pattern: str) -> str:
    if token in _SETS:
        return _SETS[token]
    if re.fullmatch(r"\\x.+|\\[pP](?:[LMNPSZ]|\{[LMNPSZ][a-z]?\})", token):
        return token
    if len(token) == 1 or re.fullmatch(r"\\[\W_]", token):
        return escaped(token[-1])
    raise _refused(token, pattern)


def _set(token: str, pattern: str) -> str:
    negated = "^" if token.startswith("[^") else ""
    members, written = _MEMBER.findall(token[1 + len(negated) : -1]), ""
    while members:
        is_single = members[0] not in _SETS or members[0][1] in "tnrf"
        is_range = members[1:2] == ["-"] and len(members) > 2 and is_single
        taken, members = (members[0:3:2], members[3:]) if is_range else (members[:1], members[1:])
        written += "-".join(_atom(member, pattern) for member in taken)
    return f"[{negated}{written}]"


def java(pattern: str) -> str:
    written = []
    for place, token in enumerate(_TOKEN.findall(pattern)):
        if token in _OUTSIDE:
            written.append(_OUTSIDE[token])
        elif token == "(?i)" and not place and pattern.isascii() and not re.search(r"\\[pPwWbx]|\[", pattern):
            written.append("(?iu)")
        elif token in tuple("^|()*+?") or re.fullmatch(r"\{\d.*", token):
            written.append(token)
        elif token.startswith(r"\Q"):
            written.append(escaped(token[2:].removesuffix(r"\E")))
        else:
            written.append(_set(token, pattern) if token[0] == "[" else _atom(token, pattern))
    return "".join(written)


def like(pattern: str) -> str:
    """DuckDB's LIKE has no escape character."""
    return "(?s)^" + "".join({"%": ".*", "_": "."}.get(c) or escaped(c) for c in pattern) + r"\z"


def replacement(text: str) -> str:
    def spelled(found: re.Match[str]) -> str:
        # The backslash before a following digit keeps it out of the group's number.
        return f"${found[1]}" if found[1] else "\\" + found[0][-1]

    return re.sub(r"\\(\d)|\\\\|[$\d]", spelled, text)
