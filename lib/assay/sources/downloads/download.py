"""Downloads that resume, skip what is unchanged, and give a file its name only when it is whole."""

import re
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import requests
from filelock import FileLock
from tqdm import tqdm

from assay.core.errors import AssayError
from assay.core.files import read_json, write_json
from assay.core.formatting import counted
from assay.core.urls import Address
from assay.sources.downloads import arrival, paging, requesting
from assay.sources.downloads.downloaded_file import DownloadedFile, DownloadNote
from assay.sources.downloads.requesting import RequestFailure, Setback
from assay.sources.files import archives

_MISSING = (403, 404, 410)  # S3 answers 403 for a missing file to those who may not list its bucket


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
                reused.append(download.held.checked)
            elif download.run(is_optional=name in optional):
                absence.unlink(missing_ok=True)
            else:
                write_json(absence, {"identity": address.identity})
                continue
            paths.append(folder / name)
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


class _Download:
    def __init__(self, session: requests.Session, address: Address, path: Path) -> None:
        self.session, self.address, self.name = session, address, path.name
        self.file = DownloadedFile(path, address.identity)
        self.part = DownloadedFile(path.with_name(f"{path.name}.part"), address.identity)
        note = self.file.note
        self.held = note if note and note.state == self.file.state else None

    def run(self, *, is_optional: bool) -> bool:
        """False if the file is optional and the server does not have it."""
        if not self._resumable():
            self.part.discard()
        left = self.part.size
        try:
            requesting.keep_trying(self.name, self._attempt, self._progress)
        except RequestFailure as failure:
            # A file that began to arrive is not missing.
            if is_optional and failure.status in _MISSING and self.part.size == left:
                print(f"{self.name} counts as missing: {failure}.", file=sys.stderr)
                return False
            raise AssayError(
                f"{self.name} could not be downloaded from {self.address.shown}: {failure}."
            ) from None
        return True

    def _resumable(self) -> DownloadNote | None:
        """The note of the bytes already here, if the server can tell whether they are of its present file."""
        note = self.part.note
        return note if note and note.validator and self.part.size else None

    def _progress(self) -> int:
        return self.part.size if self._resumable() or self.address.paging else 0

    def _attempt(self) -> None:
        if not self.address.paging:
            while not self._request():
                pass
        elif paging.receive_pages(self.session, self.address, self.part, self.held):
            self._finish()
        else:
            self._confirm()

    def _request(self) -> bool:
        """Ask for what is lacking. False if it takes another request."""
        begun = self._resumable()
        with requesting.get(self.session, self.address, self._headers(begun)) as response:
            status, (span, length) = response.status_code, _content_range(response)
            if status == 200 and span and span != range(length or 0):  # some servers send a part as a 200
                status = 206
            if status == 304 and self.held or status == 200 and self._is_held(response):
                self._confirm()
                return True
            if begun and self._is_all_here(response, begun):
                try:
                    self._finish()
                except RequestFailure:  # it was damaged on disk, and has been discarded
                    return False
                return True
            if status == 200:
                self._start(response)
            elif begun and status == 206 and self._continues(response, begun):
                if not self._resume(response, begun):
                    return False
            elif begun and status in (206, 416):
                self.part.discard()
                return False
            else:
                raise requesting.refusal(response)
            self._finish()
            return True

    def _headers(self, begun: DownloadNote | None) -> dict[str, str]:
        headers: dict[str, str | None] = {"Accept-Encoding": "identity"}  # ranges count the bytes as sent
        if begun:
            headers |= {"Range": f"bytes={self.part.size}-", "If-Range": begun.validator}
        elif self.held and self.held.is_surely_whole:
            headers |= {"If-None-Match": self.held.etag}
        return {name: value for name, value in headers.items() if value}

    def _is_held(self, response: requests.Response) -> bool:
        """By its date and length. If-Modified-Since would also pass an older file in its place."""
        held, said = self.held, response.headers
        if not (held and held.modified and held.is_surely_whole):
            return False
        is_as_long = not self._needs_decoding(response) and response.raw.length_remaining == self.file.size
        return bool(held.etag or is_as_long) and (said.get("Last-Modified"), said.get("ETag")) == (
            held.modified,
            held.etag,
        )

    def _is_all_here(self, response: requests.Response, begun: DownloadNote) -> bool:
        """Whether the part is the whole file, as when a run was stopped while it verified an archive."""
        if response.status_code == 200:  # from a server that knows no ranges
            return (_validator(response), response.raw.length_remaining) == (begun.validator, self.part.size)
        _, length = _content_range(response)
        return (
            response.status_code == 416
            and _validator(response) in (None, begun.validator)
            and (length or begun.length) == self.part.size
        )

    def _continues(self, response: requests.Response, begun: DownloadNote) -> bool:
        """Some servers honour Range but not If-Range, and would splice two versions together."""
        span, length = _content_range(response)
        return (
            _validator(response) in (None, begun.validator)
            and len({length, begun.length} - {None}) <= 1
            and span is not None
            and span.start == self.part.size
            and not self._needs_decoding(response)
        )

    def _needs_decoding(self, response: requests.Response) -> bool:
        """Some servers call a .gz file "gzip-encoded"; any other file is wanted decoded."""
        return requesting.is_encoded(response) and archives.compression(self.name) != ".gz"

    def _start(self, response: requests.Response) -> None:
        decode = self._needs_decoding(response)
        note = DownloadNote(
            self.address.identity, response.headers.get("Last-Modified"), response.headers.get("ETag")
        )
        if not decode:
            length = response.raw.length_remaining
            has_an_end = length is not None or response.raw.chunked or archives.compression(self.name)
            note = replace(
                note, validator=_validator(response), length=length, is_surely_whole=bool(has_an_end)
            )
        self.part.discard()
        self.part.describe(note)
        self.part.append(self._shown(requesting.body(response, decode=decode), note.length))

    def _resume(self, response: requests.Response, begun: DownloadNote) -> bool:
        """Whether the file is now whole. A server may send less than the rest."""
        span, stated = _content_range(response)
        before, length = self.part.size, stated or begun.length
        self.part.append(self._shown(requesting.body(response, decode=False), length))
        if span and self.part.size > min(span.stop, length or span.stop):
            self.part.discard()
            raise Setback("the server sent more bytes than it announced")
        if self.part.size == before:
            raise Setback("the server sent none of the rest")
        return self.part.size == length

    def _shown(self, chunks: Iterator[bytes], length: int | None) -> Iterator[bytes]:
        with tqdm(
            desc=self.name, total=length, initial=self.part.size, unit="B", unit_scale=True, mininterval=1
        ) as bar:
            for chunk in chunks:
                yield chunk
                bar.update(len(chunk))

    def _confirm(self) -> None:
        assert self.held
        self.file.describe(replace(self.held, checked=time.time()))
        print(f"{self.name} is unchanged on the server.")

    def _finish(self) -> None:
        note = self.part.note
        try:
            if not note or not self.part.size:
                raise AssayError("The server sent an empty file.")
            arrival.require_sound(self.part.path, self.name)
        except AssayError as error:
            self.part.discard()
            raise RequestFailure(str(error).rstrip(".")) from None
        self.file.take(self.part, requesting.seconds_of(note.modified))
        self.file.describe(replace(note, state=self.file.state, checked=time.time()))
        self.part.discard()


def _content_range(response: requests.Response) -> tuple[range | None, int | None]:
    """The bytes that an answer holds, and the length of the whole file, as far as it says."""
    found = re.fullmatch(r"bytes (?:(\d+)-(\d+)|\*)/(?:(\d+)|\*)", response.headers.get("Content-Range", ""))
    first, last, length = found.groups() if found else (None, None, None)
    return range(int(first), int(last) + 1) if first and last else None, int(length) if length else None


def _validator(response: requests.Response) -> str | None:
    """What If-Range accepts: a strong ETag, or else the date."""
    etag = response.headers.get("ETag")
    return etag if etag and not etag.startswith("W/") else response.headers.get("Last-Modified")
