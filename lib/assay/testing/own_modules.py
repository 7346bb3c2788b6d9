"""The project's own Python modules, which lie beside its notebooks."""

import ast
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

from assay.core.reach import reach

Definition = ast.FunctionDef | ast.ClassDef


def imported(lines: list[ast.stmt], folder: Path) -> Iterator[Definition]:
    """The functions and classes of the modules that these lines import, under the names that they give."""

    def modules_in(code: Sequence[ast.stmt]) -> set[Path]:
        names = [
            name.replace(".", "/") for line in code for node in ast.walk(line) for name in _named_in(node)
        ]
        return set(
            filter(Path.is_file, (folder / f"{n}{end}.py" for n in names for end in ("", "/__init__")))
        )

    def code_of(module: Path) -> list[ast.stmt]:
        return ast.parse(module.read_bytes(), module.name).body

    aliases = [node for line in lines for node in ast.walk(line) if isinstance(node, ast.alias)]
    for module in reach(modules_in(lines), lambda module: modules_in(code_of(module))):
        for own in (line for line in code_of(module) if isinstance(line, Definition)):
            own.name = next((alias.asname for alias in aliases if alias.name == own.name), None) or own.name
            yield own


def _named_in(node: ast.AST) -> list[str]:
    """What may be a module."""
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(str(module), names):
            return [module, *(f"{module}.{alias.name}" for alias in names)]
    return []


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """As a kernel does. Another workbook may have modules of the same names."""
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        with chdir(folder):
            yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - before:
            home = folder / name.partition(".")[0]
            if home.is_dir() or home.with_suffix(".py").exists():
                del sys.modules[name]
