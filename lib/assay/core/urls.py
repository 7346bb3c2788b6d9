"""Addresses, with their secrets kept apart from what may be shown or stored."""

import re
from dataclasses import dataclass, field, replace
from hashlib import sha256
from urllib.parse import quote, unquote, urlencode, urlsplit

from assay.core.errors import AssayError


def is_url(source: str) -> bool:
    return "://" in source


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]


def folder_name(location: str) -> str:
    """Each origin has a folder of its own."""
    if not is_url(location):
        return "publisher"
    return re.sub(r"[^\w.]+", "-", urlsplit(location).netloc) + "-" + digest(location)


@dataclass(frozen=True)
class Paged:
    """A CSV that comes `rows` at a time. `limit` and `offset` are the server's names for those parameters.

    The `url` must ask for the rows in a fixed order, or pages could overlap.
    """

    url: str = field(repr=False)
    limit: str = "limit"
    offset: str = "offset"
    rows: int = 500_000

    def __post_init__(self) -> None:
        if not isinstance(self.rows, int) or self.rows < 1:
            raise AssayError(f"A page has at least one row, not {self.rows!r}.")


@dataclass(frozen=True)
class Address:
    """`shown` has no credentials and no query. Addresses with the same `identity` name the same file."""

    shown: str
    identity: str
    query: str = field(repr=False)
    auth: tuple[str, str] | None = field(repr=False)
    paging: Paged | None = None

    @classmethod
    def parse(cls, url: str | Paged) -> "Address":
        if isinstance(url, Paged):
            plain = cls.parse(url.url)
            return replace(plain, identity=digest(f"pages of {plain.identity}"), paging=url)
        try:
            parts = urlsplit(url)
            # A password with a bare slash is read as a port, and would be shown as part of the host.
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise AssayError(
                "The source is not a valid http or https address."
                " In a password, write / as %2F, ? as %3F and # as %23."
            )
        shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        auth = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        return cls(shown, digest(f"{shown}?{parts.query}"), parts.query, auth)

    def below(self, name: str) -> "Address":
        """A file under a base URL. There a query is an access token, which says nothing about the file."""
        shown = f"{self.shown.rstrip('/')}/{quote(name)}"
        return replace(self, shown=shown, identity=digest(shown))

    def page(self, offset: int) -> "Address":
        assert self.paging
        window = urlencode({self.paging.limit: self.paging.rows, self.paging.offset: offset}, safe="$")
        return replace(self, query=f"{self.query}&{window}".lstrip("&"), paging=None)
