"""Files that are versions of one another: which of two that disagree about a row is the later."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from assay.core.sql_text import literal
from assay.sources.ordering import file_order, unordered_pair

Pair = tuple[str, str]


@dataclass(frozen=True)
class Versions:
    """A table's files, from first to last. The user has `stated` the order of some."""

    files: list[str]
    stated: Sequence[str] = ()

    @classmethod
    def of(cls, files: Iterable[str], stated: Sequence[str] = ()) -> "Versions":
        by_name = file_order(files)
        in_stated_order = (name for name in dict.fromkeys(stated) if name in by_name)
        return cls([next(in_stated_order) if name in stated else name for name in by_name], stated)

    def rank(self, file: str) -> str:
        """SQL for the place of a file, whose name is the SQL `file`."""
        return f"list_position({literal(self.files)}, {file})" if self.files else "length('')"

    def untold(self, rivals: Iterable[Pair]) -> Pair | None:
        """The first pair of an earlier and a later file for whose order there is only the alphabet."""
        if not self.stated and not unordered_pair(self.files):
            return None
        for pair in rivals:
            is_stated = all(name in self.stated for name in pair)
            if not is_stated and (unordered_pair(pair) or file_order(pair) != list(pair)):
                return pair
        return None
