"""ydata-profiling without its slow parts: libraries that our pages never use, and matplotlib's histograms."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from importlib import import_module
from types import ModuleType
from typing import Any

from assay.notebook.imports import hidden

_OPTIONAL = ("pyspark", "numba")
_FOR_OTHER_PAGES = ("statsmodels.tsa.stattools", "statsmodels.graphics.tsaplots", "wordcloud")
_SIZES = {"histogram": (700, 300), "mini_histogram": (290, 200)}


class _OnFirstCall(ModuleType):
    """Stands in for a module, which is imported when one of its functions is called."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **options: getattr(import_module(self.__name__), name)(*args, **options)


@contextmanager
def quick_reports() -> Iterator[Any]:
    """Its `ProfileReport`. Meanwhile, histograms are drawn as plain SVG."""
    with ExitStack() as stack:
        for name in _OPTIONAL:
            stack.enter_context(hidden(name))
        for name in _FOR_OTHER_PAGES:
            stack.enter_context(hidden(name, _OnFirstCall(name)))
        from ydata_profiling import ProfileReport

        # It has another name on Python 3.14, and would import these only as it renders.
        import_module(f"{ProfileReport.__module__.partition('.')[0]}.report.structure.variables")

    with ExitStack() as stack:
        renderers = [
            module for name, module in [*sys.modules.items()] if ".structure.variables.render_" in name
        ]
        for module, name in ((m, name) for m in renderers for name in _SIZES if hasattr(m, name)):
            stack.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, _drawing(*_SIZES[name]))
        yield ProfileReport


def _drawing(width: int, height: int) -> Any:
    def histogram(
        _config: object, counts: Sequence[float], edges: Sequence[float], date: bool = False
    ) -> str | None:
        if len(counts) == 0 or not max(counts):
            return None
        most, step, floor = max(counts), width / len(counts), height - 22
        bars = "".join(
            f"M{place * step:.1f} {floor}v-{0.5 + (floor - 22) * count / most:.1f}h{step * 0.9:.1f}V{floor}z"
            for place, count in enumerate(counts)
            if count
        )
        first, last = (_label(float(edge), date) for edge in (edges[0], edges[-1]))
        return (
            f'<svg viewBox="0 0 {width} {height}" width="{width}" style="max-width:100%" font-size="13">'
            f'<path d="{bars}" fill="#0072b2"/><path d="M0 {floor}H{width}" stroke="#9aa0a6"/>'
            f'<text y="13">The tallest bar: {most:,.0f}</text><text y="{height - 5}">{first}</text>'
            f'<text x="{width}" y="{height - 5}" text-anchor="end">{last}</text></svg>'
        )

    return histogram


def _label(edge: float, is_date: bool) -> str:
    if is_date:
        return str((datetime(1970, 1, 1) + timedelta(seconds=edge)).date())
    return f"{edge:,.0f}" if 10_000 <= abs(edge) < 1e15 else f"{edge:.5g}"
