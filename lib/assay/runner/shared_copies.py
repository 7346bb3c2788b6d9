"""An output folder's executed notebooks. A later one can make private what an earlier one showed."""

import base64
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from assay.core.errors import AssayError
from assay.core.files import read_json, write_json, write_text
from assay.core.formatting import counted
from assay.privacy import Mask
from assay.privacy.aliases import ALIAS
from assay.privacy.columns import MARKED, UNTRACED, names_in, seeds_in
from assay.record import published_records, run_summary
from assay.record.kept_builds import Build, kept_builds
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
        tables = {*mask.tables, *seeds_in(mask.layers())}
        self._executed[name] = notebook, (_bronze(mask), tables, _pairs(mask.columns.why))
        _write(self.out, name, notebook, redact)

    def has_charts_to_save(self, notebook: "NotebookNode") -> bool:
        return not all(file.exists() for file in _charts(self.out, notebook))

    def settle(self) -> list[str]:
        """Mask anew all that was shared under less than is known now. Return the notebooks that changed."""
        mask, changed = self.redact.mask, []
        private = _pairs(mask.columns.why)
        for name, (notebook, (bronze, tables, were_private)) in self._executed.items():
            now = {column for column in private if column[0] in tables}
            is_outdated = now != {c for c in were_private if c[0] in tables} or bronze != _bronze(mask)
            if (private or were_private) and is_outdated and _write(self.out, name, notebook, self.redact):
                changed.append(name)
        if private - self._were_private:
            changed += self._mask_earlier(self.out, self.redact, leave=self._executed)
            for build in kept_builds(self.out):
                self._mask_kept(build)
        if private != self._were_private:
            write_json(self.out / _MASKED, mask.columns.why)
        return changed

    def not_shared(self) -> Iterator[str]:
        """What this run's readers will miss, though no notebook has marked it private."""
        for name, (notebook, _) in self._executed.items():
            if withheld := [file.stem for file in _charts(self.out, notebook) if not file.exists()]:
                yield (
                    f"{counted(len(withheld), 'chart')} of {name} may show private values, which are"
                    " not shared. Select only public columns for it, or tag its cell public."
                )
        mask = self.redact.mask if self._executed else None
        for table, why in mask.with_aliases(mask.columns.why).items() if mask else ():
            if UNTRACED in why.values():
                yield (
                    f"Columns of {table} may come from private ones, so their values are masked wherever they"
                    f" occur. If they do not, name them in {table.partition('.')[0]}.public(…)."
                )

    def _mask_earlier(self, folder: Path, redact: Redactor, leave: Collection[str] = ()) -> list[str]:
        """What earlier runs have left. Pictures and ydata-profiling's pages cannot be masked, and so go."""
        import nbformat

        changed = [
            file.stem
            for file in folder.glob("notebooks/*.ipynb")
            if file.stem not in leave and _write(folder, file.stem, nbformat.read(file, 4), redact)
        ]
        for file in [*folder.glob("report/charts/*"), *folder.glob("report/profiles/*")]:
            if file.stat().st_mtime < self.started:
                file.unlink()
        file, mask = folder / "profile.json", redact.mask
        if file.exists() and file.stat().st_mtime < self.started:
            # An alias may have stood for another table then.
            profiles = ((t, each) for t, each in read_profiles(folder).items() if not ALIAS.search(t))
            write_profiles(folder, {mask.table(table): mask.profile(table, each) for table, each in profiles})
        if runs := read_json(folder / "history.json"):
            for table, figures in (each for run in runs for each in run["tables"].items()):
                figures["types"] = mask.types(table, figures["types"])
                figures["missing"] = {mask.name(table, n): v for n, v in figures["missing"].items()}
            # Any other name may have a private bound in it.
            shared = {f"{c['table']}: {c['name']}" for r in mask.all_records().values() for c in r.checks}
            for run in runs:
                run["checks"] = {label: status for label, status in run["checks"].items() if label in shared}
                run["tables"] = {mask.table(table): figures for table, figures in run["tables"].items()}
            write_json(folder / "history.json", runs)
        return changed

    def _mask_kept(self, build: Build) -> None:
        """A restore would bring its report back. If that cannot be masked, it is withdrawn."""
        folder = build.folder(self.out)
        try:
            self._report_anew(folder)
        except (AssayError, duckdb.Error):
            for name in ("report", "notebooks"):
                shutil.rmtree(folder / name, ignore_errors=True)
            for name in (run_summary.FILE, "profile.json", "lineage.jsonl"):
                (folder / name).unlink(missing_ok=True)

    def _report_anew(self, folder: Path) -> None:
        from assay import report

        run, records = run_summary.last_run(folder), published_records(folder)
        were_private = run.get("private", {}) if run else {}
        its_own = _pairs(names_in(records) | seeds_in(records))
        shown = (_causes(self.redact.mask.columns.why) & its_own) - _pairs(were_private)
        if not run or not shown:
            return
        for table, column in shown | (_causes(were_private) & its_own):
            home = records.get(table.partition(".")[0]) or next(iter(records.values()))  # a seed has none
            home.private.setdefault(table, {})[column] = True
        redact = self.redact.for_folder(folder, records)
        write_json(folder / run_summary.FILE, redact(run | {"checks": redact(run["checks"])}))
        (folder / "lineage.jsonl").unlink(missing_ok=True)  # its SQL and errors may quote a value
        for name in self._mask_earlier(folder, redact):
            report.notebook_pages.write(folder, name, run["title"], run["source"])
        report.write(folder, redact, redact.mask)


def _write(folder: Path, name: str, notebook: "NotebookNode", redact: Redactor) -> bool:
    """With the files of the charts that are shared. Return whether that changed the notebook's file."""
    import nbformat

    shared = redact(notebook)
    shown = _charts(folder, shared)
    for file in _charts(folder, notebook):
        if file not in shown:
            file.unlink(missing_ok=True)
        elif not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(base64.b64decode(shown[file]))
    file, text = folder / "notebooks" / f"{name}.ipynb", nbformat.writes(shared)
    if file.exists() and file.read_text(encoding="utf-8") == text:
        return False
    write_text(file, text)
    return True


def _charts(folder: Path, notebook: "NotebookNode") -> dict[Path, str]:
    """The picture of each `chart`, by its file in the report."""
    return {
        folder / "report" / "charts" / f"{name}.png": output["data"]["image/png"]
        for cell in notebook["cells"]
        for output in cell.get("outputs", [])
        if (name := output.get("metadata", {}).get("image/png", {}).get("name"))
    }


def _pairs(why: Mapping[str, Iterable[str]]) -> set[tuple[str, str]]:
    return {(table, name) for table, names in why.items() for name in names}


def _causes(why: dict[str, dict[str, str]]) -> set[tuple[str, str]]:
    """The private columns from which lineage leads to all the others."""
    first = ("bronze.", "seeds.")
    return {(t, name) for t, name in _pairs(why) if t.startswith(first) or why[t][name] == MARKED}


def _bronze(mask: Mask) -> str | None:
    return mask.records["bronze"].build_id if "bronze" in mask.records else None
