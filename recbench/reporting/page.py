"""One HTML file that needs nothing beside it."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from recbench.core.options import flatten
from recbench.reporting import wording
from recbench.reporting.figures.evaluation import plot
from recbench.reporting.views.summary import Summary


def render(template: str, **values: Any) -> str:
    templates = Environment(
        loader=PackageLoader("recbench.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(**values)


def render_page(summary: Summary, leak_text: str | None) -> str:
    return render(
        "page.html.jinja",
        summary=summary,
        title=wording.title(summary),
        verdict=wording.verdict(summary),
        set_up=wording.set_up(summary),
        lines=wording.table(summary),
        legend=wording.legend(summary),
        mitigations=wording.mitigation_table(summary),
        plot=base64.b64encode(plot(summary)).decode(),
        settings=flatten(summary.settings.model_dump(mode="json")),
        leak_text=leak_text,
    )
