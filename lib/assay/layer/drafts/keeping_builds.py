"""Keeping an output folder's builds, and putting one back. The caller holds the folder's lock."""

import os
import shutil
from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path

from assay.core.cells import code_cells
from assay.core.database import log_of
from assay.core.files import read_json, write_json
from assay.core.folders import draft_in
from assay.core.workbook import Workbook
from assay.layer.drafts import failing_rows
from assay.notebook.cell_code import opens
from assay.record import LAYERS, Record, published_records, run_summary, seals, staleness
from assay.record.kept_builds import (
    MANIFEST,
    STATE,
    Build,
    BuildsState,
    build_ids,
    build_of,
    kept_builds,
)
from assay.record.storage import BUILDS, RESTORING, UNMENDED, layer_file
from assay.sources import delivery, forgetting

_LAYER_FILES = [layer_file(Path(), layer) for layer in LAYERS]
# history.json is left out: it tells of all runs, whichever build is in place.
_FILES = [
    *(run_summary.FILE, delivery.FILE, forgetting.FILE, seals.FILE, UNMENDED),
    *("steps.json", "settings.json", "profile.json", "lineage.jsonl"),
]
_FOLDERS = ["report", "notebooks", "parts", failing_rows.FOLDER]


def keep_if_good(out: Path, workbook: Workbook, *, has_new_report: bool = False) -> str | None:
    """Keep the published layers if they are a good build. Return a note if the disk did not allow it."""
    records = published_records(out)
    try:
        if kept := build_of(records, kept_builds(out)):
            if has_new_report:
                _mirror(out, kept.folder(out), scratch=out / BUILDS, leave=_LAYER_FILES)
        elif is_good(out, workbook, records):
            kept = keep(out, records, is_good=True)
            set_last(out, kept)
        if kept:
            _drop_old(out, kept, workbook.keep_builds)
    except OSError as error:
        return f"This build is not kept for `assay restore`: {error.strerror}."
    return None


def is_good(out: Path, workbook: Workbook, records: dict[str, Record]) -> bool:
    """Whether the layers are all there, each made from the others, and not left by a run that failed."""
    if not records or staleness(records):
        return False
    if [*records.values()][-1].notebook:
        has_failed = (read_json(out / run_summary.FILE) or {}).get("status") == "failed"
        if has_failed or (out / UNMENDED).exists():
            return False
    cells = [cell for path in workbook.notebooks for cell in code_cells(path)]
    return not any(opens(cell.source, layer) for layer in LAYERS if layer not in records for cell in cells)


def keep(out: Path, records: dict[str, Record], *, is_good: bool, other: Path | None = None) -> Build:
    """Keep what is published in this folder, or a copy of what is in the `other`."""
    builds, last = kept_builds(out), [*records.values()][-1]
    is_clean = all(check["status"] == "pass" for record in records.values() for check in record.checks)
    follows = BuildsState.of(out).last  # a short disk may have cost that one its place
    number = max([follows or 0, *(build.number for build in builds)]) + 1
    folder = out / BUILDS / str(number)
    _mirror(other or out, folder, scratch=out / BUILDS, link=not other)
    build = Build(
        number,
        follows,
        "--from" if other else "run" if last.notebook or last.format_version == 1 else "by hand",
        "unfinished" if not is_good else "passed" if is_clean else "warned",
        max(record.published_at or "" for record in records.values()),
        f"{last.source['label']}, {last.source['date']}" if last.source else "",
        sum(rows for table, rows in records.get("silver", last).rows.items() if table != "quarantine"),
        build_ids(records),
        {layer: seals.published_seal(folder, layer) for layer in records},
    )
    build.save(out)
    return build


def set_last(out: Path, build: Build) -> None:
    state = BuildsState.of(out)
    state.last = build.number
    state.save(out)


def _drop_old(out: Path, current: Build, count: int) -> None:
    """Publishing by hand is frequent, so it pushes out no run's build."""
    others = [build for build in reversed(kept_builds(out)) if build != current]
    of_runs = [build for build in others if build.is_good and build.made_by != "by hand"]
    before = [build for build in others if build.number == current.follows]
    for build in others:
        if build not in (*others[:count], *of_runs[:count], *before[:count]):
            drop(out, build)
    for folder in (out / BUILDS).glob("*/"):
        if not (folder / MANIFEST).exists():  # a kill left it
            shutil.rmtree(folder, ignore_errors=True)


def drop(out: Path, build: Build) -> None:
    (build.folder(out) / MANIFEST).unlink()
    shutil.rmtree(build.folder(out), ignore_errors=True)


def put_back(out: Path, build: Build, state: BuildsState) -> None:
    """Make a kept build the published one.

    No rename replaces several files. So `RESTORING` is written first: from then on readers go to the kept
    folder, and the next writer finishes what a kill has cut short.
    """
    decided = {"build": build.number, "state": asdict(state)}
    _mirror(
        build.folder(out), out, scratch=out / BUILDS, when_ready=lambda: write_json(out / RESTORING, decided)
    )
    _finish(out, decided["state"])


def finish_putting_back(out: Path) -> int | None:
    """The number of the build whose restore was cut short, if there was one."""
    if not (decided := read_json(out / RESTORING)):
        return None
    _mirror(out / BUILDS / str(decided["build"]), out, scratch=out / BUILDS)
    _finish(out, decided["state"])
    return decided["build"]


def _finish(out: Path, state: object) -> None:
    write_json(out / STATE, state)
    (out / RESTORING).unlink()


def _contents(folder: Path) -> list[Path]:
    """The files of a build, relative to its folder. The layers come first, to be replaced in one breath."""
    nested = [
        path.relative_to(folder) for name in _FOLDERS for path in sorted((folder / name).rglob("[!.]*"))
    ]
    names = [*_LAYER_FILES, *map(Path, _FILES), *nested]
    return [name for name in names if (folder / name).is_file() and name.suffix != ".wal"]


def _mirror(
    source: Path,
    target: Path,
    *,
    scratch: Path,
    link: bool = True,
    leave: Collection[Path] = (),
    when_ready: Callable[[], None] = lambda: None,
) -> None:
    """Give `target` the build in `source`. All that needs space on the disk is done before it changes."""
    names = [name for name in _contents(source) if name not in leave]
    surplus = [name for name in _contents(target) if name not in {*names, *leave}]
    scratch.mkdir(exist_ok=True)
    with draft_in(scratch) as draft:
        for name in names:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            # Only layers are never rewritten in place. The dates stay, since steps.json goes by them.
            (link_or_copy if link and name.suffix == ".duckdb" else shutil.copy2)(source / name, draft / name)
        when_ready()
        for name in names:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            if name.suffix == ".duckdb":
                log_of(target / name).unlink(missing_ok=True)
            (draft / name).replace(target / name)
    for name in surplus:
        (target / name).unlink()


def link_or_copy(source: Path | str, target: Path | str) -> None:
    try:
        os.link(source, target)
    except OSError:  # FAT and some network drives have no hard links
        shutil.copy2(source, target)
