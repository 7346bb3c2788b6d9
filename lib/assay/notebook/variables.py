"""Fingerprints of a notebook's Python variables, by value, so that running a cell again changes none."""

import hashlib
import pickle
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from types import CodeType, FunctionType, ModuleType, SimpleNamespace

from assay.core.database import Connection
from assay.core.reach import reach
from assay.notebook.cell_code import globals_of
from assay.record.entries import Fingerprints

PREFIX = "python "
_PLAIN = {int, float, str, bool, tuple, list, dict, type(None)}
_OF_PYTHON = re.compile("_.*_|_abc_impl")  # what it adds to a class


class _Pickler(pickle.Pickler):
    """Pickle would give only the names of the notebook's own functions and classes."""

    fast = True  # without the memo, equal values give equal bytes

    def __init__(self) -> None:
        self.hash, self.looked_up, self._classes = hashlib.sha256(), set[str](), set[type]()
        super().__init__(SimpleNamespace(write=self.hash.update), 5)

    def persistent_id(self, value: object) -> object:
        if type(value) in _PLAIN:  # it is asked about each item of a list
            return None
        match value:
            case ModuleType():
                return value.__name__
            case CodeType():
                return value.co_code, value.co_consts, value.co_names
            case FunctionType() if value.__module__ == "__main__" or "<" in value.__qualname__:
                self.looked_up |= globals_of(value.__code__) if value.__module__ == "__main__" else set()
                enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
                return value.__code__, value.__defaults__, value.__kwdefaults__, enclosed
            case type() if value.__module__ == "__main__":
                return self._class(value)
            case property():
                return value.fget, value.fset
            case cached_property():
                return [value.func]
            case Connection():
                return id(value)
        if hasattr(type(value), "cache_info") or isinstance(value, staticmethod | classmethod):
            return [value.__wrapped__]  # type: ignore[attr-defined]
        is_layer = hasattr(type(value), "publish") and hasattr(value, "__dict__")
        return vars(value).get("draft_id") if is_layer else None

    def _class(self, kind: type) -> object:
        if kind in self._classes:  # its members may lead back to it
            return kind.__qualname__
        self._classes.add(kind)
        members = [
            (name, member)
            for name, member in vars(kind).items()
            if isinstance(member, FunctionType) or not _OF_PYTHON.fullmatch(name)
        ]
        return kind.__qualname__, kind.__bases__, members


def _examined(value: object) -> tuple[str, set[str]]:
    """Its fingerprint, and the names that the notebook's functions in it look up."""
    pickler = _Pickler()
    try:
        pickler.dump(value)
    except Exception:  # any object may refuse in any way; it is then the same only as itself
        return f"object {id(value)}", pickler.looked_up
    return pickler.hash.hexdigest(), pickler.looked_up


def fingerprints(namespace: Mapping[str, object], names: Iterable[str]) -> Fingerprints:
    return {PREFIX + name: _examined(namespace[name])[0] if name in namespace else None for name in names}


def with_globals(
    namespace: Mapping[str, object], names: Iterable[str], own: Callable[[Iterable[str]], list[str]]
) -> Fingerprints:
    """Of the notebook's `own` among these, and of all that their functions look up."""
    found: Fingerprints = {}

    def looked_up(name: str) -> list[str]:
        found[PREFIX + name], more = _examined(namespace[name]) if name in namespace else (None, set[str]())
        return own(more)

    list(reach(own(names), looked_up))
    return found
