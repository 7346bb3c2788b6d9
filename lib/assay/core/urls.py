"""Addresses, with their secrets kept apart from what may be shown or stored."""

import os
import re
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote, unquote, urlencode, urlsplit

from assay.core.errors import AssayError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# Parameters that only say which file is wanted, and in what form. Any other may be a token.
_PLAIN = {"accesstype", "dl", "download", "format", "gid", "output", "raw", "sheet", "single"}
_PLAIN |= {"$limit", "$order", "$select", "$where"}
_LIBPQ_SECRETS = ("password", "sslpassword")
_LIBPQ_PLAIN = (
    *("host", "port", "dbname", "user", "service", "passfile", "options", "connect_timeout"),
    *("sslmode", "sslrootcert", "sslcert", "sslkey", "sslcrl", "gssencmode", "channel_binding"),
    *("application_name", "target_session_attrs"),
)
_CHOICES = ("schema", "table")
_ESCAPING = "In a password, write / as %2F, ? as %3F, # as %23, & as %26 and @ as %40."


def is_url(source: str) -> bool:
    return "://" in source


def is_database(source: str) -> bool:
    """SQLAlchemy's spelling, as in `postgresql+psycopg://`, is taken too."""
    return bool(re.match(r"postgres(ql)?(\+\w+)?://", source))


def is_s3(source: str) -> bool:
    return source.startswith("s3://")


def is_http(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def as_path(source: str) -> str:
    """The path in the URL of a local file, and any other source as it is."""
    if found := re.fullmatch(r"(?:sqlite|duckdb)(?:\+\w+)?:///(.+)", source):
        return found[1]
    return unquote(source.removeprefix("file://")) if source.startswith("file:///") else source


def without_secrets(url: str) -> str:
    """What is shown of a URL, and what tells one source from another."""
    if is_database(url):
        return DatabaseUrl.parse(url).shown
    if not is_s3(url):
        return Address.parse(url).shown.rstrip("/")
    if not re.fullmatch(r"s3://[\w.-]+(/[^?]*)?", url):
        raise AssayError(
            "Give s3://bucket/key, with no credentials or query. Those come from the environment."
        )
    return url.rstrip("/")


def storable(url: str) -> str:
    """A URL that can be asked again, in which variables of the environment stand for what may be secret.

    Their names are of this address alone, so that no server is sent another's password.
    """
    shown = without_secrets(url)
    if not is_http(url):
        return shown
    parts, own = urlsplit(url), short_id(shown)[:6].upper()
    if login := parts.netloc.rpartition("@")[0]:
        is_variable = all(map(_VARIABLE.fullmatch, login.split(":")))
        shown = shown.replace("://", f"://{login}@" if is_variable else f"://${{ASSAY_LOGIN_{own}}}@", 1)
    pairs = [pair.rpartition("=") for pair in parts.query.split("&") if pair]
    is_plain = all(unquote(name).lower() in _PLAIN or _VARIABLE.fullmatch(value) for name, _, value in pairs)
    shown += "/" * parts.path.endswith("/")
    query = parts.query if is_plain else f"${{ASSAY_QUERY_{own}}}"
    return f"{shown}?{query}" if pairs else shown


def advice_on_secrets(source: str) -> list[str]:
    """What the next run will lack, since it is not stored."""
    if is_database(source) and DatabaseUrl.parse(source).secrets:
        return ["The password is not stored. For each run, give it in PGPASSWORD or ~/.pgpass."]
    if is_http(source) and (added := [name for name in variables(storable(source)) if name not in source]):
        return [f"The URL's login and query may be secret, and are not stored. Set {' and '.join(added)}."]
    return []


def extras_for(source: str) -> list[str]:
    """What must be installed with Assay to read it."""
    if is_database(source):
        return ["postgresql"]
    return ["s3"] if is_s3(source) else []


def variables(url: str) -> list[str]:
    return _VARIABLE.findall(url)


def with_environment(url: str) -> str:
    """Each `${NAME}` in the login and the query gives way to that variable, if it is set."""

    def filled(text: str, safe: str) -> str:
        return _VARIABLE.sub(lambda found: quote(os.environ.get(found[1], found[0]), safe=safe), text)

    parts = urlsplit(url)
    login, at, host = parts.netloc.rpartition("@")
    # A variable is one parameter's value, in which & and + are no marks, or else a whole query.
    pairs = (filled(pair, "%=/:,;$@" + "&+" * ("=" not in pair)) for pair in parts.query.split("&"))
    netloc, query = filled(login, ":") + at + host, "&".join(pairs)
    return parts._replace(netloc=netloc, query=query).geturl()


def short_id(text: str) -> str:
    """It goes into the names of folders and files that output folders already have."""
    return sha256(text.encode()).hexdigest()[:12]


def folder_name(location: str) -> str:
    """Each origin has a folder of its own."""
    if location == "download":
        return "publisher"
    name = urlsplit(location).netloc.rpartition("@")[2] if is_url(location) else Path(location).name
    return re.sub(r"[^\w.]+", "-", name) + "-" + short_id(location)


@dataclass(frozen=True)
class DatabaseUrl:
    """`shown` has all but the passwords. `chosen` has its parameters such as `table=orders`."""

    shown: str
    name: str
    for_driver: str
    chosen: list[str]
    secrets: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "DatabaseUrl":
        found = re.fullmatch(r"[^:]+://(?:([^:/?]*)(?::([^/?]*))?@)?([^@/?]*)(/[^@?]*)?(?:\?([^@]*))?", url)
        if not found:
            raise AssayError(f"The source is not a valid PostgreSQL URL. {_ESCAPING}")
        user, password, host, path, query = found.groups("")
        secrets = {"password": unquote(password)} if password else {}
        plain, choices = [], []
        for pair in filter(None, query.split("&")):
            name, _, value = pair.partition("=")
            if name in _LIBPQ_SECRETS:
                secrets[name] = unquote(value)
            elif name in _LIBPQ_PLAIN:
                plain.append(pair)
            elif name in _CHOICES:
                choices.append(pair)
            else:  # it is not named, since it may be the end of a password
                raise AssayError(
                    f"A PostgreSQL URL takes only the parameters {', '.join(_CHOICES + _LIBPQ_PLAIN)}."
                    f" Give any other in its PG… variable. {_ESCAPING}"
                )
        base = f"postgresql://{user}{'@' if user else ''}{host}{path}"
        shown, for_driver = (f"{base}?{'&'.join(pairs)}".rstrip("?") for pairs in (plain + choices, plain))
        return cls(shown, unquote(path[1:]), for_driver, [*map(unquote, choices)], secrets)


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
            return replace(plain, identity=short_id(f"pages of {plain.identity}"), paging=url)
        try:
            parts = urlsplit(url)
            # A password with a bare slash is read as a port, and would be shown as part of the host.
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise AssayError(f"The source is not a valid http, https, s3 or postgresql address. {_ESCAPING}")
        shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        auth = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        return cls(shown, short_id(f"{shown}?{parts.query}"), parts.query, auth)

    def below(self, name: str) -> "Address":
        """A file under a base URL. There a query is an access token, which says nothing about the file."""
        shown = f"{self.shown.rstrip('/')}/{quote(name)}"
        return replace(self, shown=shown, identity=short_id(shown))

    def page(self, offset: int) -> "Address":
        assert self.paging
        window = urlencode({self.paging.limit: self.paging.rows, self.paging.offset: offset}, safe="$")
        return replace(self, query=f"{self.query}&{window}".lstrip("&"), paging=None)
