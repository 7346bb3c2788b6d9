"""The project's own Python modules, which lie beside its notebooks or in a folder that they add."""

import ast
import importlib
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
        files = (home / f"{n}{end}.py" for home in homes for n in names for end in ("", "/__init__"))
        return set(filter(Path.is_file, files))

    def code_of(module: Path) -> list[ast.stmt]:
        return ast.parse(module.read_bytes(), module.name).body

    homes = {folder, *(home for line in lines if extends_the_path(line) for home in _homes_in(line, folder))}
    aliases = [node for line in lines for node in ast.walk(line) if isinstance(node, ast.alias)]
    for module in reach(modules_in(lines), lambda module: modules_in(code_of(module))):
        for own in (line for line in code_of(module) if isinstance(line, Definition)):
            own.name = next((alias.asname for alias in aliases if alias.name == own.name), None) or own.name
            yield own


def extends_the_path(line: ast.stmt) -> bool:
    return any(isinstance(n, ast.Attribute) and ast.unparse(n) == "sys.path" for n in ast.walk(line))


def _homes_in(line: ast.stmt, folder: Path) -> list[Path]:
    """The folders that it may name, as `"../lib"` and `Path.cwd().parent / "lib"` do."""
    texts = [n.value for n in ast.walk(line) if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    return [(start / text).resolve() for start in (folder, folder.parent) for text in ("", *texts)]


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
    before, path = set(sys.modules), [*sys.path]
    sys.path.insert(0, str(folder))
    try:
        with chdir(folder):
            yield
    finally:
        added, sys.path[:] = [folder / entry for entry in sys.path if entry not in path], path
        for name in set(sys.modules) - before:
            homes = (each / name.partition(".")[0] for each in (folder, *added))
            if any(home.is_dir() or home.with_suffix(".py").exists() for home in homes):
                del sys.modules[name]
        importlib.invalidate_caches()  # Python remembers where a relative folder was
