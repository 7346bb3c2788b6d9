"""Where a workbook keeps its notebooks, its SQL and its output."""

import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from assay.core.added_sources import AddedSource, added_sources
from assay.core.errors import AssayError, nearest
from assay.core.files import local_path

NUMBERED = "[0-9][0-9]*.ipynb"
_COPY = re.compile(r"(-Copy\d+)+$")  # how JupyterLab names a duplicate
_IN_WHEEL = Path(__file__).resolve().parents[1] / "bundled"
BUNDLED = _IN_WHEEL if _IN_WHEEL.exists() else _IN_WHEEL.parents[2]


def _located(source: str, root: Path) -> str:
    is_path = source and source not in ("sample", "download") and "://" not in source
    return str((root / Path(source).expanduser()).resolve()) if is_path else source


def _is_output(folder: Path) -> bool:
    """It has copies of the notebooks, and is often named like its workbook."""
    described = (folder / "workbook.toml", folder / "notebooks" / "workbook.toml")
    return (folder / "run.json").exists() and not any(path.exists() for path in described)


@dataclass(frozen=True)
class Workbook:
    name: str
    title: str
    folder: Path
    root: Path
    source: str | None = None  # what it reads by default, in the place of a sample
    keep_builds: int = 3  # besides the one in place
    added: list[AddedSource] = field(default_factory=list, hash=False)
    opened: ClassVar[Path | None] = None  # in a kernel of `assay lab`, the folder that it was started on

    @classmethod
    def at(cls, folder: Path) -> "Workbook":
        """The workbook whose notebooks are in `folder`, or in its `notebooks/`."""
        folder = folder.resolve()
        if not any(folder.glob(NUMBERED)) and (folder / "notebooks").is_dir():
            folder /= "notebooks"
        root = next((up.parent for up in (folder, folder.parent) if up.name == "notebooks"), folder)
        described = folder / "workbook.toml"
        try:
            about = tomllib.loads(described.read_text(encoding="utf-8-sig")) if described.exists() else {}
        except ValueError as error:
            raise AssayError(f"{described} is not valid TOML: {error}") from None
        name = about.get("name", root.name if folder.name == "notebooks" else folder.name)
        source, added = _located(about.get("source", ""), root), added_sources(about.get("added", []))
        for each in added:
            each["source"] = _located(each["source"], root)
        keep_builds = about.get("keep_builds", cls.keep_builds)
        if type(keep_builds) is not int or keep_builds < 0:
            raise AssayError(f"In {described}, keep_builds is a whole number from 0 up, not {keep_builds!r}.")
        return cls(name, about.get("title", name), folder, root, source or None, keep_builds, added)

    @classmethod
    def here(cls) -> "Workbook":
        """The workbook of this kernel: Jupyter and the runner both start it beside its notebook."""
        return cls.around(Path.cwd()) or cls.at(cls.opened or Path.cwd())

    @classmethod
    def around(cls, folder: Path) -> "Workbook | None":
        """The workbook that a notebook in this folder belongs to, in whichever subfolder of a project."""
        folder = folder.resolve()
        own = cls.at(folder)
        # Someone who explores may number notebooks too, but theirs build nothing.
        if own.folder == folder and any(
            not cls.opened or b"open_layer" in p.read_bytes() for p in own.notebooks
        ):
            return own
        for up in (folder, *folder.parents):
            if (up / "workbook.toml").exists():
                is_shared = up.name == "notebooks" and up != folder  # by all the project's workbooks
                return cls.at((cls.opened or up) if is_shared else up)
            if (up / "notebooks" / "workbook.toml").exists():
                return cls.at(cls.opened or up)
        return None

    @classmethod
    def find(cls, name: str | None) -> "Workbook":
        """A workbook by name or folder; with neither, the project's first."""
        is_folder = name and Path(name).is_dir() and not _is_output(Path(name))
        if name and is_folder and (workbook := cls.at(Path(name))).notebooks:
            return workbook
        known = [
            each for project in dict.fromkeys([cls.here().root, BUNDLED]) for each in cls.all_in(project)
        ]
        found = [workbook for workbook in known if name in (None, workbook.name)]
        if found:
            return found[0]
        if is_folder:
            raise AssayError(f"{name} has no notebook whose name starts with two digits.")
        if name and Path(name).is_dir():
            raise AssayError(f"{name} is an output folder. Give its workbook, and --out {name}.")
        raise AssayError(
            f"No workbook or folder is called {name!r}. {nearest(name or '', (w.name for w in known))}"
        )

    @classmethod
    def all_in(cls, project: Path) -> list["Workbook"]:
        folders = [project, project / "notebooks", *sorted(project.glob("notebooks/*/"))]
        return [cls.at(folder) for folder in folders if any(folder.glob(NUMBERED))]

    @property
    def notebooks(self) -> list[Path]:
        return sorted({*self.folder.glob(NUMBERED)} - {*self.copies})

    @property
    def copies(self) -> list[Path]:
        """Duplicates such as `30_gold-Copy1.ipynb`, while the original is there. They are no steps."""
        named = sorted(self.folder.glob("*-Copy*.ipynb"))
        return [p for p in named if _COPY.search(p.stem) and p.with_stem(_COPY.sub("", p.stem)).exists()]

    @property
    def all_notebooks(self) -> list[Path]:
        """The numbered ones, then those that run on request."""
        others = set(self.folder.glob("*.ipynb")) - {
            *self.notebooks,
            *self.copies,
            *self.folder.glob("scratch*"),
        }
        return [*self.notebooks, *sorted(path for path in others if not path.name.startswith("Untitled"))]

    def notebook(self, name: str) -> Path:
        """`20_silver.ipynb`, `20_silver`, `20` and `silver` all name the same notebook."""
        for path in self.all_notebooks:
            if Path(name).name in (path.name, path.stem, *path.stem.split("_", 1)):
                return path
        known = [path.stem for path in self.all_notebooks]
        raise AssayError(f"The {self.name} workbook has no notebook {name!r}. {nearest(name, known)}")

    @property
    def sql(self) -> Path:
        """Its own macros, sample, seeds and tests: `sql/<name>/`, or `sql/` in a project of one workbook."""
        own = self.root / "sql" / self.name
        return own if own.is_dir() else self.root / "sql"

    @property
    def macro_files(self) -> list[Path]:
        files = dict.fromkeys([self.root / "sql" / "macros.sql", self.sql / "macros.sql"])
        return [file for file in files if file.exists()]

    @property
    def singular_tests(self) -> dict[str, Path]:
        """By their paths in `tests/`. JupyterLab keeps old copies in a hidden folder."""
        folder = self.sql / "tests"
        named = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*.sql"))}
        return {name: path for name, path in named.items() if "/." not in f"/{name}"}

    @property
    def misplaced_tests(self) -> list[Path]:
        """Queries in a folder called `tests` that is not this workbook's."""
        found = [*self.root.glob("tests/*.sql"), *self.root.glob("sql/tests/*.sql")]
        return sorted({*found} - {*self.singular_tests.values()})

    def reusable_sql(self) -> dict[str, bytes]:
        """The macro files and seeds as they are now."""
        paths = [*self.macro_files, *sorted(self.sql.glob("seeds/*.csv"))]
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def output(self, out: str | Path | None) -> Path:
        chosen = out or os.environ.get("ASSAY_OUT")
        project = Path.cwd() if self.root == _IN_WHEEL else self.root
        folder = local_path(chosen) if chosen else project / "build" / self.name
        if folder.is_file():
            raise AssayError(f"The output folder cannot be {folder}, which is a file.")
        return folder

    def require_editable(self) -> None:
        if self.root == _IN_WHEEL:
            raise AssayError(
                f"The {self.name} workbook is part of the installed package."
                f" Take a copy to work in: assay new FOLDER --like {self.name}"
            )
