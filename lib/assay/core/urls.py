"""Addresses, with their secrets kept apart from what may be shown or stored."""

import re
from dataclasses import dataclass, field, replace
from hashlib import sha256
from urllib.parse import quote, unquote, urlsplit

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
class Address:
    """`shown` has no credentials and no query. Addresses with the same `identity` name the same file."""

    shown: str
    identity: str
    query: str = field(repr=False)
    auth: tuple[str, str] | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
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
