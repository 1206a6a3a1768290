"""Blocks as one HTML page that needs nothing beside it."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from recbench.reporting.blocks import Figure, Section, shown
from recbench.reporting.figures.canvas import image_of


def to_html(view: Section) -> str:
    """The page of a view. Any text can be encoded as UTF-8, and none is read as HTML."""
    page = _template().render(view=shown(view, "page"), images=_images)
    return page.encode(errors="replace").decode()


@cache
def _template() -> Template:
    templates = Environment(
        loader=PackageLoader("recbench.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates.get_template("report.html.jinja")


def _images(figure: Figure) -> dict[str, Any]:
    images: dict[str, Any] = {}
    for form in ("narrow", "wide") if figure.has_narrow else ("wide",):
        svg, images["inches"] = image_of(figure, "svg", narrow=form == "narrow")
        images[form] = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return images
