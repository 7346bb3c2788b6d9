"""The options of `assay new` that say how to read all files, or with `FILES=VALUE` some."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from assay.core.errors import AssayError
from assay.scaffold.choices import Choices
from assay.sources.csv import tidy
from assay.sources.csv.header import SEARCHED_LINES
from assay.sources.csv.layout import Layout
from assay.sources.files import listing
from assay.sources.files.archives import WrongEncoding

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_QUOTES = {"none": "", "double": '"', "single": "'"}


@dataclass(frozen=True)
class FileOptions:
    encoding: str = "utf-8"
    delimiter: str | None = None
    quote: str | None = None
    header_line: int | None = None
    columns: Sequence[str] = ()
    pads_short_rows: bool = False
    tables: str | None = None  # "one" or "several"

    @classmethod
    def of(cls, choices: Choices, file: str, sheet: str = "") -> "FileOptions":
        def chosen(given: list[str]) -> str | None:
            """One that is given for some files goes before one for all."""
            pairs = sorted(map(_split, given), key=lambda pair: not pair[0])
            return next((value for files, value in pairs if not files or is_named(files, file, sheet)), None)

        encoding, delimiter, quote, line, columns, short_rows, tables = map(chosen, choices.for_files)
        if line is not None and not (line.isdecimal() and 1 <= int(line) <= SEARCHED_LINES):
            raise AssayError(f"--header-line is a number from 1 to {SEARCHED_LINES}, not {line!r}.")
        names = [] if columns is None else [name.strip() for name in columns.split(",")]
        if "" in names or len({name.lower() for name in names}) < len(names):
            raise AssayError(f"--columns takes names that differ, with commas between them, not {columns!r}.")
        return cls(
            Layout(encoding=encoding or "utf-8").encoding,
            delimiter and _DELIMITERS.get(delimiter, delimiter),
            quote and _QUOTES.get(quote, quote),
            int(line) if line else None,
            names,
            _one_of("--short-rows", short_rows, "pad", "refuse") == "pad",
            _one_of("--tables", tables, "one", "several"),
        )


def _split(option: str) -> tuple[str, str]:
    """At the last `=`, since a folder may be called `year=2024`. A delimiter may be `=` or `==` too."""
    files, _, value = option.rstrip("=").rpartition("=")
    return (files, option[len(files) + 1 :]) if files and value else ("", option)


def _one_of(option: str, value: str | None, *allowed: str) -> str | None:
    if value is not None and value not in allowed:
        raise AssayError(f"{option} is {' or '.join(allowed)}, not {value!r}.")
    return value


def is_named(pattern: str, file: str, sheet: str = "") -> bool:
    """A sheet goes by its own name, or by `book.xlsx[March]`."""
    book, _, own = pattern.removesuffix("]").rpartition("[")
    if sheet and (
        listing.matches(sheet, [pattern]) or listing.matches(sheet, [own]) and is_named(book.strip(), file)
    ):
        return True
    return listing.is_ignored(file, [pattern])


def require_all_used(choices: Choices, read: Sequence[tuple[str, str]]) -> None:
    """`read` has each file with a sheet of it, or with none. A misspelt name must not pass unnoticed."""
    patterns = [_split(option)[0] for given in choices.for_files for option in given]
    for pattern in filter(None, [*patterns, *choices.sheets]):
        if not any(is_named(pattern, *names) for names in read):
            raise AssayError(
                f"An option is for {pattern!r}, but no file or sheet that is read has that name."
            )


@contextmanager
def naming_the_option() -> Iterator[None]:
    """A reader's refusal tells how to mend the notebook. Before there is one, it takes an option."""
    try:
        yield
    except WrongEncoding as error:
        raise AssayError(
            f"{error.cause} Name its encoding with --encoding, such as cp1252 (Windows, Latin-1)"
            " or utf-16. For some files alone: --encoding 'old*.csv=cp1252'."
        ) from None
    except tidy.StrayQuote as error:
        raise AssayError(
            f"{error}\nIf quotes are characters like any other in this file, say --quote none."
            " If they always enclose a field, say --quote double."
        ) from None
    except tidy.WrongWidth as error:
        short = "If rows leave out their last fields where those are empty, say --short-rows pad."
        long = "If the header lacks a name, give all of them with --columns, and its line with --header-line."
        raise AssayError(
            f"{error}\n{short if error.is_short else long} If the file is no table: --ignore."
        ) from None
