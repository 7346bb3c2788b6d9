"""An IPython extension for `assay lab` and `assay share`: `%%sql` works with no imports first."""

import os
from pathlib import Path
from typing import Any

from assay.core.workbook import Workbook
from assay.layer.published import connect
from assay.notebook import magic
from assay.notebook.current import connect_on_demand


def load_ipython_extension(shell: Any) -> None:
    # Taken out, so that an `assay run` from a cell finds its own workbook.
    if folder := os.environ.pop("ASSAY_WORKBOOK", None):
        Workbook.opened = Path(folder)
    magic.load(shell)
    connect_on_demand(connect)
