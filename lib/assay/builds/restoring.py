"""`assay restore`, and `assay run --from`, which restores a copy of another folder's build."""

import shutil
from dataclasses import replace
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.workbook import Workbook
from assay.layer.drafts import keeping_builds
from assay.layer.drafts.draft import alone_in_output, folder_lock
from assay.layer.publishing import restore_hold
from assay.record import Record, published_records, staleness
from assay.record.kept_builds import (
    Build,
    BuildsState,
    build_before,
    build_of,
    if_no_different,
    kept_builds,
    named_build,
)
from assay.record.layer_record import require_same_workbook
from assay.record.storage import RESTORING, readable_records
from assay.sources import forgetting
from assay.sources.delivery import Delivery


def restore(
    workbook: Workbook, out: Path, to: str | None = None, *, accept_changes: bool = False
) -> list[str]:
    """Put a kept build in place, and return what to tell of it."""
    if not kept_builds(out):
        raise AssayError(f"No build is kept in {out} yet. Each run that passes keeps one.")
    with alone_in_output(out), folder_lock(out):
        if (finished := keeping_builds.finish_putting_back(out)) and to in (None, str(finished)):
            return [f"Restored build {finished}, which an interrupted restore had begun."]
        records = readable_records(out)
        target = named_build(out, to) if to else build_before(out, records)
        if (altered := target.altered(out)) and not accept_changes:
            raise AssayError(
                f"Build {target.number} is not as it was checked: another program has written to its"
                f" {' and '.join(altered)}. Name another build with --to, or take it with --accept-changes."
            )
        restored = published_records(target.folder(out))
        require_same_workbook(records | restored, workbook.name)
        left = _kept_as_it_is(out, workbook, records)
        state = BuildsState.of(out)
        lines = [f"Restored build {target.number}, published {target.published_at}, with its report."]
        lines += [] if to else if_no_different(out, records, target, "--to")
        read = restore_hold.inputs_of(target.folder(out))
        _release(state, restored, read)
        if not left or left.number > target.number:
            lines += _hold_files(out, state, records, restored)
            lines += _hold_code(out, workbook, state, records, restored, read)
            lines += _only_in(out, left, records, restored)
        if (out / forgetting.FILE).exists():
            lines.append("! What `assay forget` was asked since the last run is void. Ask again if it holds.")
        state.last = target.number
        keeping_builds.put_back(out, target, state)
    if left and left != target:
        lines.append(f"To undo this, restore again with --to {left.number}")
    return [*lines, *(f"! {sentence}" for sentence in staleness(restored))]


def _kept_as_it_is(out: Path, workbook: Workbook, records: dict[str, Record]) -> Build | None:
    """Good or not, so that the restore can be undone."""
    if not records:
        return None
    kept = build_of(records, kept_builds(out))
    return kept or keeping_builds.keep(out, records, is_good=keeping_builds.is_good(out, workbook, records))


def _release(state: BuildsState, restored: dict[str, Record], read: dict[str, str]) -> None:
    state.held_files = restore_hold.not_in(restored.get("bronze"), state.held_files)
    is_its_code = any(record.code == state.held_code for record in restored.values())
    if is_its_code and state.held_inputs.items() <= read.items():
        state.held_code, state.held_inputs = {}, {}


def _hold_files(
    out: Path, state: BuildsState, left: dict[str, Record], restored: dict[str, Record]
) -> list[str]:
    if not (files := restore_hold.files_only_in(out, left.get("bronze"), restored.get("bronze"))):
        return []
    state.held_files += [file for file in files if file not in state.held_files]
    advice = "Correct or remove the bad ones. To publish any as it is,"
    if any(file.is_table for file in files):
        advice = "Once the database is right,"
    return [
        f"These files came after it, and are held back: {', '.join(file.name for file in files)}",
        f"  {advice} run once with --accept-changes.",
    ]


def _hold_code(
    out: Path,
    workbook: Workbook,
    state: BuildsState,
    left: dict[str, Record],
    restored: dict[str, Record],
    read: dict[str, str],
) -> list[str]:
    """`read` has the restored build's inputs. An earlier restore may have held the code that is there now."""
    if not restore_hold.is_as_held(workbook, state):
        codes = {layer: record.code for layer, record in left.items() if layer in restored}
        edited = [code for layer, code in codes.items() if code != restored[layer].code]
        inputs = {f: now for f, now in restore_hold.inputs_of(out).items() if read.get(f, now) != now}
        if edited or (inputs and codes):
            state.held_code, state.held_inputs = (edited or [*codes.values()])[-1], {} if edited else inputs
    if not restore_hold.is_as_held(workbook, state):
        return []
    held = restore_hold.held_code(state)
    return [f"T{held[1:]} are held back. Correct them, or else run once with --accept-changes."]


def _only_in(
    out: Path, left: Build | None, records: dict[str, Record], restored: dict[str, Record]
) -> list[str]:
    """With `history`, bronze may be the last place that has a file's rows."""
    bronze, delivery = records.get("bronze"), Delivery.current(out)
    if not left or not bronze or not delivery:
        return []
    names = [file.name for file in restore_hold.files_only_in(out, bronze, restored.get("bronze"))]
    paths = {file.name: delivery.path_of(out, file) for file in delivery.files}
    if gone := [name for name in names if not paths.get(name, out / delivery.folder / name).exists()]:
        return [
            f"! These files are no longer in the source, so only build {left.number} has their rows:"
            f" {', '.join(gone)}. Deliver again any that were right, before later builds push it out."
        ]
    return []


def start_from(workbook: Workbook, out: Path, other: Path) -> None:
    """Give `out` the build that `other` has published. The caller is alone in `out`.

    The layers are copied: through a hard link, a program that wrote to them here would write there too.
    """
    records = published_records(other)
    if other == out:
        raise AssayError("--from is the output folder itself. Name a folder of your own with --out.")
    if not records:
        raise AssayError(f"Nothing is published in {other}, so there is nothing to start from.")
    if (other / RESTORING).exists():
        raise AssayError(f"A restore was interrupted in {other}. Run `assay restore` there first.")
    if theirs := {record.workbook for record in records.values()} - {workbook.name}:
        raise AssayError(f"{other} holds the {min(theirs)} workbook, not {workbook.name}.")
    with folder_lock(out):
        own, state = published_records(out), BuildsState.of(out)
        if own and not state.is_a_copy:
            raise AssayError(f"{out} has layers of its own, which --from would replace. Use a new --out.")
        _kept_as_it_is(out, workbook, own)
        build = build_of(records, kept_builds(out))
        if build and build.altered(out):
            keeping_builds.drop(out, build)
            build = None
        build = build or _copied(out, other, records)
        keeping_builds.put_back(out, build, replace(BuildsState.of(other), last=build.number, is_a_copy=True))
    _share_downloads(other / "downloads", out / "downloads")


def _copied(out: Path, other: Path, records: dict[str, Record]) -> Build:
    build = keeping_builds.keep(out, records, is_good=not staleness(records), other=other)
    if not build_of(published_records(build.folder(out)), [build]):
        keeping_builds.drop(out, build)
        raise AssayError(f"A run published to {other} while it was being copied. Try again.")
    return build


def _share_downloads(theirs: Path, own: Path) -> None:
    """A finished download is replaced and never written to, so a link is safe. One in progress is not."""
    if theirs.is_dir():
        shutil.rmtree(own, ignore_errors=True)
        unfinished = shutil.ignore_patterns("*.part", "*.part.*", ".lock")
        shutil.copytree(theirs, own, ignore=unfinished, copy_function=keeping_builds.link_or_copy)
