"""What is shown for a table or column that is named by a private value."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from assay.privacy.values import MASKED, is_telling
from assay.record import LAYERS

ALIAS = re.compile(r"\[private \d+]")
_HOME = "|".join(rf"(?<=\b{home}\.)" for home in (*LAYERS, "temp", "memory", "previous"))


@dataclass(frozen=True)
class Aliases:
    """Names are in lower case, and those of `tables` have no layer."""

    by_name: dict[str, str] = field(default_factory=dict)
    tables: list[str] = field(default_factory=list)

    def adding(self, tables: list[str], columns: list[str]) -> "Aliases":
        """The earlier names keep their numbers."""
        names = dict.fromkeys([*self.by_name, *columns, *tables])
        by_name = {name: f"[private {number}]" for number, name in enumerate(names, 1)}
        return Aliases(by_name, [*dict.fromkeys([*self.tables, *tables])])

    def name(self, name: str) -> str:
        """As it may be shown."""
        return self.by_name.get(name.lower()) or self.in_code(name)

    def in_code(self, text: str) -> str:
        """For SQL, and other text that speaks of tables and columns."""
        return self._replacing(text, self._alias)

    def in_prose(self, text: str) -> str:
        """For any other text. Its sense could tell which value has which alias."""
        return self._replacing(text, lambda _: MASKED)

    def of_tables(self, value: Any) -> Any:
        """A JSON value with an alias for each table's whole name, in its texts and keys."""
        if not self.tables:
            return value
        if isinstance(value, dict):
            return type(value)((self.of_tables(key), self.of_tables(item)) for key, item in value.items())
        if isinstance(value, list | tuple):
            return type(value)(map(self.of_tables, value))
        return self._after_layer.sub(self._alias, value) if isinstance(value, str) else value

    def _replacing(self, text: str, shown: Callable[[re.Match[str]], str]) -> str:
        text = self._after_layer.sub(shown, text) if self.tables else text
        return self._anywhere.sub(shown, text) if self.by_name else text

    def _alias(self, found: re.Match[str]) -> str:
        return self._spellings.get(found[0].lower(), MASKED)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """The longest first, each with its alias."""
        spelt = {
            spelling: alias
            for name, alias in self.by_name.items()
            for spelling in (name, html.escape(name), name.replace('"', '""'), name.replace("'", "''"))
        }
        return {spelling: spelt[spelling] for spelling in sorted(spelt, key=len, reverse=True)}

    @cached_property
    def _after_layer(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{_HOME})(?:{'|'.join(map(re.escape, self._spellings))})(?!\w)", re.IGNORECASE)

    @cached_property
    def _anywhere(self) -> re.Pattern[str]:
        """Whole, and not as a function. One that would be met by chance counts only in double quotes."""
        patterns = (
            rf"(?<!\w){re.escape(name)}(?![\w(])" if is_telling(name) else rf'(?<="){re.escape(name)}(?=")'
            for name in self._spellings
        )
        return re.compile("|".join(patterns), re.IGNORECASE)
