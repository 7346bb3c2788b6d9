"""Assay: notebooks that turn raw dumps into tested DuckDB tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from assay.core.errors import AssayError

if TYPE_CHECKING:
    from assay.checks.results import CheckFailed
    from assay.checks.run import check
    from assay.layer.opening import open_layer
    from assay.layer.published import connect
    from assay.notebook.secret import secret
    from assay.profiling import suggest

__all__ = ["AssayError", "CheckFailed", "check", "connect", "open_layer", "secret", "suggest"]

# Loaded on first use, so that the command line starts without DuckDB and pandas.
_HOMES = {
    "CheckFailed": "checks.results",
    "check": "checks.run",
    "connect": "layer.published",
    "open_layer": "layer.opening",
    "secret": "notebook.secret",
    "suggest": "profiling",
}


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'assay' has no attribute {name!r}")
    return getattr(import_module(f"assay.{_HOMES[name]}"), name)
