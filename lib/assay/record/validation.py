"""Checking stored JSON against its type, so that damage is named where it is read."""

from pathlib import Path
from typing import TypeVar

import msgspec

from assay.core.errors import AssayError
from assay.core.files import read_json

T = TypeVar("T")


def validated(kind: type[T], value: object, file: object) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise AssayError(f"{file} is damaged: {error}. Move it away, and run again.") from None


def misfit_in(kind: type, value: object) -> str | None:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        return str(error)
    return None


def read_as(kind: type[T], file: Path) -> T | None:
    """None if there is no file."""
    return None if (stored := read_json(file)) is None else validated(kind, stored, file)
