"""Checking stored JSON against its type, so that damage is named where it is read."""

from typing import TypeVar

import msgspec

from assay.core.errors import AssayError

T = TypeVar("T")


def validated(kind: type[T], value: object, file: object) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise AssayError(f"{file} is damaged: {error}. Move it away, and run again.") from None
