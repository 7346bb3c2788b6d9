"""How Assay stops. An error shows in a notebook as its message, with no traceback."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

DISK_FULL = "The disk is full. Free some space, or use an --out on another disk."


class AssayError(Exception):
    """Something that the user can put right, told in a sentence. Exit status 2."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def nearest(wanted: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(wanted.casefold(), by_folded, n=1, cutoff=0.5)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"There are: {', '.join(by_folded.values())}." if by_folded else "There are none."


def explained(error: Exception) -> str:
    """The message, with the way out if the disk is full."""
    return (
        f"{DISK_FULL}\n{error}" if isinstance(error, OSError) and error.errno == errno.ENOSPC else str(error)
    )
