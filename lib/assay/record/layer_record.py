"""The record that each layer carries: what it read, ran, checked and counted."""

from dataclasses import dataclass, field

from assay.core.errors import AssayError
from assay.record.entries import (
    Account,
    Answer,
    Changes,
    CheckResult,
    Comments,
    Fetched,
    Fingerprints,
    LedgerEntry,
    Load,
    Macro,
    Made,
    Parameters,
    Privacy,
    Source,
    Statement,
    Trial,
    Types,
    WasPrivate,
)

FORMAT_VERSION = 2
LAYERS = ("bronze", "silver", "gold")
HOMES = tuple(f"{home}." for home in ("seeds", *LAYERS))  # how the name of a lasting table begins
QUARANTINE = "silver.quarantine"


@dataclass
class Record:
    layer: str
    workbook: str
    build_id: str
    format_version: int = FORMAT_VERSION
    published_at: str | None = None
    notebook: str | None = None  # the one that published it, under `assay run`
    is_kept: bool = False  # whether it began as a copy of the build before
    code: dict[str, str] = field(default_factory=dict)  # a digest of each notebook and SQL file behind it
    inputs: dict[str, str] = field(default_factory=dict)  # the `build_id` of each earlier layer
    # That of the build before, and of each handed-on draft.
    continues: list[str] = field(default_factory=list)
    source: Source | None = None
    parameters: Parameters = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)
    fingerprints: Fingerprints = field(default_factory=dict)  # of its own tables and views
    made: dict[str, Made] = field(default_factory=dict)  # of those, and of the temporary tables kept with it
    answers: dict[str, Answer] = field(default_factory=dict)  # by recipe
    reused: list[str] = field(default_factory=list)  # what was taken from the build before
    checks: list[CheckResult] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    unfinished: dict[str, Fetched] = field(default_factory=dict)  # of a draft: the statement that broke
    loads: dict[str, Load] = field(default_factory=dict)  # by bronze table
    ledger: list[LedgerEntry] = field(default_factory=list)  # bronze's files, each table's in their order
    forgettings: int = 0  # how many builds of bronze, up to the one behind this layer, have forgotten files
    snapshots: dict[str, list[str]] = field(default_factory=dict)  # the tables of versions, with their keys
    accounts: dict[str, Account] = field(default_factory=dict)  # by bronze table
    rows: dict[str, int] = field(default_factory=dict)
    # Tables that a missing file left empty, with the file.
    starved: dict[str, str] = field(default_factory=dict)
    columns: dict[str, Types] = field(default_factory=dict)
    comments: Comments = field(default_factory=dict)
    descriptions: Comments = field(default_factory=dict)  # those of `comments` that no COMMENT ON gave
    private: Privacy = field(default_factory=dict)  # what the notebooks say; False is public
    personal: dict[str, dict[str, str]] = field(default_factory=dict)  # by table and column: what it holds
    was_private: list[WasPrivate] = field(default_factory=list)  # of any of the layers
    seeds: dict[str, Types] = field(default_factory=dict)
    macros: list[Macro] = field(default_factory=list)  # as they were when the layer was opened
    basis: dict[str, str | None] = field(default_factory=dict)  # what a merge must have in common with it
    rebuilt: dict[str, str] = field(default_factory=dict)  # tables made anew: the build that had them
    plain: list[str] = field(default_factory=list)  # the notebooks that opened it without `keep`
    collecting: list[str] | None = None  # the tables that may hold rows which their source no longer has
    changes: dict[str, Changes] = field(default_factory=dict)

    @property
    def location(self) -> str | None:
        return self.source.get("location") if self.source else None

    @property
    def is_invented(self) -> bool:
        return bool(self.source and self.source["invented"])

    @property
    def may_have_private(self) -> bool:
        return bool(self.private or self.personal or self.was_private)

    @property
    def settings(self) -> tuple[str | None, Parameters]:
        """Two builds with equal settings should give tables of about the same size."""
        return self.location, self.parameters

    def statements_since(self, previous: "Record | None") -> list[Statement]:
        """A kept layer's record has the earlier builds' statements too."""
        earlier = previous.statements if previous and self.is_kept else ()
        marks = {(each["started"], each["sql"]) for each in earlier}
        return [each for each in self.statements if (each["started"], each["sql"]) not in marks]


def require_same_workbook(records: dict[str, Record], workbook: str) -> None:
    if others := {record.workbook for record in records.values()} - {workbook}:
        raise AssayError(
            f"The output folder holds the {min(others)} workbook, which {workbook} would overwrite."
            " Use another output folder; or if it is this workbook, give it that name again in workbook.toml."
        )


def staleness(records: dict[str, Record]) -> list[str]:
    """A sentence for each layer that was built from an input which has since been replaced."""
    sentences = []
    for layer, record in records.items():
        newer = [
            name
            for name, built in record.inputs.items()
            if name in records and records[name].build_id != built
        ]
        if newer:
            sentences.append(
                f"{layer.capitalize()} is older than its input: {' and '.join(newer)} changed since."
            )
    return sentences


def describe_source(source: Source | None) -> str:
    """The line that stands above everything made from a source."""
    if source is None:
        return "Source: not recorded."
    if source["invented"]:
        return f"Source: an INVENTED sample shaped like {source['publisher']} data. Nothing in it is real."
    return f"Source: {source['label']}, files dated {source['date']}. {source['credit']}".strip()


def without_location(source: Source | None) -> Source | None:
    """A source as it may be shared."""
    if source is not None:
        source = source.copy()
        source.pop("location", None)
        source.pop("nearby", None)
    return source
