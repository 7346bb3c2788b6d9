"""The two ways in which Assay stops. Both show in a notebook as their message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from assay.checks.results import Results


class AssayError(Exception):
    """Something that the user can put right, told in a sentence. Exit status 2."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


class CheckFailed(AssertionError):
    """At least one check failed; `results` holds every check of the call. Exit status 1."""

    def __init__(self, results: "Results") -> None:
        super().__init__("\n".join(result.explain() for result in results if result.status == "fail"))
        self.results = results

    def _render_traceback_(self) -> list[str]:
        return [f"CheckFailed: {r.table}: {r.name}" for r in self.results if r.status == "fail"]


def nearest(wanted: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(wanted.casefold(), by_folded, n=1, cutoff=0.5)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"There are: {', '.join(by_folded.values())}." if by_folded else "There are none."
