"""`assay.secret`: the way to hand a notebook a password or a token."""

from assay.core import secrets
from assay.core.errors import AssayError
from assay.core.options import Options
from assay.notebook.cell_runs import watcher
from assay.record.journal import tell


def secret(name: str) -> str:
    """The value of an environment variable, which is hidden in all that Assay stores or shows."""
    if not (value := secrets.from_environment(name)):
        raise AssayError(f"This notebook needs a secret. Set the environment variable {name}.")
    tell(Options.current().journal, {"secret": name})
    if cells := watcher():
        cells.inputs.unseen.add("a secret")
    return value
