"""From the names of a table's files to its own name, and to patterns that will take its next files too."""

import glob
import re
import unicodedata
from itertools import takewhile
from pathlib import PurePosixPath

from assay.scaffold.surveying.parts import ending
from assay.sources.files import archives, listing
from assay.sources.subjects import RANDOM_ID

_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_CHANGING = re.compile(
    rf"(?:q|w|v|part|page)?\d+(?:t\d+z?)?|{_MONTHS}|jan|feb|mar|apr|ju[nl]|aug|sept?|oct|nov|dec|[ap]m"
)


def _own_stem(name: str) -> str:
    plain = name[: len(name) - len(archives.compression(name))]
    return unicodedata.normalize("NFC", PurePosixPath(plain).stem)


def _stem(name: str) -> str:
    """A random id counts as a number."""
    return RANDOM_ID.sub("0", _own_stem(name))


def lasting(names: list[str]) -> list[list[str]]:
    """The runs of words that all the names share and that the next file's should too: no date, no number."""
    words = [re.findall(r"[^\W\d_]+(?=\d{4})|[^\W_]+", _stem(name)) for name in names]
    shared = set.intersection(*({word.lower() for word in each} for each in words))
    runs: list[list[str]] = [[]]
    for word in words[0]:
        if word.lower() in shared and not _CHANGING.fullmatch(word.lower()):
            runs[-1].append(word)
        else:
            runs.append([])
    return runs


def table_name(names: list[str]) -> str:
    """Nothing if the names have no word in common. Files called `part-0` go by their folder."""
    words = [word for run in lasting(names) for word in run]
    if (folders := _shared_folders(names)) and words[:1] in ([], ["part"], ["data"]):
        return table_name([folders[-1]]) or " ".join(words)
    letters = {"".join(takewhile(str.isalpha, _stem(name))) for name in names}
    return " ".join(words) or (letters.pop() if len(letters) == 1 else "")


def undated(name: str) -> str:
    """Without the dates and numbers at its end."""
    return re.sub(rf"(?i)(?:(?:^|[\W_]+)(?:{_CHANGING.pattern})(?![^\W_]))*[\W_]*$", "", name, count=1)


def series(name: str) -> str:
    """What the name has in common with the next file's."""
    return re.sub(r"\d", "", table_name([name]))


def _shared_folders(names: list[str]) -> list[str]:
    """Those at the start of every name, up to one that is named for a date or a partition."""
    levels = zip(*(name.split("/")[:-1] for name in names), strict=False)
    lasts = takewhile(lambda level: len(set(level)) == 1 and not re.search(r"[\d=]", level[0]), levels)
    return [level[0] for level in lasts]


def patterns(names: list[str], others: list[str]) -> list[str]:
    """The widest patterns that take these files and none of the others."""
    folders = (
        ["**/", glob.escape("/".join(_shared_folders(names))) + "/**/"] if "/" in "".join(names) else [""]
    )
    endings = sorted({ending(name) for name in names})
    for stems in _stems(names):
        for folder in folders:
            found = list(dict.fromkeys(folder + stem + suffix for stem in stems for suffix in endings))
            takes_all = all(listing.matches(name, found) for name in names)
            if takes_all and not any(listing.matches(name, found) for name in others):
                return found
    return [glob.escape(name[: len(name) - len(archives.compression(name))]) for name in names]


def example(pattern: str) -> str:
    """The shortest name that it matches."""
    return re.sub(r"\[(.)[^]]*\]|\*\*/|\*|^/", r"\1", pattern)


def _stems(names: list[str]) -> list[list[str]]:
    """Patterns for the names without their endings, from the widest to the narrowest."""
    runs, first = lasting(names), _stem(names[0])
    words = "*".join(glob.escape(re.findall(r"[\W_]*".join(run), first)[0]) for run in runs if run)
    start = glob.escape(re.split(r"[ ._-]*\d", first)[0])
    masked = (RANDOM_ID.sub(lambda found: "?" * len(found[0]), glob.escape(_own_stem(n))) for n in names)
    numbered = [re.sub(r"\d+", "[0-9]*", stem) for stem in masked]
    if not words:
        return [[f"{start}*"], ["*"], numbered]
    widest = f"{words}*" if first.startswith(tuple(runs[0][:1])) else f"*{words}*"
    if first != _own_stem(names[0]):  # the next id may start with a letter
        return [[widest], numbered]
    return [[widest], [start, f"{start}[0-9]*", f"{start}[ ._-][0-9(]*"], numbered]
