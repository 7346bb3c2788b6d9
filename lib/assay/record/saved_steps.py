"""`steps.json`: what each notebook last ran on, and what it left behind."""

from pathlib import Path
from typing import TypedDict

from assay.record.journal import Inputs
from assay.record.run_summary import RunCheck
from assay.record.validation import read_as, validated

FILE = "steps.json"
UNWATCHED: Inputs = {"files": {}, "unseen": ["what was not watched"]}


class Step(TypedDict):
    id: str  # new whenever the notebooks after it must run again
    key: str
    follows: list[str | None]  # the ids of the steps before it
    inputs: Inputs
    outputs: dict[str, object]
    checks: list[RunCheck]
    final: list[str]  # the layers of which these are all the checks


def steps_in(folder: Path) -> dict[str, Step]:
    saved = read_as(dict[str, dict[str, object]], folder / FILE) or {}
    # Format 1 did not watch a notebook's inputs, so such a step is of use only for its pages.
    unwatched = {"inputs": UNWATCHED, "checks": [], "final": []}
    saved = {name: step if "inputs" in step else step | unwatched for name, step in saved.items()}
    return validated(dict[str, Step], saved, folder / FILE)
