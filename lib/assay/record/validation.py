"""Checking stored JSON against its type, so that damage is named where it is read."""

from functools import cache
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from assay.core.errors import AssayError

T = TypeVar("T")
adapter = cache(TypeAdapter)


def validated(kind: type[T], value: object, file: object) -> T:
    try:
        return adapter(kind).validate_python(value)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its content"
        raise AssayError(
            f"{file} is damaged, at {place}: {first['msg']}. Move it away, and run again."
        ) from None
