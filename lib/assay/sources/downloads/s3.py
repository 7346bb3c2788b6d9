"""An object on S3, or those under a prefix, mirrored in a folder through fsspec."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from assay.core.errors import AssayError
from assay.core.urls import short_id
from assay.sources.downloads import arrival
from assay.sources.downloads.downloaded_file import DownloadedFile, DownloadNote

CHUNK = 1 << 23
_MIRRORED = ".mirrored"


def mirror(url: str, folder: Path, is_wanted: Callable[[Path], bool]) -> Path:
    """The copy of the object, or `folder` with the wanted objects under the prefix and no others."""
    try:
        import s3fs
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise AssayError("S3 needs the extra s3: pip install s3fs") from None
    try:
        store = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
        root = url.removeprefix("s3://").rstrip("/")
        # A prefix is gone with its last object, as an inbox is when it has been emptied.
        is_emptied = (folder / _MIRRORED).exists() and not store.exists(root)
        about = store.info(root.partition("/")[0] if is_emptied else root)
        # Some tools make an empty object stand for a folder.
        if about["type"] == "file" and (about["size"] or not _is_prefix(store, root, folder)):
            return _copy(store, about, folder / PurePosixPath(root).name)
        (folder / _MIRRORED).touch()
        kept = set()
        for key, about in store.find(root, detail=True).items():
            parts = PurePosixPath(key.removeprefix(root).lstrip("/")).parts
            # Hidden files are no data, and a key with `..` must not lead out of the folder.
            is_visible = not key.endswith("/") and not any(part.startswith(".") for part in parts)
            if parts and is_visible and is_wanted(Path(*parts)):
                kept.add(_copy(store, about, folder.joinpath(*parts)))
    except FileNotFoundError:
        raise AssayError(f"There is no object or prefix {url}.") from None
    except (PermissionError, BotoCoreError, ClientError) as error:
        raise AssayError(
            f"{url} cannot be read: {error}\nCredentials come from AWS_ACCESS_KEY_ID and"
            " AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. For a public bucket, set FSSPEC_S3_ANON=true."
        ) from None
    except OSError as error:
        raise AssayError(f"{url} cannot be read: {error.strerror or error}") from None
    for path in set(folder.rglob("[!.]*")) - kept:
        if path.is_file():
            DownloadedFile(path, "").discard()
    return folder


def _is_prefix(store: Any, root: str, folder: Path) -> bool:
    return (folder / _MIRRORED).exists() or any(key != root for key in store.find(root))


def _copy(store: Any, about: dict[str, Any], path: Path) -> Path:
    """Unless it is here already. The ETag is asked for with each read, so two versions are never spliced."""
    file = DownloadedFile(path, short_id(about["name"]))
    if (note := file.note) and (note.etag, note.state) == (about["ETag"], file.state):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    part = DownloadedFile(path.with_name(f".{path.name}.part"), file.identity)
    part.discard()
    with store.open(about["name"], cache_type="none") as remote:
        part.append(iter(lambda: remote.read(CHUNK), b""))
        etag, modified = remote.details["ETag"], remote.details["LastModified"].timestamp()
    arrival.require_sound(part.path, path.name)
    file.take(part, modified)
    file.describe(DownloadNote(file.identity, etag=etag, state=file.state))
    return path
