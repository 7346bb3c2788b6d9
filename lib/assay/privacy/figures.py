"""A chart's labels, which cannot be masked once it is a picture."""

from matplotlib.figure import Figure
from matplotlib.text import Text

from assay.privacy.mask import Mask


def mask_labels(figure: Figure, mask: Mask) -> bool:
    """Whether it had any private value."""
    axes = [axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)]
    ticks = {axis: [label.get_text() for label in axis.get_ticklabels()] for axis in axes}
    texts = figure.findobj(Text)
    written = {text.get_text() for text in texts}
    shown = mask.values.at_once(lambda: {text: mask.cell(text) for text in written})
    for text in texts:
        text.set_text(shown[text.get_text()])
    for axis, labels in ticks.items():  # drawing would write these anew
        if (masked := [shown.get(label, label) for label in labels]) != labels:
            axis.set_ticks(axis.get_ticklocs(), masked)
    return any(text != masked for text, masked in shown.items())
