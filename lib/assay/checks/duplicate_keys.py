"""Narrowing the search for repeated keys. Sorting their hashes takes a fifth of the time of grouping them.

Equal keys have equal hashes, so a key whose hash occurs once is unique. The others are left to SQL.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from assay.core import database
from assay.core.database import Connection

if TYPE_CHECKING:
    from numpy import uint64
    from numpy.typing import NDArray

WORTHWHILE = 200_000  # rows
MOST_SUSPECTS = 0.05  # of the rows; past that, grouping them all is no slower
MEMORY_SHARE = 0.1  # of DuckDB's limit, and on top of it


def shared_hashes(con: Connection, key: str, relation: str, rows: int) -> "NDArray[uint64] | None":
    """The values of `hash(key)` that several of the `rows` rows have; None if plain SQL is the better way."""
    if rows < WORTHWHILE:
        return None
    import numpy as np  # small tables, and the commands that check nothing, do without

    passes = int(rows * 8 / (MEMORY_SHARE * database.memory_limit(con))) + 1
    room, shared = np.empty(int(rows / passes * 1.1) + 1000, np.uint64), []
    for part in range(passes):
        con.execute(f"FROM (SELECT hash({key}) AS _hash FROM {relation}) WHERE _hash % {passes} = {part}")
        filled = 0
        while len(chunk := con.fetch_df_chunk(256)):
            if filled + len(chunk) > len(room):  # only one very common key makes a part so uneven
                return None
            room[filled : filled + len(chunk)] = chunk["_hash"]
            filled += len(chunk)
        hashes = room[:filled]
        _sort(hashes, database.one(con, "SELECT current_setting('threads')")[0])
        is_repeat = hashes[1:] == hashes[:-1]
        if is_repeat.sum() > MOST_SUSPECTS * rows / passes:
            return None
        shared.append(hashes[1:][is_repeat])
    return np.unique(np.concatenate(shared))


def _sort(hashes: "NDArray[uint64]", threads: int) -> None:
    """In place. NumPy alone would use one core."""
    if threads < 2 or len(hashes) < WORTHWHILE:
        return hashes.sort()
    hashes.partition(half := len(hashes) // 2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(_sort, (hashes[:half], hashes[half:]), [threads // 2] * 2))


@contextmanager
def suspects(con: Connection, key: str, view: str, rows: int) -> Iterator[str]:
    """For use after FROM: rows of `view`, among which are all those whose key is repeated."""
    shared = shared_hashes(con, key, view, rows)
    if shared is None:
        yield view
    elif not len(shared):
        yield f"{view} WHERE false"
    else:
        con.execute("SELECT 1").fetchall()  # `register` refuses while another result is half read
        con.register("_shared", {"_hash": shared})
        try:
            yield f"{view} WHERE hash({key}) IN (FROM _shared)"
        finally:
            con.unregister("_shared")
