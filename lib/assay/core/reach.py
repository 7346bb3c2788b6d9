"""Walking a graph that may have cycles."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def reach(start: Iterable[T], following: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Each of `start` and all that follows from them, once."""
    waiting = list(dict.fromkeys(start))
    seen = set(waiting)
    while waiting:
        yield (item := waiting.pop())
        for new in following(item):
            if new not in seen:
                seen.add(new)
                waiting.append(new)
