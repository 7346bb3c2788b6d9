"""A CSV that its server hands out some rows at a time, joined into one file."""

import csv
import os
from dataclasses import dataclass, replace

import requests
from tqdm import tqdm

from assay.core.urls import Address
from assay.sources.downloads import requesting
from assay.sources.downloads.downloaded_file import DownloadedFile, DownloadNote
from assay.sources.downloads.requesting import RequestFailure, Setback
from assay.sources.files.limits import LONGEST_ROW

SILENCE = 300  # seconds; the server may have to count off millions of rows before it sends the first


@dataclass(frozen=True)
class Page:
    header: bytes
    rows: bytes
    count: int

    @classmethod
    def parse(cls, body: bytes) -> "Page":
        lines = body.splitlines(keepends=True)
        csv.field_size_limit(max(LONGEST_ROW, csv.field_size_limit()))
        # Latin-1 takes any bytes, and only quotes and line ends matter here.
        reader = csv.reader(line.decode("latin-1") for line in lines)
        try:
            ends = [reader.line_num for fields in reader if fields]
        except csv.Error as error:
            raise RequestFailure(f"a page is not CSV ({error})") from None
        if not ends:
            raise Setback("the server sent a page without a header")
        last = b"".join(lines[[0, *ends][-2] : ends[-1]])
        is_quote_open = last.count(b'"') % 2
        if len(ends) > 2 and (is_quote_open or not last.endswith(b"\n")):
            ends.pop()  # it may be cut, so the next page starts with it
        elif is_quote_open:
            raise Setback("a page is cut short")
        header, rows = b"".join(lines[: ends[0]]), b"".join(lines[ends[0] : ends[-1]])
        return cls(_with_line_end(header), rows and _with_line_end(rows), len(ends) - 1)


def _with_line_end(text: bytes) -> bytes:
    return text if text.endswith(b"\n") else text + b"\n"


def receive_pages(
    session: requests.Session, address: Address, part: DownloadedFile, held: DownloadNote | None
) -> bool:
    """Add pages to `part` until one has no rows. False if the file that is `held` is still current.

    A short page is not the end, since a server may send fewer rows than it is asked for.
    """
    note, previous = part.note, None
    if note and note.length and note.length <= part.size:
        os.truncate(part.path, note.length)  # a page that was not written to its end
    else:
        note = None
    with tqdm(desc=part.path.stem, initial=note.rows if note else 0, unit=" rows", mininterval=1) as bar:
        while True:
            headers = {"Accept-Encoding": "gzip"}
            if not note and held and held.modified:  # an ETag would speak for the first page alone
                headers["If-Modified-Since"] = held.modified
            with requesting.get(
                session, address.page(note.rows if note else 0), headers, SILENCE
            ) as response:
                if response.status_code == 304 and "If-Modified-Since" in headers:
                    return False
                if response.status_code != 200:
                    raise requesting.refusal(response)
                page = Page.parse(b"".join(requesting.body(response, decode=requesting.is_encoded(response))))
                modified = response.headers.get("Last-Modified")
                if not note:
                    part.discard()
                    part.append([page.header])
                    note = DownloadNote(address.identity, modified, validator=modified)
                elif modified != note.modified or not _starts_with(part, page.header):
                    part.discard()
                    raise Setback("the data changed between two pages")
                if page == previous:
                    part.discard()
                    raise RequestFailure(
                        "the server sent the same page for two offsets, so it does not page that way"
                    )
                part.append([page.rows])
                part.describe(note := replace(note, length=part.size, rows=note.rows + page.count))
            if not page.count:
                return True
            bar.update(page.count)
            previous = page


def _starts_with(part: DownloadedFile, header: bytes) -> bool:
    with part.path.open("rb") as file:
        return file.readline().rstrip() == header.splitlines()[0].rstrip()
