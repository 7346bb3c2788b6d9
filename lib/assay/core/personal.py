"""Telling plainly personal values, and columns that are named like personal ones."""

import ipaddress
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from assay.core.secrets import ISSUED, is_secret_name

EMAIL, PHONE, CARD, ACCOUNT = "e-mail addresses", "phone numbers", "card numbers", "bank account numbers"
TOKEN, IDENTITY, IP = "passwords or tokens", "identity numbers", "IP addresses"
NAME, ADDRESS, BIRTH = "a person's name", "an address", "a birth date"


def _is_card(text: str) -> bool:
    digits = [int(character) for character in text if character.isdigit()]
    doubled = sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return (sum(digits[::-2]) + doubled) % 10 == 0  # Luhn's check digit


def _is_iban(text: str) -> bool:
    text = text.replace(" ", "")
    return int("".join(str(int(character, 36)) for character in text[4:] + text[:4])) % 97 == 1


def _is_phone(text: str) -> bool:
    is_decimal = re.fullmatch(r"\+\d+\.\d+|\+\d{1,3}(\.\d{3})+", text)
    return 10 <= sum(map(str.isdigit, text)) <= 15 and not is_decimal


def _is_ip(text: str, column: str) -> bool:
    """It may have a port or a mask, or be the first of a list. A version seldom has three large parts."""
    if not (found := _MAY_BE_IP.match(text)):
        return False
    try:
        address = ipaddress.ip_address(found[1] or found[2])
    except ValueError:
        return False
    words = as_words(column).split("_")
    is_evident = address.is_global and sum(part > 31 for part in address.packed) > 2
    return any(map(_IP_WORD.fullmatch, words)) or (is_evident and _VERSION_WORDS.isdisjoint(words))


@dataclass(frozen=True)
class _Form:
    kind: str
    pattern: re.Pattern[str]
    holds: Callable[[str], bool] = bool


def _number(pattern: str) -> re.Pattern[str]:
    """Not as a part of a longer word or number."""
    return re.compile(rf"(?<![\w+-])(?<!\d\.)(?:{pattern})(?!\w|[.-]\d)", re.ASCII)


_FORMS = (
    # A table may have cut an address short.
    _Form(EMAIL, re.compile(r"\w[\w.%+'-]{0,63}@(?:[\w.-]{0,200}(?:…|\.\.\.)|(?:[\w-]+\.)+[^\W\d_]{2,})")),
    _Form(TOKEN, ISSUED),
    _Form(ACCOUNT, _number(r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?"), _is_iban),
    _Form(CARD, _number(r"[2-6]\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5})"), _is_card),
    _Form(PHONE, _number(r"\+[1-9]\d{0,14}(?:[ ./-]?\(\d{1,4}\)\d*)?(?:[ ./-]\d{1,12}){0,6}"), _is_phone),
    _Form(PHONE, _number(r"(?:1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}(?:x\d+)?")),
    _Form(PHONE, _number(r"0\d([ .])\d\d(?:\1\d\d){3}")),
    _Form(
        PHONE,
        _number(r"\(?0[1-9]\d{1,3}\)?[ /-]\d{3,8}(?:[ -]\d{2,4})?"),
        _is_phone,
    ),
)
_COULD_HOLD_ONE = re.compile(rf"@|\d(?:[ ./()-]{{0,2}}\d){{8}}|{ISSUED.pattern}")
_DIGITS = re.compile(r"[+(]?[A-Z]{0,2}\d(?:[ ./()-]{0,2}[A-Z\d]){6,33}")
_JSON_WORD = re.compile(r'("(?:[^"\\]|\\.)*"?|[][{}]|[^][{}",:\s]+)(\s*:)?')
PEOPLE = (
    "customer|client|person|patient|employee|user|member|student|contact|owner|buyer|guest|passenger|donor"
    "|recipient|cardholder|holder|driver|applicant|subscriber|staff|people|tenant|manager"
)
# Each is matched against a name's words, in lower case and joined by underscores.
_NUMBER_NAMES = {
    PHONE: r"(.*_)?(phone|telephone|tel|mobile|cell(_?phone)?|fax|msisdn|telefon)(_?(number|num|no|nr|\d))?",
    CARD: r"(.*_)?((card|cc)_?(number|num|no|nr)|credit_?card)",
    ACCOUNT: r"(.*_)?(iban|bank_?account|account_?(number|num|no|nr)|kontonummer)",
    IDENTITY: r"(.*_)?(ssn|social_?security|national_?(id|insurance)|nino|passport|drivers?_?(s_)?licen[cs]e)"
    r"(_?(number|num|no|nr))?",
}
_OPENS_AN_ACCOUNT = r"(.*_)?((password|passwd|pwd?|token|secret)_?(hash|digest|salt)|session_?key)"
_PASSWORD = r"((user|login|account)_?)?(password|passwd)"
_NO_PASSWORDS = {"true", "false", "yes", "no", "y", "n", "0", "1"}
_MAY_BE_IP = re.compile(r"(\d+(?:\.\d+){3})(?:$|[:/,])|\[?([\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]+)")
_IP_WORD = re.compile(r"\w*ip(v[46]|addr(ess)?)?|addr|host|forwarded")
_VERSION_WORDS = {"version", "build", "release", "firmware", "mask", "netmask"}
_NAMES = {
    NAME: r"(.*_)?((first|last|middle|given|family|full|maiden|sur|fore|nick|vor|nach)_?name"
    rf"|({PEOPLE}|billing|shipping|(bill|ship)_?to|card|your)_?name|name_on_card)|[fl]name",
    ADDRESS: r"(.*_)?(address|addr|street|post_?code|postal_?code|zip_?code)(_?(line|name))?"
    r"(_?\d(_.*)?)?|zip",
    BIRTH: r"(.*_)?(birth_?(date|day)|date_?of_?birth|dob|d_o_b|born(_on|_at)?|geburtsdatum)",
}
_ASIDES = re.compile(r"_(details|info)(?=_name$)|(_(optional|required|if_any|home|work))+$")
_CAPITAL = r"[^\W\d_a-zß-ÿ]"
_ABOUT_A_PERSON = re.compile(
    rf"(?i:\b({PEOPLE}|name|account|acct|card|address|iban|inhaber|konto|by)\b[^:,;|\t]{{0,20}}[:,;|\t])\W*\w"
    rf"|\b(?i:by|for) {_CAPITAL}[\w'.-]+ {_CAPITAL}|\b(Mrs?|Ms|Miss|Dr|Herr|Frau)\.? {_CAPITAL}"
)


def may_name_a_person(line: str) -> bool:
    """As `Account holder: …` or `Time sheet for Ann Lee` does, above or below a table."""
    return bool(_ABOUT_A_PERSON.search(line))


def personal_parts(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each address or number of a known form in a text, with its kind. They may overlap."""
    if _COULD_HOLD_ONE.search(text):
        for form in _FORMS if "@" in text else _FORMS[1:]:
            yield from ((form.kind, found) for found in form.pattern.finditer(text) if form.holds(found[0]))


def kind_of_values(values: Iterable[object], column: str = "") -> str | None:
    """Such as "e-mail addresses", if at least half of the different values have one in them.

    Bare digits count only under a name like `phone`. Give a few hundred values.
    """
    texts = {str(value).strip() for value in values if value is not None} - {""}
    are_ids = all(text.isdigit() and len(text) < 16 for text in texts)  # as a warehouse's session_key has
    is_named = is_secret_name(column) or (re.fullmatch(_OPENS_AN_ACCOUNT, as_words(column)) and not are_ids)
    if is_named and 2 * sum(map(_could_be_secret, texts)) >= len(texts) > 0:
        return TOKEN
    if re.fullmatch(_PASSWORD, as_words(column)) and {*map(str.lower, texts)} - _NO_PASSWORDS:
        return TOKEN  # people choose plain words too
    texts = {text for text in texts if re.search(r"[@\d]", text) or len(text) > 10}  # not n/a or unknown
    named = _named(column, _NUMBER_NAMES)
    kinds: list[str] = []
    for seen, text in enumerate(texts, 1):
        kind = next((kind for kind, _ in personal_parts(text[:2000])), None)
        kind = IP if _is_ip(text, column) else kind
        if kind := kind or (named if named and _DIGITS.fullmatch(text) else None):
            kinds.append(kind)
        if 2 * (seen - len(kinds)) > len(texts):
            return None
    return max(sorted(set(kinds)), key=kinds.count, default=None)


def _could_be_secret(text: str) -> bool:
    """Not a word, as in a column of a text's tokens, nor a small number."""
    return len(text) >= 6 and not (text.isalpha() and len(text) < 16)


def kind_of_name(column: str, table: str = "") -> str | None:
    """Such as "a birth date", if the column is named so. A bare `name` counts in a table of people."""
    if as_words(column) == "name" and re.search(rf"(^|_)({PEOPLE})s?(_\d.*)?$", as_words(table)):
        return NAME
    return _named(column, _NAMES)


def kind_of_fields(texts: Iterable[str], column: str) -> str | None:
    """The same rules for the fields inside JSON, as bronze has structs and lists."""
    fields: dict[tuple[str, str], set[str]] = {}
    for text in (text[:5000] for text in texts if text.startswith(("{", "["))):
        for parent, key, value in _fields_of(text, column):
            fields.setdefault((parent, key), set()).add(value)
    for (parent, key), written in fields.items():
        values = [value.strip('"') for value in written]
        if any(_could_be_secret(value[7:]) for value in values if value.startswith("Bearer ")):
            return TOKEN
        named = kind_of_name(key, parent) or kind_of_name(parent)
        if kind := kind_of_values(values, key) or (any(value[0] == '"' for value in written) and named):
            return kind
    return None


def _fields_of(text: str, column: str) -> Iterator[tuple[str, str, str]]:
    """Each value as it is written, with its key and that of its object. The JSON may be cut short."""
    parent, key, outer = "", column, list[tuple[str, str]]()
    for word, colon in _JSON_WORD.findall(text):
        if colon:
            key = word.strip('"')
        elif word in "[{":
            outer.append((parent, key))
            parent = key if word == "{" else parent
        elif word in "]}":
            parent, key = outer.pop() if outer else ("", column)
        elif word not in ("null", "true", "false"):
            yield parent, key, word


def _named(column: str, names: dict[str, str]) -> str | None:
    words = _ASIDES.sub("", as_words(column))
    return next((kind for kind, pattern in names.items() if re.fullmatch(pattern, words)), None)


def as_words(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
