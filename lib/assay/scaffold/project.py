"""What stands around a new workbook's notebooks: a Makefile, requirements, a test and a README."""

import json
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

import jinja2

from assay.core.errors import AssayError
from assay.core.files import write_text

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "project_files"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)
_FILES = {
    "Makefile": "Makefile.j2",
    "README.md": "README.md.j2",
    ".gitignore": "gitignore.j2",
    "tests/test_notebooks.py": "test_notebooks.py.j2",
}


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AssayError(f"{folder} is not an empty folder, and nothing is ever overwritten. Name a new one.")


def write_project(folder: Path, name: str, *, extras: Sequence[str] = (), has_sample: bool = False) -> None:
    """With `has_sample`, the notebooks carry their outputs on it; otherwise they must carry none."""
    for file, template in _FILES.items():
        write_text(folder / file, _TEMPLATES.get_template(template).render(name=name, has_sample=has_sample))
    wanted = f"[{','.join(extras)}]" if extras else ""
    write_text(
        folder / "requirements.txt",
        "# Assay is not on PyPI, so this is where it was installed from. To share this, use a git URL.\n"
        f"assay-workbook{wanted} @ {_installed_from()}\n",
    )


def _installed_from() -> str:
    """pip and uv note the path or URL that a package came from (PEP 610)."""
    noted = distribution("assay-workbook").read_text("direct_url.json")
    if noted is None:
        raise AssayError("Install Assay by path or git URL, so that the new workbook can do the same.")
    origin = json.loads(noted)
    if vcs := origin.get("vcs_info"):
        # The pip that comes with Python 3.11 and 3.12 refuses `name @ git+file:///…`, for having no host.
        url = origin["url"].replace("file:///", "file://localhost/", 1)
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return str(origin["url"])
