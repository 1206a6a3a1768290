"""Which software measured, and which language model answered."""

from collections.abc import Iterable

from recbench.reporting.formatting import listed
from recbench.results.audit import AuditResult
from recbench.results.headline import Measured

_REVISION_LENGTH = 12


def software(results: Iterable[Measured]) -> str:
    versions = dict.fromkeys(each.versions.get("recbench", "") for each in results)
    return f"recbench {listed(versions)}".strip()


def language_model(result: Measured) -> str | None:
    """As a noun, with all that is needed to get the same answers."""
    served, options = result.settings.endpoint, result.settings.backbone
    if isinstance(result, AuditResult):
        revision = "; ".join(result.model_versions)
    else:
        revision = result.backbone_revision or ""
    if served.url:
        details = [f"version {revision}"] * bool(revision)
        details += [f"request fields {served.body_text}"] * bool(served.body)
        return _with(f"{served.model} behind a {served.api} endpoint", details)
    if result.backbone is None:
        return None
    details = [f"revision {revision[:_REVISION_LENGTH]}"] * bool(revision)
    name = _with(result.backbone, details + [f"in {options.number_format}"] * options.is_reduced)
    if result.adapter:
        name += f" with the trained adapter {result.adapter}, whose training rows were not checked"
    return name


def _with(name: str, details: list[str]) -> str:
    return f"{name} ({', '.join(details)})" if details else name
