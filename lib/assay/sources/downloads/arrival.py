"""What a download's own bytes say: whether it is data and whole, and which kind of archive it is."""

import re
import zipfile
from pathlib import Path

from assay.core.errors import AssayError
from assay.sources.files import archives

_ZIPPED = (".zip", ".xlsx", ".xlsm", ".xlsb", ".ods")
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype\s+html|html)", re.IGNORECASE)


def require_sound(path: Path, name: str) -> None:
    """Before it takes the place of the last download."""
    with path.open("rb") as file:
        start = file.read(1024)
        file.seek(max(0, path.stat().st_size - 4))
        end = file.read()
    if _WEB_PAGE.match(start):
        raise AssayError("It is a web page, not data. It may ask for a login, or link to the file.")
    is_cut_zip = name.lower().endswith(_ZIPPED) and start.startswith(b"PK") and not zipfile.is_zipfile(path)
    if is_cut_zip or (name.lower().endswith(".parquet") and not end.startswith(b"PAR")):
        raise AssayError(f"{name} is cut short or damaged.")
    archives.verify(path, name)


def archive_suffix(path: Path) -> str:
    """For a file whose URL gives it none. Empty if it is no archive."""
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PK\x03\x04" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return ".xlsx" if "xl/workbook.xml" in archive.namelist() else ".zip"
    return ".gz" if start.startswith(b"\x1f\x8b") else ""
