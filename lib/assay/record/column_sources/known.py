"""What has been traced, kept from run to run: on few rows, that takes longer than running the SQL."""

from collections.abc import Callable, Iterable
from pathlib import Path

from assay.core.files import read_cache, write_json
from assay.record.column_sources.inputs import Description, Gap, Input, Note, Read
from assay.record.validation import validated

FILE = ".traced.json"
_REMARKS = {kind.__name__: kind for kind in (Note, Gap, Description)}
_Stored = tuple[str, str, str, tuple[str, ...]]  # its kind, then a Read's fields or a remark's text


class KnownInputs:
    """For one rule. `code` is a digest of what is installed: what other code traced is not taken."""

    def __init__(self, out: Path, code: str, *, reuse: bool = True) -> None:
        self._file, self._code = out / FILE, code
        saved = (read_cache(self._file) if reuse else None) or {}
        self._earlier = validated(dict[str, list[_Stored]], saved.get(code, {}), self._file)
        self._used: dict[str, list[Input]] = {}

    def of(self, key: str, trace: Callable[[], Iterable[Input]]) -> list[Input]:
        if key not in self._used:
            self._used[key] = [*(map(_input, self._earlier[key]) if key in self._earlier else trace())]
        return self._used[key]

    def save(self) -> None:
        """Only what was asked for, so that it does not grow with each edit."""
        if self._used.keys() != self._earlier.keys():
            stored = {key: [*map(_stored, inputs)] for key, inputs in self._used.items()}
            write_json(self._file, {self._code: stored})


def _stored(found: Input) -> _Stored:
    if isinstance(found, Read):
        return "Read", found.table, found.column, found.path
    return type(found).__name__, found.text, "", ()


def _input(stored: _Stored) -> Input:
    return Read(*stored[1:]) if stored[0] == "Read" else _REMARKS[stored[0]](stored[1])
