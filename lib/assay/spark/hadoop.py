"""Paths on one of Hadoop's file systems, such as hdfs:// or s3a://, reached through Spark's JVM."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from assay.core.errors import AssayError
from assay.spark.session import Session, reason


class HadoopEntry(NamedTuple):
    name: str
    is_folder: bool
    size: int
    modified_ms: int


@dataclass(frozen=True)
class HadoopPath:
    """It has the few methods of `pathlib.Path` that a run needs. Hadoop's URLs have no percent-encoding."""

    url: str
    spark: Session = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "HadoopPath":
        return replace(self, url=f"{self.url.removesuffix('/')}/{name}")

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def with_name(self, name: str) -> "HadoopPath":
        return replace(self, url=f"{self.url.rpartition('/')[0]}/{name}")

    @property
    def _java(self) -> Any:
        return self.spark._jvm.org.apache.hadoop.fs.Path(self.url)

    @property
    def _settings(self) -> Any:
        return self.spark._jsc.hadoopConfiguration()

    @contextmanager
    def _system(self) -> Iterator[Any]:
        from py4j.protocol import Py4JJavaError

        try:
            yield self._java.getFileSystem(self._settings)
        except Py4JJavaError as error:
            cause = reason(error)
            if re.search("ClassNotFound|UnsupportedFileSystem", str(error)):
                cause += ". Spark needs that file system's connector, such as hadoop-aws for s3a://"
            raise AssayError(f"{self.url} cannot be reached: {cause}") from None

    def _require(self, is_done: bool, action: str) -> None:
        """Hadoop reports some failures only by returning false."""
        if not is_done:
            raise AssayError(f"{self.url} could not be {action}.")

    def exists(self) -> bool:
        with self._system() as system:
            return system.exists(self._java)

    def is_dir(self) -> bool:
        with self._system() as system:
            return system.isDirectory(self._java)

    def entries(self) -> list[HadoopEntry]:
        """Of a folder, what it holds; of a file, itself; of neither, nothing."""
        with self._system() as system:
            found = system.listStatus(self._java) if system.exists(self._java) else []
            return sorted(
                HadoopEntry(
                    each.getPath().getName(), each.isDirectory(), each.getLen(), each.getModificationTime()
                )
                for each in found
            )

    def files(self) -> list[HadoopEntry]:
        """All that a folder holds at any depth, each named by its path inside."""
        found = []
        for entry in self.entries():
            if entry.is_folder:
                inner = (self / entry.name).files()
                found += [file._replace(name=f"{entry.name}/{file.name}") for file in inner]
            else:
                found.append(entry)
        return found

    def mkdir(self) -> None:
        with self._system() as system:
            self._require(system.mkdirs(self._java), "made")

    def rename(self, target: "HadoopPath") -> None:
        """On an object store it copies file by file, and can stop halfway."""
        with self._system() as system:
            self._require(system.rename(self._java, target._java), "moved")

    def remove(self) -> None:
        with self._system() as system:
            self._require(system.delete(self._java, True) or not system.exists(self._java), "removed")

    def read_bytes(self, start: int = 0, most: int = 2**31 - 9) -> bytes:
        with self._system() as system, closing(system.open(self._java)) as stream:
            stream.seek(start)
            return bytes(stream.readNBytes(most))

    def write_bytes(self, content: bytes) -> None:
        with self._system() as system, closing(system.create(self._java, True)) as stream:
            stream.write(content)

    def copy_to(self, target: "Location") -> None:
        with self._system() as system:
            other = target if isinstance(target, HadoopPath) else HadoopPath(url_of(target), self.spark)
            places = system, self._java, other._java.getFileSystem(self._settings), other._java
            utility = self.spark._jvm.org.apache.hadoop.fs.FileUtil
            self._require(utility.copy(*places, False, self._settings), "copied")

    def upload(self, file: Path) -> None:
        """Not through Hadoop's own local paths, which take no colon in a name."""
        with (
            self._system() as system,
            closing(system.create(self._java, True)) as stream,
            closing(self.spark._jvm.java.io.FileInputStream(str(file))) as source,
        ):
            source.transferTo(stream)


Location = Path | HadoopPath


def url_of(location: Location) -> str:
    return f"file:{location}" if isinstance(location, Path) else location.url


def path_of(location: Location) -> str:
    """Without the scheme and the host."""
    return str(location) if isinstance(location, Path) else location._java.toUri().getPath()


def pattern(location: Location) -> str:
    """To Spark's readers, a path is a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", url_of(location))
