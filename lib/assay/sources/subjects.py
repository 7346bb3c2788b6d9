"""What a file's name says that it is about, apart from when it was made."""

import re
from collections.abc import Iterable
from itertools import combinations

from assay.sources.files import listing
from assay.sources.ordering import MONTH, REVISED

_CALENDAR = """
mon(day)? tue(s|sday)? wed(nesday)? thu(r|rs|rsday)? fri(day)? sat(urday)? sun(day)?
januar februar m(ä|ae)rz mai juni juli oktober dezember okt dez kw
janvier f[ée]vrier mars avril juin juillet ao[uû]t septembre octobre novembre d[ée]cembre
enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
"""
_OF_NO_SUBJECT = re.compile(
    rf"{MONTH}|{REVISED}|{'|'.join(_CALENDAR.split())}"
    "|[ap]m|[tzvqwh]|st|nd|rd|th|week|sheet|part|page|chunk|batch|shard|snappy|zip|gz|bz"
    f"|{'|'.join(ending[1:] for ending in listing.READABLE)}"
)
# A UUID, as pyarrow and Spark name files; a longer hash; or a short one, unlike `DE1001` or `01dec24`.
RANDOM_ID = re.compile(
    r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32,}"
    r"|(?<![^\W_])(?=\d*[a-f]+\d+[a-f]|\d+[a-f]+\d)(?!\d\d[a-f]{3}\d\d(?:\d\d)?(?![^\W_]))"
    r"[\da-f]{6,}(?![^\W_])",
    re.IGNORECASE,
)


def subject_of(name: str) -> frozenset[str]:
    """Its words, in lower case, without those that only date, number or revise a file."""
    words = re.findall(r"[^\W\d_]+", RANDOM_ID.sub("0", name.lower()))
    return frozenset(word for word in words if not _OF_NO_SUBJECT.fullmatch(word))


def unlike_pair(groups: Iterable[Iterable[str]]) -> tuple[str, str] | None:
    """Two names of one group that each have a word of their own, as anna.csv and ben.csv do."""
    for group in groups:
        subjects = {subject_of(name): name for name in sorted(group, reverse=True)}
        for one, other in combinations(subjects, 2):
            if one - other and other - one:
                return subjects[other], subjects[one]
    return None
