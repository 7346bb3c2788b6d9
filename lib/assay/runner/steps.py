"""What each notebook last ran on and left behind, so that a run repeats only what could differ."""

import hashlib
import json
import re
import sys
import uuid
from collections.abc import Iterable
from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path
from typing import Any

from assay.core.files import read_json, write_json
from assay.core.workbook import Workbook
from assay.runner.parameters import read_notebook

Step = dict[str, Any]
ALWAYS_RUN = "always-run"
# The clock, chance, and files or settings that did not come through `fetch`: none of these is in the key.
OUTSIDE = re.compile(
    r"""\b(?:now|utcnow|today|age|get_current_\w+|time\.time|random|default_rng|uuid(?:v?\d)?|gen_random_uuid)\s*\(
      | \b(?:open|glob|getenv|read_\w+|\w+_scan|urlopen|loadtxt|genfromtxt|np\.load)\s*\(
      | \b(?:current_date|current_time\w*|localtime\w*|environb?\b|(?<!\.)requests\.|subprocess|random\.\w)
      | \(["'](?:today|now)["']\) | \b(?:using\s+sample|tablesample)\b | ^\s*(?:attach\s|!|%run\s)
      | (?:\bfrom|\bjoin)\s+(?:[\w.]+,\s*)?["'](?:\{\{|[^"'\n]*\.(?:[ct]sv|jsonl?|parquet|xlsx|gz)["'])""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
# The runner writes these itself, after every run.
_NOT_OUTPUTS = re.compile(r"(run|steps|settings|history)\.json|lineage\.jsonl|report/[^/]*\.html")


class Steps:
    """`steps.json`. A step is current while its key, its outputs and the step before it are as they were."""

    def __init__(self, workbook: Workbook, out: Path, source: str) -> None:
        self.workbook, self.out, self.source = workbook, out, source
        self.steps: dict[str, Step] = read_json(out / "steps.json") or {}
        self.code = _states(_code_files(workbook))

    def key(self, notebook: Path, parameters: dict[str, Any]) -> str:
        fetches = "source" in parameters
        sql = [path.read_bytes().hex() for path in self._sql_files(fetches)]
        place = Path(self.source)
        delivered = [place, *_listing(place)] if fetches and place.is_absolute() else []
        cells = [(cell.source, cell.metadata.get("tags")) for cell in read_notebook(notebook).cells]
        names = [path.name for path in self._sql_files(fetches)]
        inputs = [cells, parameters, names, sql, _states(delivered), self.code]
        return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()

    def _sql_files(self, fetches: bool) -> list[Path]:
        """The sample's SQL for the notebook that fetches; macros, seeds and tests for all."""
        sql = self.workbook.sql
        found = [*self.workbook.macro_files, *sql.glob("seeds/*.csv"), *sql.glob("tests/*.sql")]
        return sorted([*found, *(sql.glob("sample*.sql") if fetches else [])])

    def current(self, notebook: Path, key: str) -> Step | None:
        step = self.steps.get(notebook.stem)
        if not step or step["key"] != key or step["follows"] != self._follows(notebook):
            return None
        is_intact = all(_signature(self.out / name) == was for name, was in step["outputs"].items())
        return step if is_intact and not self._looks_outside(notebook, step) else None

    def _follows(self, notebook: Path) -> list[str | None]:
        numbered = self.workbook.notebooks
        earlier = numbered[: numbered.index(notebook)] if notebook in numbered else numbered
        return [self.steps.get(path.stem, {}).get("id") for path in earlier]

    def _looks_outside(self, notebook: Path, step: Step) -> bool:
        cells = read_notebook(notebook).cells
        texts = [cell.source for cell in cells if cell.cell_type == "code"]
        texts += [check["sql"] for check in step["checks"]]
        texts += [path.read_text(encoding="utf-8-sig") for path in self.workbook.macro_files]
        is_tagged = any(ALWAYS_RUN in cell.metadata.get("tags", []) for cell in cells)
        return is_tagged or any(map(OUTSIDE.search, texts))

    def begin(self, notebook: Path) -> None:
        """Forget the step first, so that no way of dying leaves it looking done."""
        self.replaced = self.steps.pop(notebook.stem, None)
        write_json(self.out / "steps.json", self.steps)
        self._remove_pages(self.replaced)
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
        return bool(gone)

    def _remove_pages(self, step: Step | None) -> None:
        """An old chart or profile would be shared along with the new ones."""
        for name in step["outputs"] if step else ():
            if re.fullmatch(r"report/(charts|profiles)/[^/]+", name):
                (self.out / name).unlink(missing_ok=True)

    def complete(self, notebook: Path, key: str, checks: list[dict[str, Any]]) -> None:
        old = self.replaced or {"key": None, "outputs": {}}
        outputs = {
            name: signature
            for name, signature in self._snapshot().items()
            if signature != self.before.get(name) or name in old["outputs"]
        }
        # When the server says that nothing is new, the notebooks after the download need not run.
        changed = {name for name in outputs if outputs[name] != old["outputs"].get(name)}
        is_same = key == old["key"] and "source.json" in outputs and changed <= {f"notebooks/{notebook.name}"}
        self.steps[notebook.stem] = {
            "id": old["id"] if is_same else uuid.uuid4().hex,
            "key": key,
            "follows": self._follows(notebook),
            "outputs": outputs,
            "checks": checks,
        }
        write_json(self.out / "steps.json", self.steps)

    def _snapshot(self) -> dict[str, Any]:
        folders = ["downloads", "sample", "report", "notebooks"]
        paths = [*self.out.glob("*"), *(path for name in folders for path in (self.out / name).rglob("*"))]
        names = [
            path.relative_to(self.out).as_posix() for path in paths if path.is_file() and path.name[0] != "."
        ]
        return {name: _signature(self.out / name) for name in names if not _NOT_OUTPUTS.fullmatch(name)}


def _signature(path: Path) -> Any:
    if not path.exists():
        return None
    if path.name == "source.json":  # every fetch writes it anew
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return [path.stat().st_size, path.stat().st_mtime_ns]


def _listing(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_file() and not path.name.startswith("."))


def _states(paths: Iterable[Path]) -> list[Any]:
    """Unlike its size and date, a file's ctime cannot be carried over from the file that it replaced."""
    states = [(path.name, path.stat()) for path in paths if path.is_file()]
    return [(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states]


def _code_files(workbook: Workbook) -> list[Path]:
    """Assay, packages of macros, the files beside the notebooks, and the list of what is installed."""
    packages = [files("assay"), *(files(entry.module) for entry in entry_points(group="assay.macros"))]
    found = [path for package in packages for path in Path(str(package)).rglob("*") if path.suffix != ".pyc"]
    found += workbook.folder.glob("*/*.py")
    found += [path for path in _listing(workbook.folder) if path.suffix not in ("", ".ipynb")]
    installed = [path for place in sys.path for path in Path(place).glob("*.dist-info/RECORD")]
    return sorted([*found, *installed])
