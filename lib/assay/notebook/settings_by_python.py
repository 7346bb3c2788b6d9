"""What a cell's Python sets outside its variables: functions for SQL to call, and the environment."""

import ast
import os
import re
from collections.abc import Collection, Iterator

from assay.core.files import digest
from assay.notebook.cell_code import calls
from assay.notebook.variables import PREFIX
from assay.record.entries import Fingerprints


class SettingsByPython:
    """Each has a key like a variable's, so that what used it is outdated when its cell is edited."""

    def __init__(self) -> None:
        self._functions: dict[str, tuple[str, set[str]]] = {}  # each one's fingerprint, and the names in it
        self._environment: set[str] = set()

    def written(self, source: str, assigned: Collection[str]) -> Fingerprints:
        """By a cell that has just ended, and has `assigned` these variables of the environment."""
        made = dict(_functions_in(source))
        self._functions |= made
        self._environment.update(assigned)
        return self.of_functions(made) | _of_environment(assigned)

    def named_in(self, source: str, assigned: Collection[str]) -> Fingerprints:
        """The variables of the environment that other cells have set, and this one may have read."""
        return _of_environment(self._environment.intersection(re.findall(r"\w+", source)) - {*assigned})

    def of_functions(self, names: Collection[str]) -> Fingerprints:
        return {f"{PREFIX}{name}()": self._functions[name][0] for name in names if name in self._functions}

    def behind(self, names: Collection[str]) -> set[str]:
        """The notebook's variables that these functions were made of."""
        return {each for name in names if name in self._functions for each in self._functions[name][1]}


def _of_environment(names: Collection[str]) -> Fingerprints:
    return {f"{PREFIX}os.environ[{name!r}]": digest(os.environ.get(name)) for name in names}


def _functions_in(source: str) -> Iterator[tuple[str, tuple[str, set[str]]]]:
    for call in calls(source, "create_function"):
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        names = {node.id for part in given for node in ast.walk(part) if isinstance(node, ast.Name)}
        if given and isinstance(given[0], ast.Constant):
            yield str(given[0].value).lower(), (digest(source), names)
