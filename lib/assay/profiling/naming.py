"""What a column's name says about it. Values alone cannot tell an id from a counter that never repeats."""

import re
from functools import lru_cache
from itertools import takewhile

_IDENTIFIERS = {"id", "key", "code", "no", "nr", "number", "uuid", "guid", "sku", "ref", "reference", "isbn"}
_CODES = {"account", "centre", "center", "department", "dept"}  # of a ledger; many rows have the same
_ORDINALS = {"ordering", "line", "seq", "sequence", "position", "index", "rank", "version", "num"}
_PERIODS = {"year", "quarter", "month", "week", "day", "hour", "season", "period"}
_CATEGORIES = {"type", "status", "state", "kind", "class", "category"}
_SIGNED = {"change", "delta", "diff", "difference", "balance", "profit", "net", "margin", "growth", "offset"}
_SIGNED |= {"temperature", "temp", "score", "delay", "gain", "return", "elevation", "altitude", "anomaly"}
_AMOUNTS = {
    "amount",
    "total",
    "revenue",
    "sale",
    "turnover",
    "income",
    "spend",
    "cost",
    "fee",
    "tax",
    "profit",
}
_AMOUNTS |= {"gross", "debit", "credit", "deposit", "withdrawal", "betrag", "umsatz"}
_COUNTS = {"quantity", "qty", "count", "sold", "unit", "volume", "value", "sum", "hour", "minute", "distance"}
# Measures of one thing at one time, or ratios: the sum of several means nothing.
_LEVELS = {
    "price",
    "rate",
    "ratio",
    "percent",
    "percentage",
    "pct",
    "share",
    "fraction",
    "probability",
    "per",
}
_LEVELS |= {"average", "avg", "mean", "median", "min", "max", "minimum", "maximum", "cumulative", "ytd"}
_LEVELS |= {"age", "height", "weight", "depth", "speed", "pressure", "humidity", "level", "density", "size"}
_LEVELS |= {"temperature", "temp", "anomaly", "elevation", "altitude", "score", "rating", "star", "grade"}
_LEVELS |= {"balance", "odometer", "reading", "margin", "growth", "index", "prozent", "preis"}
_LEVELS |= {"satisfaction", "satisfied", "nps", "likely", "old", "limit", "ppm", "rssi", "uptime"}
_PLACES = {"latitude", "lat", "longitude", "lon", "lng", "easting", "northing", "timestamp", "epoch", "born"}
_SCALES = {
    **dict.fromkeys(("latitude", "lat"), [(-90, 90)]),
    **dict.fromkeys(("longitude", "lon", "lng"), [(-180, 180)]),
    **dict.fromkeys(("percent", "percentage", "pct"), [(0, 100)]),
    **dict.fromkeys(("probability", "share", "fraction"), [(0, 1), (0, 100)]),
    **dict.fromkeys(("rating", "star"), [(0, 5), (0, 10), (0, 100)]),
    "month": [(1, 12)],
    "hour": [(0, 24)],
}


@lru_cache(maxsize=4096)
def _spelt(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold()) or [name]


def words(name: str) -> list[str]:
    """In the singular: `OwnerUserIds` and `owner_user_id` have the same words."""
    return [_singular(word) for word in _spelt(name)]


@lru_cache(maxsize=4096)
def _singular(word: str) -> str:
    # `movie` and `category` end alike here, since their plurals do.
    word = re.sub(r"(?<=..)ies?$", "y", {"people": "person"}.get(word, word))
    return re.sub(r"(?<=ss|us|ch|sh)es$|(?<=x)es$|(?<=.[^su])s$", "", word)


def is_identifier(name: str) -> bool:
    return words(name)[-1] in _IDENTIFIERS


def is_ordinal(name: str) -> bool:
    """`day` places a row, but `days` and `sales_per_day` measure it."""
    spelt = _spelt(name)
    return spelt[-1] in _ORDINALS | _PERIODS and "per" not in spelt


def is_category(name: str) -> bool:
    return [word for word in words(name) if word not in ("id", "code")][-1:] in ([w] for w in _CATEGORIES)


def is_ledger_code(name: str) -> bool:
    return _spelt(name)[-1] in _CODES and "per" not in _spelt(name)


def is_amount(name: str) -> bool:
    """Whether it is named as money that adds up."""
    is_flow = words(name)[:2] in ([what, way] for what in ("paid", "money") for way in ("in", "out"))
    return (is_flow or not _AMOUNTS.isdisjoint(words(name))) and not (is_level(name) or is_ledger_code(name))


def is_surcharge(name: str) -> bool:
    """Whether it is added to the main amount, or taken off it. `Total incl VAT` is not."""
    own = takewhile(
        lambda word: not re.fullmatch(r"(in|ex)c?(l\w*)?|before|after|with(out)?", word), words(name)
    )
    return not {"tax", "vat", "fee", "shipping", "discount", "refund", "refunded"}.isdisjoint(own)


def is_level(name: str) -> bool:
    """A price, a rate or a temperature has a mean, and no sum. `total_price` has one."""
    named = {*words(name), *_spelt(name)}
    if "unit" in named and named & {"cost", "amount"}:
        return True
    return bool(named & _LEVELS - ({"price", "weight", "size"} if named & {"total", "sum"} else set()))


def is_quantity(name: str) -> bool:
    return is_amount(name) or not (_AMOUNTS | _COUNTS | _LEVELS | _PLACES | _SIGNED).isdisjoint(words(name))


def is_coordinate(name: str) -> bool:
    """A number that places a row on a map or in time, and measures nothing."""
    return not _PLACES.isdisjoint(words(name)) or words(name) in (["created"], ["updated"], ["modified"])


def is_signed(name: str) -> bool:
    return not _SIGNED.isdisjoint(words(name))


def scales(name: str) -> list[tuple[int, int]]:
    """The fixed scales that a measure of this name may be on, the narrowest first."""
    spelt = _spelt(name)
    return [] if "per" in spelt else _SCALES.get("star" if spelt[-1] == "stars" else spelt[-1], [])


def points_to(column: str, table: str, key: str, *, is_text: bool, is_own_table: bool) -> int:
    """How plainly a column's name refers to a table's key: from 0, not at all, to 3."""
    own, target, noun = words(column), words(key), words(table)
    if noun[0] in ("dim", "stg", "staged", "clean", "raw", "all") and len(noun) > 1:
        noun = noun[1:]
    is_bare = len(target) == 1 and target[0] in _IDENTIFIERS | {"name"}  # any table may have one

    def ends_with(ending: list[str]) -> bool:
        return own[-len(ending) :] == ending or "".join(own) == "".join(ending)

    if is_own_table and own == target:
        return 0
    if ends_with(noun + target) or (target[:-1] == noun and is_identifier(key) and ends_with(target)):
        return 3  # customer_id, to customers.id or customers.customer_id
    if (own == noun and not is_own_table) or (
        is_own_table and own in (["parent", *target], ["parent", "id"])
    ):
        return 3 if is_text or is_identifier(key) else 0
    if not is_bare and ends_with(target) and (is_text or is_identifier(key)):
        return 2  # parent_tconst, to any tconst
    # Small integers are among any table's ids by chance, so only text may rest on one word.
    stem = own[:-1] if is_identifier(column) else own
    return int(is_text and not is_own_table and stem[-1:] == noun[:1])
