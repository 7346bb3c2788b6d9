"""Passwords and tokens: telling them, and keeping them out of all that is stored or shown."""

import html
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote

from assay.core.options import VARIABLE, Options

T = TypeVar("T")
HIDDEN = "[secret]"
SHORTEST = 4  # a shorter one is hidden under its name, but not looked for in other text
_NAME = (
    r"(?:\w*_)?(?:\w*(?:password|passwd|passphrase|secret)|pass|pwd|pw|\w*token|credentials?|auth(?:orization)?"
    r"|bearer|(?:api|access|secret|private|account|app|auth|client|licen[cs]e|signing|encryption)_?key(?:_?id)?)"
)
# How some well-known services start the tokens that they issue.
ISSUED = re.compile(
    r"\b(?:[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AKIA|AIza|eyJ)[\w.-]{12,}"
)
_IN_URL = re.compile(r"://[^/\s:@]*:([^\s]+)@[\w\[]")
_IN_SETTINGS = re.compile(
    rf"""(?:^|[\s;,?&{{])["']?(?:{_NAME}|(?<=[?&])(?:key|sig|[\w-]*signature))"""
    r"""(?:\s*=\s*|["']\s*:\s*)(?:'([^']+)'|"([^"]+)"|\{([^}]+)\};|([^\s;&'"{]+))"""
    r"|\bBearer\s+([\w.~+/=-]{8,})",
    re.IGNORECASE,
)
_STRING = r"""'((?:[^'\n]|'')*)'|"([^"\n]*)\""""
_ASSIGNED = re.compile(
    rf"""(?:^|\bVARIABLE\s+"?|\bSET\s+(?:GLOBAL\s+)?){_NAME}"?"""
    rf"""(?:: *str)?\s*(?:=|\bTO\b)\s*(?:{_STRING})""",
    re.IGNORECASE | re.MULTILINE,
)
_CREATE_SECRET = re.compile(r"\bCREATE\s+(?:\w+\s+){0,3}SECRET\b[^(;]*\(((?:'[^']*'|[^')])*)", re.IGNORECASE)
_OPTION = re.compile(r"(\w*)\W*?'((?:[^']|'')*)'")
_CUT = re.compile(r"(\.{3,}|…)")
_OPEN_OPTIONS = {"type", "provider", "region", "scope", "endpoint", "url_style", "host", "database", "user"}
# Fields whose values are Assay's or Jupyter's own words, and must stay readable whatever a password is.
_STRUCTURE = {
    *("status", "kind", "layer", "id", "build_id", "workbook", "notebook", "format", "target", "tags"),
    *("table", "reads", "writes", "empty_if", "private"),
    *("cell_type", "output_type", "kernelspec", "language_info", "image/png", "image/jpeg", "image/gif"),
}

known: set[str] = set()  # all that this process has been handed


def from_environment(name: str) -> str:
    """The value of an environment variable, which this process hides from now on."""
    value = os.environ.get(name, "")
    known.update({value, *within(value)})
    return value


def is_secret_name(name: str) -> bool:
    return bool(re.fullmatch(_NAME, re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name), re.IGNORECASE))


def within(text: str) -> set[str]:
    """The passwords and tokens in a URL, a connection string or a header."""
    found = {
        *_IN_URL.findall(text),
        *ISSUED.findall(text),
        *("".join(parts) for parts in _IN_SETTINGS.findall(text)),
    }
    return found | set(map(unquote, found))


def in_code(code: str) -> set[str]:
    """Those that are typed into Python or SQL: under a secret's name, in CREATE SECRET, or in a string."""
    # In SQL, a line that starts `token = ` compares.
    assigned = code.replace("\n", "\n ") if code.lstrip().startswith("%%sql") else code
    found = {"".join(parts) for parts in _ASSIGNED.findall(assigned)}
    for options in _CREATE_SECRET.findall(code):
        found |= {value for name, value in _OPTION.findall(options) if name.lower() not in _OPEN_OPTIONS}
    for single, double in re.findall(_STRING, code):
        if not re.search(r"\b(select|where|case)\b", double, re.IGNORECASE):  # there, = compares
            found |= within(single.replace("''", "'") or double)
    return {value for value in found if not re.fullmatch(r"\{.*\}|%s|\$\w+", value)}  # a place for one


def in_parameters(parameters: Mapping[str, Any]) -> set[str]:
    found: set[str] = set()
    for name, value in parameters.items():
        if _is_secret(name, value):
            found.add(str(value))
        if isinstance(value, str):
            found |= within(value)
        elif isinstance(value, dict):
            found |= in_parameters({str(key): item for key, item in value.items()})
        elif isinstance(value, list | tuple):
            found = found.union(*(in_parameters({name: item}) for item in value))
    return found


def in_variables(variables: Mapping[str, Any]) -> set[str]:
    """Those of a notebook's variables that are named as secrets."""
    named = {
        name: value for name, value in variables.items() if isinstance(value, str) and is_secret_name(name)
    }
    return {value for value in named.values() if len(value) >= 8}  # a loop over a text's words has a `token`


def _is_secret(name: str, value: object) -> bool:
    is_text = isinstance(value, str) and value not in ("", HIDDEN)
    is_code = type(value) is int and len(str(value)) >= SHORTEST
    return (is_text or is_code) and is_secret_name(name)


def secret_parameters(parameters: Mapping[str, Any]) -> list[str]:
    """The names of those that are a secret, or have one in them."""
    given = {name: value for name, value in parameters.items() if HIDDEN not in str(value)}
    return [name for name, value in given.items() if in_parameters({name: value})]


def shown_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    def shown(name: str, value: Any) -> Any:
        if _is_secret(name, value):
            return HIDDEN
        return hider(in_parameters({name: value}), shortest=1)(value)

    return {name: shown(name, value) for name, value in parameters.items()}


def in_environment() -> set[str]:
    """Of the variables that are named as secrets, the values that are too long to be a plain word."""
    named = {name: value for name, value in os.environ.items() if name not in ("PWD", "OLDPWD")}
    return {value for value in in_parameters(named) if len(value) >= 8 and not value.startswith("/")}


def hidden(value: T) -> T:
    """Without any secret that this process knows of."""
    return _hider_of(frozenset(known), os.environ.get(VARIABLE))(value)


@lru_cache(maxsize=1)
def _hider_of(values: frozenset[str], _options: str | None) -> Callable[[Any], Any]:
    return hider({*values, *Options.current().secrets, *in_environment()})


def hider(values: Iterable[str], shortest: int = SHORTEST) -> Callable[[T], T]:
    """A function that hides these in every text of a JSON value, however they are quoted or cut there."""
    spellings = {
        spelling
        for whole in values
        # A check's name has single spaces, and an error quotes a single line.
        for value in (whole, " ".join(whole.split()), *re.findall(r".{16,}", whole))
        if len(value) >= shortest and value != HIDDEN
        for spelling in (
            *(value, repr(value)[1:-1], json.dumps(value)[1:-1], value.replace("'", "''")),
            *(html.escape(value), quote(value, safe=""), quote_plus(value)),
        )
    }
    if not spellings:
        return lambda value: value
    # A short one may be a part of an ordinary word.
    choices = (
        re.escape(text) if len(text) >= 8 else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
        for text in sorted(spellings, key=len, reverse=True)
    )
    pattern = re.compile("|".join([re.escape(HIDDEN), *choices]))
    places: dict[str, list[tuple[str, int]]] = {}  # where each few characters stand in the spellings
    for spelling in spellings:
        for at in range(len(spelling) - SHORTEST + 1):
            places.setdefault(spelling[at : at + SHORTEST], []).append((spelling, at))

    def hide(text: str) -> str:
        if "..." not in text and "…" not in text:
            return pattern.sub(HIDDEN, text)
        shown, done = [], 0
        for start, end in sorted([*(found.span() for found in pattern.finditer(text)), *_cut(text, places)]):
            shown += [text[done:start], HIDDEN] if start >= done else []
            done = max(done, end)
        return "".join([*shown, text[done:]])

    return lambda value: in_every_text(value, hide)


def _cut(text: str, places: Mapping[str, list[tuple[str, int]]]) -> Iterator[tuple[int, int]]:
    """The spans of a secret's start before an ellipsis, its end after one, and its middle between two."""

    def is_word(piece: str, beside: str) -> bool:
        is_value = beside in [*"'\"=:@&;"]  # it is quoted, in HTML too, or in a setting or a URL
        return len(piece) < 8 and (beside.isalnum() or (piece.strip().isalpha() and not is_value))

    end = 0
    for part in _CUT.split(text):
        start, end = end, end + len(part)
        for secret, at in places.get(part[-SHORTEST:], []) if end < len(text) else []:
            piece = part if start and secret.endswith(part, 0, at + SHORTEST) else secret[: at + SHORTEST]
            if part.endswith(piece) and not is_word(piece, part[-len(piece) - 1 : -len(piece)]):
                yield end - len(piece), end
        for secret, at in places.get(part[:SHORTEST], []) if start else []:
            piece = secret[at:]
            if part.startswith(piece) and not is_word(piece, part[len(piece) : len(piece) + 1]):
                yield start, start + len(piece)


def in_every_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value, with each text changed that is no part of its structure."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        items = (
            (key, item if key in _STRUCTURE else in_every_text(item, change)) for key, item in value.items()
        )
        return type(value)(items)
    if isinstance(value, list | tuple):
        return type(value)(in_every_text(item, change) for item in value)
    return value
