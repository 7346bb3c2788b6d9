"""Whether a column holds people's names, where its own name does not plainly say so."""

import re
from collections.abc import Collection, Iterable

from assay.core.personal import PEOPLE, as_words
from assay.profiling import naming

_ROLES = (
    f"{PEOPLE}|payer|payee|sender|beneficiary|requester|submitter|reporter|creator|assignee|approver"
    "|agent|rep|salesperson|cashier|provider|doctor|physician|teacher|attendee|participant|respondent"
    "|supervisor|preferred|legal|by|(reports|assigned)_to"
    "|kunde|mitarbeiter|auftraggeber|empf(ae|a|ä)nger|zahlungspflichtiger"
)
# These are often named after people.
_THINGS = naming.words(
    "city town country region place location station school team store shop brand product company account"
)
# Common given names in several languages, without those that are as often a word or a place.
_GIVEN = """
aaron adam ahmed alan albert alejandro alex alexander ali alice amanda amy ana andrea andreas andrew angela
ann anna anne anthony antonio ashley barbara ben benjamin betty bob brandon brenda brian carlos carmen carol
catherine charles chen chloe chris christine christopher claire claudia cynthia dan daniel dave david
deborah dennis diana diane donald donna dorothy douglas edward elena eli elizabeth emily emma eric ethan eva
fatima francesco francisco frank gary george giovanni giuseppe greg hannah hans harry heather helen henry
ian isabel isabella ivan jack jacob james jane janet jason javier jean jeff jeffrey jennifer jens jeremy
jessica jim joe john jonathan jorge jose joseph joshua josé juan julia julie justin jürgen karen kate
katherine kathleen kelly kenneth kevin kimberly klaus kyle larry laura lauren lena liam linda lisa lucas
lucy luis lukas manuel marco margaret maria marie mark martin mary maría matt matthew matthias megan melissa
mia michael michelle miguel mike mohamed mohammed monika muhammad nancy natalie nathan nicholas nicole nina
noah olga oliver olivia omar pamela patricia patrick paul pedro peter petra pierre priya rachel rahul raj
rebecca richard robert ronald ruth ryan sabine sam samantha samuel sandra sara sarah scott sean sharon simon
sofia sophia sophie stefan stephanie stephen steve steven susan thomas tim timothy tom tyler ursula wei
william wolfgang yuki zoe
"""
_GIVEN_NAMES = set(_GIVEN.split())


def is_of_people(table: str, columns: Iterable[str], has_private: bool) -> bool:
    """Whether a bare `Name` is a person's there."""
    has_their_ids = any(re.match(rf"({PEOPLE})_(id|n)", column) for column in columns)
    return (has_private or has_their_ids) and not _is_a_thing(table)


def _is_a_thing(name: str) -> bool:
    last = next((word for word in reversed(naming.words(name)) if word != "name"), None)
    return last in _THINGS


def holds_names(values: Iterable[object], column: str, *, is_of_people: bool) -> bool:
    texts, own = {str(value).strip() for value in values} - {""}, as_words(column)
    if _is_a_thing(column) or own == "shipped_by":
        return False
    names = [text.replace(",", " ").split() for text in texts if _could_be_a_name(text)]
    is_role = re.fullmatch(rf"(.*_)?({_ROLES})(_?name)?", own) or (is_of_people and own == "name")
    full = [words for words in names if len(words) > 1]
    known = sum(
        not _GIVEN_NAMES.isdisjoint(map(str.lower, each[:2])) for each in (names if is_role else full)
    )
    return bool(texts) and (4 * known >= len(texts) or bool(is_role) and 2 * len(full) >= len(texts))


def are_given_names(texts: Collection[str]) -> bool:
    """Whether a quarter of them begin with a common one."""
    return 4 * sum(text.split()[0].lower() in _GIVEN_NAMES for text in texts) >= len(texts) > 0


def _could_be_a_name(text: str) -> bool:
    words = text.split()
    return len(words) <= 5 and words[0][0].isupper() and words[-1][0].isupper() and not re.search(r"\d", text)
