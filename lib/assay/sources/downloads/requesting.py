"""One HTTP request: its body, whole and decoded, and trying again when the failure may pass."""

import sys
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz

import requests
import urllib3

from assay.core.urls import Address

TIMEOUT = (15, 60)  # seconds to connect, and of silence
PAUSES = (1, 2, 4, 8)  # seconds before each further try
LONGEST_WAIT = 300  # seconds that a server may ask for with Retry-After
_PASSING = (408, 429, 500, 502, 503, 504)


class RequestFailure(Exception):
    """Why a download stops, as the end of a sentence. `status` is the server's, if that is the cause."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class Setback(Exception):
    """A failure that another try may get past, no sooner than in `wait` seconds."""

    def __init__(self, reason: str, wait: int = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def keep_trying(name: str, attempt: Callable[[], None], progress: Callable[[], int]) -> None:
    pauses, furthest = list(PAUSES), progress()
    while True:
        try:
            return attempt()
        except Setback as setback:
            if progress() > furthest:  # a poor line that still advances is worth staying on
                pauses, furthest = list(PAUSES), progress()
            if setback.wait > LONGEST_WAIT:
                raise RequestFailure(
                    f"{setback}, and asks to wait {setback.wait:,} s. Run again then"
                ) from None
            if not pauses:
                raise RequestFailure(f"{setback}, after {len(PAUSES) + 1} tries") from None
            pause = max(pauses.pop(0), setback.wait)
            print(f"{name}: {setback}. Trying again in {pause} s.", file=sys.stderr)
            time.sleep(pause)


@contextmanager
def get(
    session: requests.Session, address: Address, headers: Mapping[str, str], silence: int | None = None
) -> Iterator[requests.Response]:
    # The libraries' own messages quote the URL with its query, so none is passed on.
    try:
        with session.get(
            address.shown,
            params=address.query,
            auth=address.auth,
            headers=headers,
            stream=True,
            timeout=(TIMEOUT[0], silence or TIMEOUT[1]),
        ) as response:
            yield response
    except requests.exceptions.SSLError:
        raise RequestFailure("no secure connection could be made; check the server's certificate") from None
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise Setback("the server did not answer in time") from None
    except requests.TooManyRedirects:
        raise RequestFailure("the server's redirects go round in a circle, as they may for a login") from None
    except requests.ConnectionError:
        raise Setback("the server could not be reached") from None
    except urllib3.exceptions.HTTPError:
        raise Setback("the connection dropped") from None
    except OSError as error:  # a full disk, or the rest of requests' errors
        raise RequestFailure(error.strerror or type(error).__name__) from None


def refusal(response: requests.Response) -> Exception:
    """What to raise for a status that brings no file."""
    status = response.status_code
    reason = f"the server answered {status} {response.reason}".strip()
    # Some servers limit their rate with a 403.
    if status in _PASSING or (status == 403 and "Retry-After" in response.headers):
        return Setback(reason, _retry_after(response.headers))
    return RequestFailure(reason, status)


def _retry_after(headers: Mapping[str, str]) -> int:
    """It is a number of seconds, or a time by the server's clock."""
    value = headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return int(value[:18])
    until, now = seconds_of(value), seconds_of(headers.get("Date")) or time.time()
    return round(until - now) if until else 0


def seconds_of(date: str | None) -> int | None:
    """An HTTP date in seconds since 1970; None if it is no date."""
    parts = parsedate_tz(date)
    return mktime_tz(parts) if parts and parts[0] <= 9999 else None


def is_encoded(response: requests.Response) -> bool:
    encoding = response.headers.get("Content-Encoding", "").lower()
    if encoding in ("br", "zstd", "compress"):
        raise RequestFailure(f"the server sent it in the encoding {encoding}, which was not asked for")
    return "gzip" in encoding or encoding == "deflate"


def body(response: requests.Response, *, decode: bool) -> Iterator[bytes]:
    chunks = response.raw.stream(1 << 16, decode_content=False)
    return _inflated(chunks) if decode else chunks


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """urllib3 would take a compressed body that stops early for a whole one."""
    gzip_or_zlib = 32 + zlib.MAX_WBITS
    inflater = zlib.decompressobj(gzip_or_zlib)
    try:
        for chunk in chunks:
            while chunk:
                if inflater.eof:  # gzip may have several members
                    inflater = zlib.decompressobj(gzip_or_zlib)
                yield inflater.decompress(chunk)
                chunk = inflater.unused_data
    except zlib.error:
        raise Setback("the server's compressed answer is damaged") from None
    if not inflater.eof:
        raise Setback("the server's compressed answer is cut short")
