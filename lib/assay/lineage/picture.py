"""The graph as an SVG that needs no script, font or style sheet from outside."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from assay.core.formatting import as_text
from assay.lineage.layout import arrange
from assay.record import LAYERS

HEIGHT, PITCH, LANE, GAP, MARGIN, TOP = 28, 40, 14, 104, 14, 44
LETTER, LONGEST = 7.3, 34  # a monospaced font, so that a box's width is known without measuring
INK, MUTED, LINE = "#1f2933", "#5f6b7a", "#7b8794"
COLOURS = {
    "file": ("#f5f7fa", "#9aa5b1"),
    "seed": ("#edf7f0", "#6fa583"),
    "bronze": ("#fbeee3", "#c08552"),
    "silver": ("#eceff4", "#8492a6"),
    "gold": ("#fdf5d7", "#c9a227"),
}
KINDS = ("file", *LAYERS)


@dataclass(frozen=True)
class Box:
    name: str
    kind: str
    files: int = 1  # several files are one box, whose name lists them

    @property
    def label(self) -> str:
        if self.files > 1 and len(self.name) > LONGEST:
            return f"{self.files:,} files"
        return as_text(self.name.partition(".")[2] if self.kind in LAYERS else self.name, LONGEST)


@dataclass(frozen=True)
class Arrow:
    start: str
    end: str
    only_filters: bool = False


@dataclass(frozen=True)
class Bounds:
    left: int
    right: int
    middle: int


def svg(nodes: list[Box], edges: list[Arrow], href: Callable[[str], str] | None, marked: str | None) -> str:
    rank = {node.name: KINDS.index(node.kind) for node in nodes if node.kind != "seed"}
    for seed in (node.name for node in nodes if node.kind == "seed"):  # just before its first reader
        rank[seed] = max(min((rank.get(e.end, 1) for e in edges if e.start == seed), default=1) - 1, 0)
    ranks = sorted(set(rank.values()))
    # A line that skips a column gets a lane in it, so that it never runs behind a box.
    routes: dict[Arrow, list[Hashable]] = {
        e: [e.start, *((e.start, r) for r in ranks if rank[e.start] < r < rank[e.end]), e.end] for e in edges
    }
    links = [link for e in edges if rank[e.start] < rank[e.end] for link in pairwise(routes[e])]
    strong = [
        link
        for e in edges
        if rank[e.start] < rank[e.end] and not e.only_filters
        for link in pairwise(routes[e])
    ]
    lanes = list(dict.fromkeys(end for _, end in links if isinstance(end, tuple)))
    columns = arrange(
        [[*(n.name for n in nodes if rank[n.name] == r), *(x for x in lanes if x[1] == r)] for r in ranks],
        list(dict.fromkeys(strong)),
        [(e.start, e.end) for e in edges if rank[e.start] == rank[e.end] and not e.only_filters],
    )
    linked = {name for edge in edges for name in (edge.start, edge.end)}
    for column in columns:
        column.sort(key=lambda item: isinstance(item, str) and item not in linked)
    boxes = _boxes(columns, {node.name: node for node in nodes}, linked)
    spans = [(boxes[e.start], boxes[e.end]) for e in edges if rank[e.start] == rank[e.end]]
    rights = [*(box.right for box in boxes.values()), *(a.right + _bulge(a, b) for a, b in spans)]
    has_key = any(edge.only_filters for edge in edges)
    width = max([306, *rights]) + MARGIN
    height = max([TOP, *(box.middle for box in boxes.values())]) + HEIGHT + 26 * has_key
    number = {node.name: place for place, node in enumerate(nodes)}
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="assay-lineage" viewBox="0 0 {width} {height}"'
        f' width="{width}" height="{height}" role="group" aria-label="Lineage of the tables"'
        ' font-family="system-ui, sans-serif" font-size="12">',
        _style(len(nodes)),
        f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
    ]
    for r, column in zip(ranks, columns, strict=True):
        has_seeds = any(node.kind == "seed" and rank[node.name] == r for node in nodes)
        has_own = any(node.kind != "seed" and rank[node.name] == r for node in nodes)
        title = " and ".join([*([KINDS[r] if r else "files"] * has_own), *(["seeds"] * has_seeds)])
        parts.append(
            f'<text x="{boxes[column[0]].left}" y="26" fill="{MUTED}" font-weight="600"'
            f' letter-spacing=".06em">{title.upper()}</text>'
        )
    for edge in sorted(edges, key=lambda edge: not edge.only_filters):
        parts.append(_edge(edge, [boxes[stop] for stop in routes[edge]], number))
    parts += [_node(node, boxes[node.name], number[node.name], href, node.name == marked) for node in nodes]
    if has_key:
        parts.append(_key(height - 16))
    return "\n".join([*parts, "</svg>"])


def _boxes(
    columns: list[list[Hashable]], nodes: dict[Hashable, Box], linked: set[str]
) -> dict[Hashable, Bounds]:
    # Boxes without a line hang below the rest, so that those with one stay level with their neighbours.
    heights = [
        sum(PITCH * (item in linked) if item in nodes else LANE for item in column) for column in columns
    ]
    boxes, left = {}, MARGIN
    for column, height in zip(columns, heights, strict=True):
        width = round(max([14, *(len(nodes[item].label) for item in column if item in nodes)]) * LETTER) + 22
        top = TOP - 6 + (max(heights) - height) // 2
        for item in column:
            room = PITCH if item in nodes else LANE
            boxes[item] = Bounds(left, left + width, top + room // 2)
            top += room
        left += width + GAP
    return boxes


def _bulge(start: Bounds, end: Bounds) -> int:
    """A longer arc passes outside a shorter one, and none reaches the next column."""
    span = abs(start.middle - end.middle)
    return 12 + 120 * span // (span + 240)


def _edge(edge: Arrow, stops: list[Bounds], number: dict[str, int]) -> str:
    first, last = stops[0], stops[-1]
    if first.left == last.left:  # an arc beside the column, which lands above the lines that leave
        bulge, y = _bulge(first, last), last.middle - 7
        path = f"M{first.right} {first.middle}C{first.right + bulge} {first.middle}"
        path += f" {last.right + bulge} {y} {last.right + 6} {y}"
        head = f"M{last.right} {y}l7 -3.5v7z"
    else:
        path = f"M{first.right} {first.middle}"
        for a, b in pairwise(stops):
            half = (a.right + b.left) // 2
            path += f"H{a.right}C{half} {a.middle} {half} {b.middle} {b.left - 6} {b.middle}"
        head = f"M{last.left} {last.middle}l-7 -3.5v7z"
    look = ' stroke-dasharray="3 3" opacity=".35"' if edge.only_filters else ""
    return (
        f'<g class="edge n{number[edge.start]} n{number[edge.end]}" data-from="{escape(edge.start)}"'
        f' data-to="{escape(edge.end)}" color="{LINE}"{look}>'
        f'<path d="{path}" fill="none" stroke="currentColor" stroke-width="1.25"/>'
        f'<path d="{head}" fill="currentColor"/></g>'
    )


def _node(node: Box, box: Bounds, number: int, href: Callable[[str], str] | None, is_marked: bool) -> str:
    fill, stroke = COLOURS[node.kind]
    look = f'stroke="{INK}" stroke-width="2"' if is_marked else f'stroke="{stroke}"'
    title = as_text(node.name, len(node.name) * 6)
    if node.name == "silver.quarantine":
        look, title = f'{look} stroke-dasharray="4 3"', f"{title}: what cleansing took out of every source"
    body = (
        f'<title>{escape(title)}</title><rect x="{box.left}" y="{box.middle - HEIGHT // 2}"'
        f' width="{box.right - box.left}" height="{HEIGHT}" rx="{6 if node.kind in LAYERS else 1}"'
        f' fill="{fill}" {look}/><text x="{box.left + 11}" y="{box.middle + 4}" fill="{INK}"'
        f' font-family="ui-monospace, Menlo, Consolas, monospace">{escape(node.label)}</text>'
    )
    if node.kind not in LAYERS:
        return f'<g class="node b{number}">{body}</g>'
    tag, link = ("a", f' href="{escape(href(node.name))}"') if href else ("g", "")
    return f'<{tag}{link} class="node b{number}" data-table="{escape(node.name)}">{body}</{tag}>'


def _key(y: int) -> str:
    return (
        f'<g stroke="{LINE}" stroke-width="1.25"><path d="M{MARGIN} {y}h26"/>'
        f'<path d="M{MARGIN + 130} {y}h26" stroke-dasharray="3 3" opacity=".6"/></g>'
        f'<g fill="{MUTED}" font-size="11"><text x="{MARGIN + 32}" y="{y + 4}">gives values</text>'
        f'<text x="{MARGIN + 162}" y="{y + 4}">only joins or filters</text></g>'
    )


def _style(nodes: int) -> str:
    """Pointing at a box brings out its lines."""
    own = ",".join(f".assay-lineage:has(.b{n}:is(:hover,:focus)) .edge.n{n}" for n in range(nodes))
    return (
        "<style>.assay-lineage:has(.node:is(:hover,:focus)) .edge{opacity:.12}"
        f"{own}{{opacity:1;color:#0b62c4}}.assay-lineage a{{text-decoration:none}}</style>"
    )
