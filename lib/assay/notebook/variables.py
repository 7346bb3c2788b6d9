"""Fingerprints of a notebook's Python variables, by value, so that running a cell again changes none."""

import hashlib
import pickle
from collections.abc import Iterable, Mapping
from types import CodeType, FunctionType, ModuleType, SimpleNamespace

from assay.core.database import Connection
from assay.core.reach import reach
from assay.notebook.cell_code import globals_of
from assay.record.entries import Fingerprints

PREFIX = "python "


class _Pickler(pickle.Pickler):
    fast = True  # without the memo, equal values give equal bytes

    def persistent_id(self, value: object) -> object:
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, FunctionType) and (value.__module__ == "__main__" or "<" in value.__qualname__):
            return (
                value.__code__,
                value.__defaults__,
                [cell.cell_contents for cell in value.__closure__ or ()],
            )
        if isinstance(value, Connection):
            return id(value)
        return (
            vars(value).get("draft_id")
            if hasattr(type(value), "publish") and hasattr(value, "__dict__")
            else None
        )


def fingerprint_of(value: object) -> str:
    found = hashlib.sha256()
    try:
        _Pickler(SimpleNamespace(write=found.update), 5).dump(value)
    except Exception:  # any object may refuse in any way; it is then the same only as itself
        return f"object {id(value)}"
    return found.hexdigest()


def fingerprints(namespace: Mapping[str, object], names: Iterable[str]) -> Fingerprints:
    return {PREFIX + name: fingerprint_of(namespace[name]) if name in namespace else None for name in names}


def with_globals(namespace: Mapping[str, object], names: Iterable[str]) -> set[str]:
    """These names, and those that the notebook's functions among them look up."""

    def looked_up(name: str) -> set[str]:
        value = namespace.get(name)
        if isinstance(value, FunctionType) and value.__globals__ is namespace:
            return globals_of(value.__code__)
        return set()

    return set(reach(names, looked_up))
