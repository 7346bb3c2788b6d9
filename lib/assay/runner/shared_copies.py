"""An output folder's executed notebooks. A later notebook can make private what an earlier one showed."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from assay.core.files import read_json, write_json, write_text
from assay.privacy import Mask
from assay.record.profiles import read_profiles, write_profiles
from assay.runner.redaction import Redactor

if TYPE_CHECKING:  # a run with nothing to do writes no copy
    from nbformat import NotebookNode

_MASKED = ".masked.json"  # the columns that are masked in all the copies
_SharedUnder = tuple[str | None, set[str], set[tuple[str, str]]]  # bronze's build, tables, private columns


class SharedCopies:
    def __init__(self, out: Path, redact: Redactor) -> None:
        self.out, self.redact, self.started = out, redact, time.time()
        self._executed: dict[str, tuple[NotebookNode, _SharedUnder]] = {}
        self._were_private = _pairs(read_json(out / _MASKED) or {})

    def write(self, name: str, notebook: "NotebookNode", redact: Redactor) -> None:
        mask = redact.mask
        self._executed[name] = notebook, (_bronze(mask), set(mask.tables), _pairs(mask.columns.why))
        self._write(name, notebook, redact)

    def _write(self, name: str, notebook: "NotebookNode", redact: Redactor) -> bool:
        """Whether that changed the file."""
        import nbformat

        file, text = self.out / "notebooks" / f"{name}.ipynb", nbformat.writes(redact(notebook))
        if file.exists() and file.read_text(encoding="utf-8") == text:
            return False
        write_text(file, text)
        return True

    def settle(self) -> list[str]:
        """Mask anew all that was shared under less than is known now. Return the notebooks that changed."""
        import nbformat

        mask, changed = self.redact.mask, []
        private = _pairs(mask.columns.why)
        for name, (notebook, (bronze, tables, were_private)) in self._executed.items():
            now = {column for column in private if column[0] in tables}
            is_outdated = now != {c for c in were_private if c[0] in tables} or bronze != _bronze(mask)
            if (private or were_private) and is_outdated and self._write(name, notebook, self.redact):
                changed.append(name)
        if private - self._were_private:
            for file in self.out.glob("notebooks/*.ipynb"):
                if file.stem not in self._executed and self._write(
                    file.stem, nbformat.read(file, 4), self.redact
                ):
                    changed.append(file.stem)
            self._settle_earlier_pages(mask)
        if private != self._were_private:
            write_json(self.out / _MASKED, mask.columns.why)
        return changed

    def _settle_earlier_pages(self, mask: Mask) -> None:
        """Pictures and ydata-profiling's pages cannot be masked afterwards. They are drawn again."""
        for file in [*self.out.glob("report/charts/*"), *self.out.glob("report/profiles/*")]:
            if file.stat().st_mtime < self.started:
                file.unlink()
        file = self.out / "profile.json"
        if file.exists() and file.stat().st_mtime < self.started:
            profiles = read_profiles(self.out)
            write_profiles(self.out, {table: mask.profile(table, each) for table, each in profiles.items()})


def _pairs(why: dict[str, dict[str, str]]) -> set[tuple[str, str]]:
    return {(table, name) for table, names in why.items() for name in names}


def _bronze(mask: Mask) -> str | None:
    return mask.records["bronze"].build_id if "bronze" in mask.records else None
