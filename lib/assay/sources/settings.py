"""The source and parameters that an output folder remembers from its last good run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.core import secrets, urls
from assay.core.files import write_json
from assay.record import published_records
from assay.record.validation import read_as

SAMPLE = "sample"


def location_of(source: str | Path) -> str:
    """A source as it is remembered: a keyword, a URL without its secrets, or an absolute path."""
    if source in ("sample", "download"):
        return str(source)
    source = urls.as_path(str(source))
    if urls.is_url(source):
        return urls.without_secrets(source)
    return str(Path(source).expanduser().resolve())


@dataclass(frozen=True)
class Settings:
    source: str = SAMPLE
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def location(self) -> str:
        return location_of(self.source)

    @property
    def is_remote(self) -> bool:
        return self.source == "download" or urls.is_url(self.source)

    @property
    def shown(self) -> dict[str, Any]:
        """The parameters without their secrets."""
        return secrets.shown_parameters(self.parameters)

    def remember(self, out: Path) -> None:
        write_json(out / "settings.json", {"source": self.location, "parameters": self.shown})

    @classmethod
    def of(cls, out: Path) -> "Settings | None":
        last = read_as(cls, out / "settings.json")
        if last and last.source != SAMPLE:
            return last
        # Real data that JupyterLab or a half-finished run put in bronze must not give way to the sample.
        bronze = published_records(out, ("bronze",)).get("bronze")
        if bronze and bronze.location and not bronze.is_invented:
            return cls(bronze.location, bronze.parameters)
        return last
