"""Keeps a library from loading what it does not need yet."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


@contextmanager
def hidden(name: str, stand_in: object = None) -> Iterator[None]:
    """Meanwhile the module seems not to be installed, unless it is loaded already."""
    is_hidden = sys.modules.setdefault(name, stand_in) is stand_in  # type: ignore[arg-type]
    try:
        yield
    finally:
        if is_hidden:
            del sys.modules[name]


class Deferred(ModuleType):
    """Stands in for a module, and imports it when something in it is first used."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module(self.__name__), name)
