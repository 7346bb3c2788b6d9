"""The words in which the names of a table's files differ: `kitchen` in `sensor_kitchen_1.csv`."""

import re
from collections.abc import Iterable
from itertools import takewhile

from assay.sources.ordering import REVISION_WORDS
from assay.sources.subjects import subject_of

_MONTH_NAME = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
WHOLE_MONTH = f"({_MONTH_NAME})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_ANY_MONTH = f"(?:{_MONTH_NAME})[a-z]*"
_LETTER, _BETWEEN = r"[^\d _.,()/\[\]-]", r"[\d _.,()/\[\]-]"  # which Python and DuckDB read alike
_PIECE = re.compile(rf"\d+|{_LETTER}+|.")


def pattern_of(names: list[str]) -> str | None:
    """Its one group is the label. None unless the names differ in one run of words alone."""
    if len({*map(subject_of, names)}) < 2:
        return None
    pieces = [[*map(_as_pattern, _PIECE.findall(name.lower()))] for name in names]
    start = "".join(_shared(pieces))
    pattern = f"(?i)^{start}({_LETTER}+(?:[ _-]+{_LETTER}+)*?){_label_end(pieces)}"
    found = [match for name in names if (match := re.match(pattern, name))]
    rests = {subject_of(match.string[match.end(1) :]) for match in found}
    is_whole = len(found) == len(names) and len(rests) == 1
    return pattern if is_whole else None


def _as_pattern(piece: str) -> str:
    """What takes the place of a name's number, word or sign in the next name."""
    if piece.isdigit():
        return r"\d+"
    if re.fullmatch(WHOLE_MONTH, piece):
        return _ANY_MONTH
    return piece if re.fullmatch(r"[\w /-]+", piece) else "." * len(piece)


def _shared(sequences: Iterable[Iterable[str]]) -> list[str]:
    """What they all start with."""
    places = takewhile(lambda place: len({*place}) == 1, zip(*sequences, strict=False))
    return [place[0] for place in places]


def _label_end(pieces: list[list[str]]) -> str:
    """A later label may have more words than the first ones, so it goes on to what follows in every name."""
    following = _shared(map(reversed, pieces))[::-1]
    word = next((piece for piece in following if piece not in " _-"), ".")
    words = "|".join(["v", REVISION_WORDS, *([] if word in (".", "/", r"\d+") else [word])])
    return rf"(?:[ _-]*(?:[\d.(/\]]|$)|[ _-]+(?:{words})(?:{_BETWEEN}|$))"
