"""The parameters that notebooks declare, and what a command line asks for over the last settings."""

import ast
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from assay.core import secrets, urls
from assay.core.cells import code_cells
from assay.core.errors import AssayError, nearest
from assay.core.workbook import Workbook
from assay.sources.settings import SAMPLE, Settings

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def declared(notebook: Path) -> dict[str, Any]:
    """The names that a notebook's `parameters` cell sets, with their defaults; None if not a literal."""
    source = next((cell.source for cell in code_cells(notebook) if "parameters" in cell.tags), "")
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise AssayError(
            f"The parameters cell of {notebook.name} is not plain Python: {error.msg}."
        ) from None
    defaults: dict[str, Any] = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                try:
                    defaults[name] = ast.literal_eval(value)
                except ValueError:
                    defaults[name] = None
    return defaults


def resolve(workbook: Workbook, out: Path, source: str | None, pairs: Sequence[Sequence[str]]) -> Settings:
    defaults = {name: value for path in workbook.all_notebooks for name, value in declared(path).items()}
    known = {name: value for name, value in defaults.items() if name not in ("out", "source")}
    asked = {}
    for name, text in pairs:
        if name in ("out", "source"):
            raise AssayError(f"Give {name} as --{name}, not with -p.")
        if name not in known:
            raise AssayError(
                f"The {workbook.name} workbook has no parameter {name!r}. {nearest(name, known)}"
            )
        asked[name] = _typed(name, text, known[name])
    secrets.known.update(secrets.in_parameters(known), secrets.in_parameters(asked))
    last = Settings.of(out) or Settings(workbook.source or SAMPLE)
    chosen = Settings(last.source if source is None else _located(source))
    kept = last.parameters if chosen.location == last.location else {}
    secrets.known.update(secrets.in_parameters(kept))  # an earlier Assay remembered them
    return Settings(chosen.source, {name: value for name, value in (kept | asked).items() if name in known})


def require_secrets(notebooks: Sequence[Path], settings: Settings) -> None:
    """Refuse to run these notebooks without a secret that the last run was given."""
    for name in (name for name, value in settings.parameters.items() if secrets.HIDDEN in str(value)):
        for path in (path for path in notebooks if name in declared(path)):
            raise AssayError(
                f"{path.name} needs {name}, which is a secret, and a folder does not remember secrets."
                f" Give it again: -p {name} VALUE. Or read it from the environment in the notebook:"
                f' assay.secret("{name.upper()}").'
            )


def _located(source: str) -> str:
    """The kernel starts in another folder, so a path is made absolute here."""
    source = urls.as_path(source)
    if source in (SAMPLE, "download") or "://" in source:
        return source
    path = Path(source).expanduser()
    if not source or not path.exists():
        raise AssayError(
            f"The source {source!r} is no folder or file. Give sample, download, a folder or a URL."
        )
    return str(path.resolve())


def _typed(name: str, text: str, default: Any) -> Any:
    """A value of the default's type, so that `-p tag 007` stays text and `-p objects false` is false."""
    try:
        match default:
            case str():
                return text
            case bool():
                return _TRUTH[text.lower()]
            case int():
                return int(text)
            case float():
                number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
                if not math.isfinite(number):
                    raise ValueError(text)
                return number
    except (KeyError, ValueError):
        kind = {bool: "true or false", int: "a whole number", float: "a number"}[type(default)]
        raise AssayError(f"The parameter {name} takes {kind}, not {text!r}.") from None
    value = _literal(text)
    if isinstance(default, list | tuple | set) and value is not None:
        item = next(iter(default), "")
        has_bare_text = bool(default) and isinstance(item, str) and not {*text} & {*"'\""}  # 1.10 is not 1.1
        if has_bare_text or not isinstance(value, list):
            parts = filter(None, (part.strip(" '\"") for part in _unbracketed(text.strip(), item).split(",")))
            return [_typed(name, part, item) for part in parts]
    if isinstance(default, dict) and not isinstance(value, dict | None):
        raise AssayError(f"The parameter {name} takes a dict, such as {{'north': 1}}, not {text!r}.")
    if json.loads(json.dumps(value)) != value:  # papermill would pass them as text
        raise AssayError(f"In the parameter {name}, the keys of a dict must be text: put them in quotes.")
    return value


def _unbracketed(text: str, item: Any) -> str:
    """Brackets may belong to the items, as in `(none)` or `(none),(not set)`."""
    opening, inner, closing = text[:1], text[1:-1], text[-1:]
    is_one_pair = opening + closing in ("[]", "()", "{}") and closing not in inner.partition(opening)[0]
    is_one_item = isinstance(item, str) and opening == "(" and inner and not {*inner} & {*",'\""}
    return inner if is_one_pair and not is_one_item else text


def _literal(text: str) -> Any:
    """As Python or JSON writes a value, with lists for tuples and sets. Any other text is itself."""
    if text.lower() in ("true", "false"):
        return _TRUTH[text.lower()]
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            value = read(text)
            if not isinstance(value, tuple) or text.lstrip().startswith("("):  # 1,000 is no pair
                json.dumps(value := _with_lists(value), allow_nan=False)
                return value
    return text


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    items = sorted(value, key=repr) if isinstance(value, set) else value
    return [*map(_with_lists, items)] if isinstance(items, list | tuple) else value
