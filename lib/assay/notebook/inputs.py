"""What a notebook's own Python uses from outside: files, modules, and things that cannot be compared later.

Files, programs and connections are seen through Python's audit events. The clock, chance and the environment
raise none, so for them the parsed code of the cells and of the project's modules is looked at.
"""

import ast
import os
import site
import sys
import sysconfig
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import FrameType
from weakref import WeakSet

from assay.core.files import state_of
from assay.notebook.cell_code import called, python_of
from assay.notebook.templating import NOW, attributes_in
from assay.record.fingerprints import Reading
from assay.record.journal import Inputs

_FILE_EVENTS = {"open", "os.listdir", "os.scandir", "glob.glob"}
_OTHER_EVENTS = {
    **dict.fromkeys(["socket.connect", "socket.sendto", "urllib.Request"], "the network"),
    **dict.fromkeys(
        ["subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.forkpty"], "a program"
    ),
    "sqlite3.connect": "a database",
}
_MODULES = {
    "time": "the clock",
    **dict.fromkeys(["random", "secrets", "uuid"], "chance"),
    **dict.fromkeys(["getpass", "platform", "socket", "tempfile"], "this machine"),
    **dict.fromkeys(
        ["concurrent", "ctypes", "mmap", "multiprocessing", "threading"], "code that cannot be watched"
    ),
}
_NAMES = {
    **dict.fromkeys(["now", "today", "utcnow"], "the clock"),
    **dict.fromkeys(["random", "default_rng", "urandom"], "chance"),
    **dict.fromkeys(["environ", "environb", "getenv", "expandvars"], "the environment"),
    **dict.fromkeys(
        ["exists", "isfile", "isdir", "is_file", "is_dir", "stat", "lstat", "getmtime", "getsize", "access"],
        "a file that it does not open",
    ),
    **dict.fromkeys(
        ["read_parquet", "read_orc", "read_hdf", "read_sql", "read_sql_query", "read_sql_table"],
        "another engine",
    ),
}
_MAKES_A_RELATION = {"sql", "from_query", "read_csv", "read_json", "from_csv_auto", "from_parquet"}
# Packages with compiled parts that open their files through Python. Any other may read what it likes unseen.
_WATCHABLE = {"assay", "IPython", "matplotlib", "numpy", "pandas", "scipy", "statsmodels", "PIL", "yaml"}
_ASSAY = str(Path(__file__).parents[1])
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"), _ASSAY, "<")
_SYSTEM = ("/proc/", "/sys/", "/dev/", *_INSTALLED)
_watching: "WeakSet[InputWatcher]" = WeakSet()


def _audit(event: str, arguments: tuple[object, ...]) -> None:
    if event in ("os.putenv", "os.unsetenv") and _watching and _is_for_the_notebook(sys._getframe(1)):
        for each in _watching:
            each.assigned.add(os.fsdecode(arguments[0]))  # type: ignore[arg-type]
    elif (
        (event in _FILE_EVENTS or event in _OTHER_EVENTS)
        and _watching
        and _is_for_the_notebook(sys._getframe(1))
    ):
        for each in _watching:
            if event in _OTHER_EVENTS:
                each.unseen.add(_OTHER_EVENTS[event])
            elif isinstance(path := arguments[0] or ".", str | bytes | os.PathLike):
                is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)  # type: ignore[operator]
                each.note_file(os.path.abspath(os.fsdecode(path)), bool(is_written))  # noqa: PTH100 (keeps links)


def note_unseen(what: str) -> None:
    """For Assay's own code, which is not watched, when it reads something that may change unseen."""
    for each in _watching:
        each.unseen.add(what)


def note_inputs(reading: Reading) -> None:
    """What SQL reads from outside decides whether its notebook may be skipped."""
    for each in _watching:
        for file in reading.files:
            each.note_file(file)
        if reading.frames & each.local_relations:
            each.unseen.add("a function's own relation, which can read files unseen")
    if reading.is_outside:
        note_unseen("the clock, chance or outside data, in SQL")


def _is_for_the_notebook(frame: FrameType | None) -> bool:
    """Whether the nearest caller that is no library is the notebook's code, and not Assay or an import."""
    while frame:
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        # `%sql --file` is the cell's.
        is_assay = file.startswith(_ASSAY) and not module.startswith(__package__)
        if (
            is_assay
            or file.startswith("<frozen importlib")
            or module in ("linecache", "importlib.metadata", __name__)
        ):
            return False
        if (module == "__main__" and "get_ipython" in frame.f_globals) or not file.startswith(_INSTALLED):
            return True
        frame = frame.f_back
    return False


class InputWatcher:
    is_hooked = False

    def __init__(self) -> None:
        self.opened: dict[str, str | None] = {}  # None for a file that it wrote
        self.unseen: set[str] = set()
        self.imported: set[str] = set()
        self.assigned: set[str] = set()  # variables of the environment
        self.modules: dict[str, str] = {}  # the project's own, each with its state when it was first seen
        self.local_relations: set[str] = set()  # they are gone by the time that their statement is seen
        self._loaded = 0
        _watching.add(self)
        if not InputWatcher.is_hooked:  # a hook stays for the life of the process
            InputWatcher.is_hooked = True
            sys.addaudithook(_audit)

    def note_code(self, tree: ast.AST | None) -> None:
        for node in ast.walk(tree) if tree else ():
            match node:
                case ast.Import(aliases):
                    self.imported |= {alias.name for alias in aliases}
                case ast.ImportFrom(str(module), aliases, 0):
                    self.imported.add(module)
                    self.unseen |= {_NAMES[alias.name] for alias in aliases if alias.name in _NAMES}
                case ast.FunctionDef():
                    self.local_relations |= _relations_set_in(node)
                case ast.Attribute(_, name) if name in _NAMES:
                    self.unseen.add(_NAMES[name])
                case ast.Call(ast.Attribute(_, "run_line_magic" | "run_cell_magic"), [_, _, *_] as given):
                    self._note_magic(*(str(getattr(argument, "value", "")) for argument in given))
                case ast.Call(_, given, keywords) if any(
                    map(_is_now, [*given, *(k.value for k in keywords)])
                ):
                    self.unseen.add("the clock")
                case ast.Call(ast.Attribute(_, "sample"), _, keywords) if "random_state" not in [
                    k.arg for k in keywords
                ]:
                    self.unseen.add("chance")

    def _note_magic(self, name: str, line: str, body: str = "") -> None:
        if name == "env" and "=" not in line and len(line.split()) < 2:  # with a value, it only sets
            self.unseen.add("the environment")
        elif name == "run":
            self.unseen.add("code that cannot be watched")
        elif not name.startswith("sql"):  # such as %time, which runs the Python after it
            self.note_code(python_of(body or line))
        elif "://" in line.partition(" ")[0]:
            self.unseen.add("another engine")
        else:
            self.unseen |= {_NAMES[each] for each in attributes_in(f"{line}\n{body}") if each in _NAMES}

    def note_file(self, path: str, is_written: bool = False) -> None:
        if not path.startswith(_SYSTEM) and (is_written or path not in self.opened):
            self.opened[path] = None if is_written else state_of(path)

    def take_files(self) -> dict[str, str]:
        """Those opened since the last call: as they were read, or as they have been written."""
        self._note_modules()
        opened, self.opened = self.opened, {}
        return {path: state or state_of(path) for path, state in opened.items()}

    def _note_modules(self) -> None:
        if self._loaded == len(sys.modules):
            return
        self._loaded = len(sys.modules)
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if (
                isinstance(file, str)
                and name != "__main__"
                and not file.startswith(_INSTALLED)
                and file not in self.modules
            ):
                self.modules[file] = state_of(file)
                with suppress(OSError, SyntaxError, ValueError):
                    self.note_code(ast.parse(Path(file).read_bytes()))

    def seen(self) -> Inputs:
        """All that the notebook has used."""
        files = self.take_files() | self.modules
        unseen = self.unseen | {"chance" for name in self.imported if name.endswith(".random")}
        for package in {name.partition(".")[0] for name in self.imported}:
            if package in _MODULES:
                unseen.add(_MODULES[package])
            elif package not in sys.modules:
                unseen.add(f"{package}, which it did not import this time")
            elif (
                package not in _WATCHABLE and package not in sys.stdlib_module_names and _is_compiled(package)
            ):
                unseen.add(f"{package}, which can read files unseen")
        return {"files": files, "unseen": sorted(unseen)}


def _relations_set_in(function: ast.FunctionDef) -> set[str]:
    """The variables that get one of DuckDB's relations, and not its rows."""
    lines = (line for line in ast.walk(function) if isinstance(line, ast.Assign))
    return {
        ast.unparse(target).lower()
        for line in lines
        if not (called(line.value).endswith("df") or ast.unparse(line.value).startswith(("pd.", "pandas.")))
        and not _MAKES_A_RELATION.isdisjoint(map(called, ast.walk(line.value)))
        for target in line.targets
    }


def _is_now(argument: ast.expr) -> bool:
    return isinstance(argument, ast.Constant) and argument.value in NOW


def _is_compiled(package: str) -> bool:
    own = (
        module for name, module in list(sys.modules.items()) if name.partition(".")[0].lstrip("_") == package
    )
    return any(
        str(getattr(module, "__dict__", {}).get("__file__")).endswith(tuple(EXTENSION_SUFFIXES))
        for module in own
    )
