"""The source and parameters that an output folder remembers from its last good run."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from assay.core import secrets, urls
from assay.core.files import write_json
from assay.core.workbook import Workbook
from assay.record import Record, published_records
from assay.record.validation import read_as
from assay.sources.delivery import Delivery, as_moved, way_to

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
    address: str = ""  # as a `Delivery` has it
    nearby: str = ""  # likewise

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

    def remember(self, out: Path, project: Path) -> None:
        remembered = {"source": self.location, "parameters": self.shown}
        if nearby := way_to(self.location, out, project):
            remembered["nearby"] = nearby
        if (delivery := Delivery.current(out)) and delivery.address:
            remembered["address"] = delivery.address
        write_json(out / "settings.json", remembered)

    @classmethod
    def of(cls, out: Path) -> "Settings | None":
        last = read_as(cls, out / "settings.json")
        if last and last.source != SAMPLE:
            return replace(last, source=as_moved(last.source, last.nearby, out))
        # Real data that JupyterLab or a half-finished run put in bronze must not give way to the sample.
        bronze = published_records(out, ("bronze",)).get("bronze")
        if bronze and (place := place_of(bronze, out)) and not bronze.is_invented:
            return cls(place, bronze.parameters)
        return last


def place_of(layer: Record, out: Path) -> str:
    """Where the source is now that it was built from."""
    source = layer.source
    return as_moved(source.get("location", ""), source.get("nearby", ""), out) if source else ""


def with_query(source: str, out: Path, workbook: Workbook) -> str:
    """A remembered URL, with the login and query of the last good run; before one, of the last fetch."""
    if not urls.is_http(source) or source != location_of(source):
        return source
    known = (read_as(Settings, out / "settings.json"), Delivery.current(out))
    address = next((each.address for each in known if each and each.location == source), "")
    own = workbook.source or SAMPLE
    return address or (own if location_of(own) == source else source)
