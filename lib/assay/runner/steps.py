"""What each notebook last ran on and left behind, so that a run repeats only what could differ."""

import os
import re
import shutil
import sys
import uuid
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from assay.core.cells import code_cells
from assay.core.files import checksum, digest, read_json, state_of, write_json
from assay.core.reusable_sql import macro_packages
from assay.core.workbook import Workbook
from assay.layer.notebooks import code_behind, share_of
from assay.record import LAYERS
from assay.record.entries import Parameters
from assay.record.journal import Told
from assay.record.run_summary import RunCheck
from assay.record.saved_steps import FILE, UNWATCHED, Step, steps_in

ALWAYS_RUN = "always-run"
# The runner writes these itself, after every run.
_NOT_OUTPUTS = re.compile(r"(run|steps|settings|history|failed)\.json|lineage\.jsonl|report/[^/]*\.html")


class Steps:
    """A step is current while its key, inputs, outputs and earlier steps are unchanged."""

    def __init__(self, workbook: Workbook, out: Path, source: str) -> None:
        self.workbook, self.out, self.source = workbook, out, source
        self.steps = steps_in(out)
        # DuckDB and Python both take their time zone from the machine.
        self.installed = digest([_digest_of([*_installed(), Path("/etc/localtime")]), os.environ.get("TZ")])

    def key(self, notebook: Path, parameters: Parameters) -> str:
        """Of all that is known before it runs. For the notebook that fetches, that includes the source."""
        code = code_behind(self.workbook, notebook.stem)
        samples, added = sorted(self.workbook.sql.glob("sample*.sql")), self.workbook.added
        places = filter(Path.is_absolute, map(Path, [self.source, *(each["source"] for each in added)]))
        delivered = [path for place in places for path in [place, *sorted(place.rglob("[!.]*"))]]
        own = [path for path in delivered if path.is_file() and not path.is_relative_to(self.out)]
        fetched = (
            [[digest(path.read_bytes().hex()) for path in samples], [*map(state_of, own)], added]
            if "source" in parameters
            else []
        )
        # Its text goes into its page. A later notebook that opens its layer too takes over the publishing.
        cells = [
            (cell["source"], cell.get("metadata", {}).get("tags")) for cell in read_json(notebook)["cells"]
        ]
        later = [share_of(self.workbook, layer, notebook).later for layer in LAYERS]
        return digest(
            [
                code,
                cells,
                self.workbook.title,
                [[path.name for path in paths] for paths in later],
                parameters,
                fetched,
                self.installed,
            ]
        )

    def current(self, notebook: Path, key: str) -> Step | None:
        step = self.steps.get(notebook.stem)
        if (
            not step
            or step["key"] != key
            or step["follows"] != self._follows(notebook)
            or self.why_always(notebook)
        ):
            return None
        is_intact = all(_signature(self.out / name) == was for name, was in step["outputs"].items())
        files = step["inputs"]["files"].items()
        return step if is_intact and all(state_of(self.out / f) == was for f, was in files) else None

    def why_always(self, notebook: Path) -> list[str]:
        """What it used last time that cannot be compared with this time."""
        unseen = self.steps[notebook.stem]["inputs"]["unseen"] if notebook.stem in self.steps else []
        return [*unseen, *[f"the tag {ALWAYS_RUN}"] * is_always_run(notebook)]

    def _follows(self, notebook: Path) -> list[str | None]:
        numbered = self.workbook.notebooks
        earlier = numbered[: numbered.index(notebook)] if notebook in numbered else numbered
        return [self.steps[path.stem]["id"] if path.stem in self.steps else None for path in earlier]

    def begin(self, notebook: Path, aside: Path | None = None) -> None:
        """Forget the step first, so that no way of dying leaves it looking done. Its pages go `aside`."""
        self.replaced = self.steps.pop(notebook.stem, None)
        write_json(self.out / FILE, self.steps)
        self._remove_pages(self.replaced, aside)
        self.before = self._snapshot()

    def forget_deleted(self) -> bool:
        """Remove what is left of notebooks that are gone from the workbook, and say if there were any."""
        gone = {path.stem for path in self.out.glob("notebooks/*.ipynb")} - {
            p.stem for p in self.workbook.all_notebooks
        }
        for name in gone:
            self._remove_pages(self.steps.pop(name, None))
            (self.out / "report" / f"{name}.html").unlink(missing_ok=True)
            (self.out / "notebooks" / f"{name}.ipynb").unlink()
            shutil.rmtree(self.out / "parts" / name, ignore_errors=True)
        return bool(gone)

    def _remove_pages(self, step: Step | None, aside: Path | None = None) -> None:
        """An old chart or profile would be shared along with the new ones."""
        for name in step["outputs"] if step else ():
            if re.fullmatch(r"report/(charts|profiles)/[^/]+", name):
                if aside and (self.out / name).exists():
                    (place := aside / name.removeprefix("report/")).parent.mkdir(exist_ok=True)
                    (self.out / name).replace(place)
                (self.out / name).unlink(missing_ok=True)

    def complete(self, notebook: Path, key: str, told: Told) -> None:
        old = self.replaced
        was = old["outputs"] if old else {}
        outputs = {
            name: signature
            for name, signature in self._snapshot().items()
            if signature != self.before.get(name) or name in was
        }
        # When the server says that nothing is new, the notebooks after the download need not run.
        changed = {name for name in outputs if outputs[name] != was.get(name)}
        is_same = "source.json" in outputs and not changed
        inputs = told.inputs or UNWATCHED
        # Those in the output folder are named from it: after `--from`, the other folder's are no use.
        files = {name.removeprefix(f"{self.out}{os.sep}"): state for name, state in inputs["files"].items()}
        for step in self.steps.values():  # it must not remove a chart that is now this notebook's
            for name in (name for name in outputs if name.startswith("report/charts/")):
                if step["outputs"].pop(name, None):
                    step["key"] = ""
        self.steps[notebook.stem] = {
            "id": old["id"] if old and key == old["key"] and is_same else uuid.uuid4().hex,
            "key": key,
            "follows": self._follows(notebook),
            "outputs": outputs,
            "inputs": {**inputs, "files": files},
            "checks": told.checks,
            "final": sorted(told.final),
        }
        write_json(self.out / FILE, self.steps)

    def mask_checks(self, mask: Callable[[list[RunCheck]], list[RunCheck]]) -> None:
        for step in self.steps.values():
            step["checks"] = mask(step["checks"])
        write_json(self.out / FILE, self.steps)

    def _snapshot(self) -> dict[str, object]:
        folders = ["downloads", "sample", "report", "parts"]
        paths = [*self.out.glob("*"), *(path for name in folders for path in (self.out / name).rglob("*"))]
        names = [
            path.relative_to(self.out).as_posix() for path in paths if path.is_file() and path.name[0] != "."
        ]
        return {name: _signature(self.out / name) for name in names if not _NOT_OUTPUTS.fullmatch(name)}


def is_always_run(notebook: Path) -> bool:
    return any(ALWAYS_RUN in cell.tags for cell in code_cells(notebook))


def _signature(path: Path) -> object:
    if not path.exists():
        return None
    if path.name == "source.json":  # every fetch writes it anew
        return digest(read_json(path))
    return [path.stat().st_size, path.stat().st_mtime_ns]


def _digest_of(paths: list[Path]) -> str:
    """By content: uv links one file into many environments, and each new link changes its ctime."""
    return digest([(path.name, checksum(path)) for path in paths if path.is_file()])


def _installed() -> list[Path]:
    """Assay, packages of macros, and the list of all that is installed."""
    packages = [files("assay"), *(files(entry.module) for entry in macro_packages())]
    found = [
        path
        for package in packages
        for path in Path(str(package)).rglob("*.*")
        if path.parent.name != "__pycache__"
    ]
    return sorted([*found, *(path for place in sys.path for path in Path(place).glob("*.dist-info/RECORD"))])
