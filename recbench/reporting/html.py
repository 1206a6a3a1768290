"""Blocks as one HTML page that needs nothing beside it."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from recbench.reporting.blocks import Figure, Section, shown
from recbench.reporting.figures.canvas import image_of

_TEMPLATES = Environment(
    loader=PackageLoader("recbench.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["kind"] = lambda block: type(block).__name__


def to_html(view: Section) -> str:
    """The page of a view. Any text can be encoded as UTF-8, and none is read as HTML."""
    page = _TEMPLATES.get_template("report.html.jinja").render(view=shown(view), images=_images)
    return page.encode(errors="replace").decode()


def to_fragment(view: Section) -> str:
    """For a cell of a notebook."""
    text = _TEMPLATES.get_template("fragment.html.jinja").render(view=shown(view), images=_images)
    return text.encode(errors="replace").decode()


def _images(figure: Figure) -> dict[str, Any]:
    images: dict[str, Any] = {}
    for form in ("narrow", "wide") if figure.has_narrow else ("wide",):
        svg, images["inches"] = image_of(figure.draw, "svg", narrow=form == "narrow")
        images[form] = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return images
