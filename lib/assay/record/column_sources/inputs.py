"""What a column can be made of."""

from dataclasses import dataclass

Path = tuple[str, ...]  # a field of a struct, and a field of that. A list is traced as its elements are.


@dataclass(frozen=True)
class Read:
    table: str
    column: str
    path: Path = ()


@dataclass(frozen=True)
class Note:
    """What a value is made of besides columns, such as "a constant"."""

    text: str


@dataclass(frozen=True)
class Gap:
    """Why a part of a value is not traced."""

    text: str


@dataclass(frozen=True)
class Description:
    """The comment beside a column."""

    text: str


class Untraceable(Exception):
    """SQL that cannot be followed. The message is the reason that a reader is given."""


CONSTANT = Note("a constant")
Remark = Note | Gap | Description
Input = Read | Remark
