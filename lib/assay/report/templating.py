"""The report's Jinja, which escapes every value."""

from pathlib import Path

import jinja2

FOLDER = Path(__file__).parent / "templates"
_JINJA = jinja2.Environment(
    loader=jinja2.FileSystemLoader(FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
template = _JINJA.get_template
