"""Pieces of HTML. Text is escaped unless it is already `Markup`."""

import base64
import html
import io
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template

import matplotlib
from matplotlib.figure import Figure

from fewsense.plots.canvas import HALF


class Markup(str):
    """HTML that was made here."""


def joined(children: Iterable[object]) -> Markup:
    parts = (c if isinstance(c, Markup) else html.escape(str(c)) for c in children if c is not None)
    return Markup("".join(parts))


def tag(name: str, *children: object, kind: str = "") -> Markup:
    attribute = f' class="{html.escape(kind)}"' if kind else ""
    return Markup(f"<{name}{attribute}>{joined(children)}</{name}>")


def table(header: Sequence[str], rows: Sequence[Sequence[object]], shown: int = 25) -> Markup:
    """Rows past those `shown` are folded away."""

    def whole(part: Sequence[Sequence[object]]) -> Markup:
        body = (tag("tr", *(tag("td", cell) for cell in row)) for row in part)
        return tag("table", tag("tr", *(tag("th", name) for name in header)), *body)

    if len(rows) <= shown + 5:
        return whole(rows)
    rest = tag("details", tag("summary", f"{len(rows) - shown:,} more"), whole(rows[shown:]))
    return joined([whole(rows[:shown]), rest])


def picture(figure: Figure, title: str, caption: str) -> Markup:
    drawing = io.BytesIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "fewsense"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawing, format="svg", dpi=170, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
    image = Markup(f'<img alt="{html.escape(title)}" src="{source}">')
    kind = "half" if figure.get_figwidth() <= HALF else "wide"
    return tag("figure", tag("figcaption", tag("b", title, ". "), caption), image, kind=kind)


def section(title: str, parts: Iterable[Markup]) -> Markup | None:
    body = joined(parts)
    return tag("section", tag("h2", title), body) if body else None


def page(title: str, parts: Iterable[Markup | None]) -> str:
    frame = Template(Path(__file__).with_name("page.html").read_text("utf-8"))
    return frame.substitute(title=html.escape(title), body=joined(parts))
