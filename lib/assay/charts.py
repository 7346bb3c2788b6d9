"""One look for every chart: a title that states the finding, labelled axes, and the source beneath."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogFormatter, LogFormatterMathtext, NullFormatter, NullLocator

from assay.core.errors import AssayError
from assay.core.options import Options
from assay.notebook.looking import Place, look_at
from assay.notebook.shell import show
from assay.privacy import Mask
from assay.privacy.figures import mask_labels
from assay.record import describe_source
from assay.record.saved_steps import steps_in

# Okabe and Ito's palette, whose colours stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY = COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#8A8F98",
)  # fmt: skip
DPI = 150
NARROW, NARROW_LETTERS = 4.4, 32  # inches, and the letters of tick labels that fit side by side in them
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9AA0A6",
    "axes.labelcolor": "#3C4043",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "font.size": 10,
    "grid.color": "#E4E6E9",
    "legend.frameon": False,
    "lines.linewidth": 2,
    "text.parse_math": False,  # a dollar sign in the data is not a formula
    "xtick.color": "#5F6368",
    "ytick.color": "#5F6368",
}
thousands = FuncFormatter(lambda value, _: f"{value:,.10g}")
_names_in_use: set[str] = set()  # in a run, each notebook has a process of its own


@dataclass(frozen=True, repr=False)
class Picture:
    """As text it is its title, so nbval, which skips images, still compares the finding."""

    title: str
    png: bytes
    is_empty: bool = False  # then the report has a sentence in its place
    narrow: bytes | None = None  # what the report shows on a phone
    name: str | None = None  # of its file in a run's report

    def __repr__(self) -> str:
        return f"Chart: {self.title}"

    def _repr_png_(self) -> tuple[str, dict[str, Any]]:
        about = {"width": 760, "alt": self.title} | ({"is_empty": True} if self.is_empty else {})
        about |= {"narrow": base64.b64encode(self.narrow).decode()} if self.narrow else {}
        about |= {"name": self.name} if self.name else {}
        return base64.b64encode(self.png).decode(), about


@contextmanager
def chart(
    db: Place,
    name: str,
    title: str | None = None,
    *,
    x: str,
    y: str,
    panels: int = 1,
    height: float = 3.8,
    grid: str = "y",
) -> Iterator[Any]:
    """Yield matplotlib axes to draw on; then show the chart. A run saves it as `report/charts/<name>.png`.

    `db` is a connection or a draft, and says whose data it is.
    With several `panels`, yield a list of axes, one above the other, that share their x axis.
    """
    if title is None:
        raise AssayError(
            'A chart needs a connection or a layer, a name and a title: chart(db, "sales", "…", …).'
        )
    if not name.replace("_", "").replace("-", "").isalnum():
        raise AssayError(f"A chart's name is its file name: use letters, digits, - and _, not {name!r}.")
    with look_at(db) as look:
        source = look.source
    plt.close(plt.figure())  # a backend that started inside rc_context would lose its settings with it
    with plt.rc_context(STYLE), warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the font lacks some scripts
        figure = plt.figure(figsize=(8, height), dpi=DPI)  # %sqlplot draws on it too
        figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.08)
        stack.callback(plt.close, figure)
        axes = list(figure.subplots(panels, sharex=True, squeeze=False)[:, 0])
        for panel in axes:
            panel.set_ylabel(y)
            panel.grid(axis=grid)
        axes[-1].set_xlabel(x)
        yield axes if panels > 1 else axes[0]
        for panel in axes:
            _finish(panel)
        _without_formulas(figure)
        figure.suptitle(textwrap.fill(title, 76), x=0.01, ha="left", size=12, weight="bold")
        figure.supxlabel(
            textwrap.fill(describe_source(source), 140), x=0.01, ha="left", size=7.5, color="#5F6368"
        )
        is_empty, is_live = all(map(_is_empty, axes)), not Options.current().journal
        real = _png(figure, title) if is_live else None
        if look.is_for_the_report or not is_live:
            mask = stack.enter_context(_masking(db))
            has_private, shared_title = mask_labels(figure, mask), mask.cell(title)
            shared = real if real and not has_private else _png(figure, shared_title)
        narrow = _narrow(figure, axes) if look.is_for_the_report and not (is_live or is_empty) else None
    name = _unused(name, look.out) if look.is_for_the_report and not is_live else name
    # Where columns are private, the runner saves it, once it knows that it was drawn from none of them.
    if look.is_for_the_report and not mask.columns:
        file = look.out / "report" / "charts" / f"{name}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(shared)
    elif look.is_for_the_report and is_live:
        print(f"{name}.png is not saved in the report: only a run can tell that it shows no private column.")
    saved_as = name if look.is_for_the_report else None
    show(
        Picture(title, real, is_empty) if real else Picture(shared_title, shared, is_empty, narrow, saved_as)
    )


def _unused(name: str, out: Path) -> str:
    """A chart in a loop, a copied cell or another notebook must not replace the file of the one before it."""
    earlier = (
        step for notebook, step in steps_in(out).items() if notebook < (Options.current().notebook or "")
    )
    saved = (Path(file.lower()) for step in earlier for file in step["outputs"])
    _names_in_use.update(file.stem for file in saved if file.parent == Path("report/charts"))
    numbered = chain([name], (f"{name}_{number}" for number in count(2)))
    unused = next(each for each in numbered if each.lower() not in _names_in_use)
    _names_in_use.add(unused.lower())
    (out / "report" / "charts" / f"{unused}.png").unlink(missing_ok=True)  # a later notebook's, from before
    return unused


@contextmanager
def _masking(db: Place) -> Iterator[Mask]:
    with look_at(db) as look:
        yield Mask(look.out, look.published, look.draft, connection=None if look.draft else look.con)


def warm_up() -> None:
    """Load what matplotlib loads only as it first draws, such as fonts."""
    figure = Figure(figsize=(1, 1), dpi=DPI)
    figure.add_subplot().set_title("Assay", weight="bold")
    _png(figure, "")


def _png(figure: Figure, title: str) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None, "Title": title})
    return png.getvalue()


def _narrow(figure: Figure, axes: list[Axes]) -> bytes:
    """The chart at a phone's width. The report writes its title above it, and the source at the top."""
    figure.set_size_inches(NARROW, figure.get_figheight() * 0.9)
    for text in figure.texts:
        text.set_visible(False)
    for panel in axes:
        if legend := panel.get_legend():
            entries = [
                (h, t.get_text()) for h, t in zip(legend.legend_handles, legend.texts, strict=True) if h
            ]
            columns = 2 if all(len(label) <= NARROW_LETTERS / 3 for _, label in entries) else 1
            place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
            panel.legend(*zip(*entries, strict=True), ncols=columns, **place)
        for side in ("left", "center", "right"):
            if title := panel.get_title(side):
                panel.set_title(textwrap.fill(title, NARROW_LETTERS), loc=side, size=9)
        for text in panel.texts:
            text.set_fontsize(min(8, float(text.get_fontsize())))
    labels = [label.get_text() for label in axes[-1].get_xticklabels()]
    if max(map(len, "\n".join(labels).splitlines()), default=0) * len(labels) > NARROW_LETTERS:
        plt.setp(axes[-1].get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")
    return _png(figure, "")


def _finish(panel: Axes) -> None:
    if panel.get_legend() is None and len(panel.get_legend_handles_labels()[0]) > 1:
        panel.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0)  # clear of the data
    if _is_empty(panel):
        panel.text(0.5, 0.5, "No rows to draw", transform=panel.transAxes, ha="center", color=GREY)
        panel.set_yticks([])
        if all(map(_is_empty, panel.get_shared_x_axes().get_siblings(panel))):  # the others need their ticks
            panel.xaxis.set(major_locator=NullLocator(), major_formatter=NullFormatter())


def _is_empty(panel: Axes) -> bool:
    """A twin, with its second scale, lies in the same place."""
    twins = (other for other in panel.figure.axes if other.get_subplotspec() == panel.get_subplotspec())
    return not any(twin.dataLim.get_points()[0, 0] < float("inf") for twin in twins)


class _PlainLogFormatter(LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and thousands(x)


def _without_formulas(figure: Figure) -> None:
    """A log scale writes its ticks as formulas, which the style would show as their source."""
    for axis in (axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter(thousands)
        if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
            axis.set_minor_formatter(_PlainLogFormatter())
