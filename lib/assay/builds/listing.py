"""`assay builds`."""

from pathlib import Path

from assay.core.formatting import Table, as_size
from assay.layer.drafts.disk_space import size_of_kept_builds
from assay.layer.publishing.restore_hold import held_code
from assay.record.kept_builds import Build, BuildsState, build_of, kept_builds
from assay.record.storage import readable_records


def describe(out: Path) -> str:
    """A line for each kept build, the newest first."""
    records, builds, state = readable_records(out), kept_builds(out), BuildsState.of(out)
    current = build_of(records, builds)
    rows = [
        [b.number, b.published_at, b.status, b.made_by, f"{b.rows:,}", b.source, _remark(out, b, current)]
        for b in reversed(builds)
    ]
    lines = [f"No build is kept in {out} yet."]
    if builds:
        note = f"The earlier builds take {as_size(size_of_kept_builds(out))}."
        lines = [
            repr(Table(["build", "published", "status", "made", "silver rows", "source", ""], rows, note))
        ]
    if records and not current:
        published = max(record.published_at or "" for record in records.values())
        lines.append(f"The layers in place, published {published}, are not a kept build yet.")
    if held := [file.name for file in state.held_files] + [held_code(state)] * bool(state.held_code):
        lines.append(f"Held back since a restore: {', '.join(held)}")
    return "\n".join(lines)


def _remark(out: Path, build: Build, current: Build | None) -> str:
    remarks = ["in place"] if build == current else []
    return ", ".join([*remarks, *(f"{file} altered since" for file in build.altered(out))])
