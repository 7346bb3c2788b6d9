"""A cell's prose, code and HTML as markup that runs nothing and fetches nothing."""

import mistune
import nh3
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_SHAPES = "svg g defs marker path rect circle ellipse line polyline polygon text tspan title"
_GEOMETRY = (
    "viewBox d x y dx dy x1 y1 x2 y2 cx cy r rx ry points transform fill stroke stroke-width opacity"
    " font-size font-weight text-anchor"
)
_FORMATTER = HtmlFormatter(nowrap=True)


def _offline(tag: str, attribute: str, value: str) -> str | None:
    """An image must be in the page itself, and nothing but an image may be."""
    is_inline = value.lstrip().lower().startswith("data:")
    return None if attribute in ("src", "href") and is_inline != (attribute == "src") else value


_CLEANER = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS | {"style", "tfoot", *_SHAPES.split()},  # pandas lays out its tables with `style`
    clean_content_tags={"script"},
    attributes=nh3.ALLOWED_ATTRIBUTES
    | {"*": {"class", "id", "style", "title", "open", "width", "height", *_GEOMETRY.split()}},
    attribute_filter=_offline,
    url_schemes={"http", "https", "mailto", "data"},
)


def cleaned(html: str) -> Markup:
    return Markup(_CLEANER.clean(html))


def highlighted(code: str, language: str) -> Markup:
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        lexer = get_lexer_by_name("text")
    return Markup(f'<pre class="source">{highlight(code, lexer, _FORMATTER)}</pre>')


class _Renderer(mistune.HTMLRenderer):
    def heading(self, text: str, level: int, **attrs: object) -> str:
        """With the id that JupyterLab gives it, so that links within the notebook work."""
        return super().heading(text, level, id=Markup(text).striptags().replace(" ", "-"))

    def block_code(self, code: str, info: str | None = None) -> str:
        return str(highlighted(code, (info or "text").split()[0]))


_MARKDOWN = mistune.create_markdown(
    renderer=_Renderer(escape=False), plugins=["strikethrough", "table", "url"]
)


def prose(markdown: str) -> Markup:
    return cleaned(str(_MARKDOWN(markdown)))
