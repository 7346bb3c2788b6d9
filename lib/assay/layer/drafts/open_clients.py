"""Getting out of the way of a program that has a published layer open for writing."""

import shutil
from pathlib import Path

from assay.core import database
from assay.core.folders import draft_in
from assay.layer.drafts.keeping_builds import link_or_copy
from assay.record import LAYERS
from assay.record.storage import BUILDS, layer_file


def free_layers(out: Path) -> list[str]:
    """Leave such a program its file, and put a copy in its place. Return a note for each.

    Otherwise each of a run's readers would make a copy of its own, and what the program writes later would
    reach the kept builds through their links. The caller holds the folder's lock.
    """
    files = [file for layer in LAYERS if (file := layer_file(out, layer)).exists()]
    held = database.held(files) if files else []
    for file in held:
        (out / BUILDS).mkdir(exist_ok=True)
        links = [kept for kept in (out / BUILDS).glob(f"[0-9]*/{file.name}") if kept.samefile(file)]
        with draft_in(out / BUILDS) as draft:
            shutil.copy2(file, draft / "copy")
            for place in [*links, file]:
                link_or_copy(draft / "copy", draft / "link")
                (draft / "link").replace(place)
    for file in files:
        database.log_of(file).unlink(missing_ok=True)
    advice = "It keeps the old file, and nothing that it writes is published."
    return [f"Another program has {file.name} open for writing. {advice}" for file in held]
