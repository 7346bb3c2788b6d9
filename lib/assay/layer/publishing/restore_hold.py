"""What a restore has taken back is not published again unasked."""

from dataclasses import replace
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.files import checksum, state_of
from assay.core.workbook import Workbook
from assay.layer.notebooks import code_behind
from assay.record import LAYERS, Record
from assay.record.kept_builds import BuildsState, HeldFile
from assay.record.saved_steps import steps_in
from assay.sources.delivery import DeliveredFile, Delivery


def files_only_in(out: Path, left: Record | None, restored: Record | None) -> list[HeldFile]:
    """The files that one bronze has read and the other has not."""
    delivery = Delivery.current(out)
    delivered = {(file.name, file.size, file.date): file for file in delivery.files} if delivery else {}
    known = _files(restored)
    found = [file for file in _files(left) if not _is_among(file, known)]
    for place, file in enumerate(found):
        if not file.sha256 and delivery and (same := delivered.get((file.name, file.size, file.date))):
            found[place] = replace(file, sha256=_sha256(out, delivery, same))
    tables = {file.name for file in delivered.values() if file.is_table}
    return [replace(file, is_table=file.name in tables) for file in found]


def not_in(bronze: Record | None, files: list[HeldFile]) -> list[HeldFile]:
    known = _files(bronze)
    return [file for file in files if not _is_among(file, known)]


def _files(bronze: Record | None) -> list[HeldFile]:
    """A bronze of format 1 has no ledger, and so no checksums."""
    if not bronze or not bronze.source:
        return []
    there = [entry for entry in bronze.ledger if entry["status"] not in ("gone", "forgotten")]
    listed = [HeldFile(e["name"], e["size"], e["date"], next(iter(e["checksums"]), None)) for e in there]
    others = [HeldFile(file["name"], file["size"], file["date"], None) for file in bronze.source["files"]]
    return [*dict.fromkeys(listed or others)]


def _is_among(file: HeldFile, others: list[HeldFile]) -> bool:
    return any(
        file.sha256 == other.sha256
        if file.sha256 and other.sha256
        else (file.name, file.size, file.date) == (other.name, other.size, other.date)
        for other in others
    )


def _sha256(out: Path, delivery: Delivery, file: DeliveredFile) -> str | None:
    """None if it is no longer the file that was fetched."""
    path = delivery.path_of(out, file)
    if not path.is_file() or (path.stat().st_size, path.stat().st_mtime_ns) != (file.size, file.modified_ns):
        return None
    return checksum(path)


def require_not_held(out: Path, workbook: Workbook, record: Record, *, is_accepted: bool) -> None:
    """Refuse a draft from files or code that a restore took back. Accepting them once ends the hold."""
    state = BuildsState.of(out)
    files = _delivered_again(out, state.held_files) if record.layer == LAYERS[0] else {}
    # A live table changes from day to day, whether or not it has been corrected.
    changed = {entry["name"] for entry in record.ledger if entry["status"] in ("new", "changed")}
    tables = {held.name: held for held in state.held_files if held.is_table and held.name in changed}
    files |= tables
    # To publish in JupyterLab is to ask for that code.
    is_same_code = bool(record.notebook and is_as_held(workbook, state))
    if not files and not is_same_code:
        return
    if is_accepted:
        state.held_files = [
            held for held in state.held_files if held not in files.values() and held.name not in tables
        ]
        if is_same_code:
            state.held_code, state.held_inputs = {}, {}
        state.save(out)
        return
    if tables:
        raise AssayError(
            f"A restore took back the build that was made from {', '.join(tables)}, and Assay cannot tell"
            " whether a database has been corrected.\nOnce it is right, run once with --accept-changes, or"
            " publish(accept_changes=True)."
        )
    what = f"these files: {', '.join(files)}" if files else f"{held_code(state)} as they are now"
    raise AssayError(
        f"A restore took back the build that was made from {what}."
        f"\n{'Correct or remove them' if files else 'Correct them'}. If they are right, run once"
        " with --accept-changes, or publish(accept_changes=True)."
    )


def _delivered_again(out: Path, held_files: list[HeldFile]) -> dict[str, HeldFile]:
    """By the name that each has now."""
    delivery = Delivery.current(out) if held_files else None
    if not delivery:
        return {}
    return {
        file.name: held
        for file in delivery.files
        for held in held_files
        if file.size == held.size
        if (_sha256(out, delivery, file) == held.sha256 if held.sha256 else file.name == held.name)
    }


def is_as_held(workbook: Workbook, state: BuildsState) -> bool:
    """Whether the code that is held back has not been corrected."""
    notebooks = [name.removesuffix(".ipynb") for name in state.held_code if name.endswith(".ipynb")]
    is_same = bool(notebooks) and code_behind(workbook, max(notebooks)) == state.held_code
    return is_same and all(state_of(file) == was for file, was in state.held_inputs.items())


def held_code(state: BuildsState) -> str:
    return " and ".join(["the notebooks", *(Path(file).name for file in state.held_inputs)])


def inputs_of(folder: Path) -> dict[str, str]:
    """The files outside the output folder that a build's notebooks were seen to read."""
    files = (each for step in steps_in(folder).values() for each in step["inputs"]["files"].items())
    return {file: state for file, state in files if Path(file).is_absolute()}
