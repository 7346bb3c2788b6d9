"""Downloads that resume, skip what is unchanged, and give a file its name only when it is whole."""

import os
import sys
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import requests
import urllib3
from filelock import FileLock
from tqdm import tqdm

from assay.core.errors import AssayError
from assay.core.files import read_json, write_json
from assay.core.formatting import counted
from assay.core.urls import Address
from assay.sources import archives

TIMEOUT = (15, 60)  # seconds to connect, and of silence
PAUSES = (1, 2, 4, 8)  # seconds before each further try
_PASSING = (408, 429, 500, 502, 503, 504)


class _Setback(Exception):
    """A failure that another try may get past."""


class _NotFound(AssayError):
    """The server has no such file."""


def download_all(
    addresses: Mapping[str, Address], folder: Path, *, reuse: bool, optional: Collection[str] = ()
) -> list[Path]:
    """The files, less the `optional` ones that the server does not have."""
    folder.mkdir(parents=True, exist_ok=True)
    reused, paths = [], []
    with FileLock(folder / ".lock"), requests.Session() as session:
        for name, address in addresses.items():
            download = _Download(session, address, folder / name)
            absence = folder / f".{name}.absent.json"  # so that reusing needs no request for this one either
            if reuse and name in optional and read_json(absence) == {"identity": address.identity}:
                continue
            if reuse and download.held:
                reused.append(download.held["checked"])
            else:
                try:
                    download.run()
                except _NotFound:
                    if name not in optional:
                        raise
                    write_json(absence, {"identity": address.identity})
                    continue
                absence.unlink(missing_ok=True)
            paths.append(download.path)
    if reused:
        print(
            f"Reusing {counted(len(reused), 'file')} downloaded {_age(time.time() - min(reused))}."
            " Name the source again to ask the server for newer ones."
        )
    return paths


def _age(seconds: float) -> str:
    for unit, length in [("day", 86400), ("hour", 3600), ("minute", 60)]:
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"


def _note_of(path: Path) -> Path:
    """Where a file's origin and version are kept."""
    return path.with_name(f".{path.name}.json")


def _state(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns]


class _Download:
    def __init__(self, session: requests.Session, address: Address, path: Path) -> None:
        self.session, self.address, self.path = session, address, path
        self.part = path.with_name(f"{path.name}.part")
        note = self._note(path)
        self.held = note if note and note["state"] == _state(path) else {}

    def _note(self, path: Path) -> dict[str, Any]:
        note = read_json(_note_of(path)) if path.exists() else None
        return note if note and note["identity"] == self.address.identity else {}

    def _resumable(self) -> int:
        """The bytes already here, if the server can tell whether they are of its present file."""
        return self.part.stat().st_size if self._note(self.part).get("validator") else 0

    def _failure(self, reason: object) -> AssayError:
        return AssayError(f"{self.path.name} could not be downloaded from {self.address.shown}: {reason}.")

    def run(self) -> None:
        pauses, furthest = list(PAUSES), self._resumable()
        while True:
            try:
                return self._attempt()
            except _Setback as setback:
                if self._resumable() > furthest:  # a poor line that still advances is worth staying on
                    pauses, furthest = list(PAUSES), self._resumable()
                if not pauses:
                    raise self._failure(f"{setback}, after {len(PAUSES) + 1} tries") from None
                print(f"{self.path.name}: {setback}. Trying again in {pauses[0]} s.", file=sys.stderr)
                time.sleep(pauses.pop(0))

    def _attempt(self) -> None:
        offset, address = self._resumable(), self.address
        # The libraries' own messages quote the URL with its query, so none is passed on.
        try:
            with self.session.get(
                address.shown,
                params=address.query,
                auth=address.auth,
                headers=self._headers(offset),
                stream=True,
                timeout=TIMEOUT,
            ) as response:
                self._answer(response, offset)
        except requests.exceptions.SSLError:
            raise self._failure(
                "no secure connection could be made; check the server's certificate"
            ) from None
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise _Setback("the server did not answer in time") from None
        except requests.ConnectionError:
            raise _Setback("the server could not be reached") from None
        except urllib3.exceptions.HTTPError:
            raise _Setback("the connection dropped") from None
        except OSError as error:  # a full disk, or the rest of requests' errors
            raise self._failure(error.strerror or type(error).__name__) from None

    def _headers(self, offset: int) -> dict[str, str]:
        headers = {"Accept-Encoding": "identity"}  # ranges count the bytes as they are sent
        if offset:
            return {**headers, "Range": f"bytes={offset}-", "If-Range": self._note(self.part)["validator"]}
        conditions = {"If-Modified-Since": self.held.get("modified"), "If-None-Match": self.held.get("etag")}
        return headers | {name: value for name, value in conditions.items() if value}

    def _answer(self, response: requests.Response, offset: int) -> None:
        status = response.status_code
        if status == 304 and self.held:
            write_json(_note_of(self.path), {**self.held, "checked": time.time()})
            print(f"{self.path.name} is unchanged on the server.")
        elif status == 200 or (status == 206 and offset and self._continues(response, offset)):
            self._receive(response, offset if status == 206 else 0)
            self._finish()
        elif offset and status in (206, 416):
            self._discard_part()
            self._attempt()
        else:
            reason = f"the server answered {status} {response.reason}".strip()
            if status == 404:
                raise _NotFound(str(self._failure(reason)))
            raise _Setback(reason) if status in _PASSING else self._failure(reason)

    def _continues(self, response: requests.Response, offset: int) -> bool:
        """Some servers honour Range but not If-Range, and would splice two versions together."""
        is_same_file = _validator(response) in (None, self._note(self.part)["validator"])
        return is_same_file and response.headers.get("Content-Range", "").startswith(f"bytes {offset}-")

    def _receive(self, response: requests.Response, offset: int) -> None:
        headers = response.headers
        # Some servers call a .gz file "gzip-encoded"; any other file is wanted decoded.
        is_encoded = headers.get("Content-Encoding", "identity") != "identity"
        decode = is_encoded and archives.compression(self.path.name) != ".gz"
        if not offset:
            self._discard_part()
            note = {
                "identity": self.address.identity,
                "modified": headers.get("Last-Modified"),
                "etag": headers.get("ETag"),
                "validator": None if decode else _validator(response),
            }
            write_json(_note_of(self.part), note)
        length = None if decode else response.raw.length_remaining
        total = offset + length if length else None
        with (
            self.part.open("ab") as file,
            tqdm(
                desc=self.path.name, total=total, initial=offset, unit="B", unit_scale=True, mininterval=1
            ) as bar,
        ):
            for chunk in response.raw.stream(1 << 16, decode_content=decode):
                bar.update(file.write(chunk))
            file.flush()
            os.fsync(file.fileno())

    def _finish(self) -> None:
        note = self._note(self.part)
        try:
            if not self.part.stat().st_size:
                raise AssayError("The server sent an empty file.")
            archives.verify(self.part, self.path.name)
        except AssayError as error:
            self._discard_part()
            raise self._failure(str(error).rstrip(".")) from None
        with suppress(ValueError):  # without a date from the server, the file is dated today
            modified = parsedate_to_datetime(note["modified"] or "").timestamp()
            os.utime(self.part, (modified, modified))
        self.part.replace(self.path)
        write_json(_note_of(self.path), {**note, "state": _state(self.path), "checked": time.time()})
        self._discard_part()

    def _discard_part(self) -> None:
        self.part.unlink(missing_ok=True)
        _note_of(self.part).unlink(missing_ok=True)


def _validator(response: requests.Response) -> str | None:
    """What If-Range accepts: a strong ETag, or else the date."""
    etag = response.headers.get("ETag")
    return etag if etag and not etag.startswith("W/") else response.headers.get("Last-Modified")
