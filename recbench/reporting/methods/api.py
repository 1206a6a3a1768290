"""A result's protocol in one line, and its methods for a paper: as text, and as blocks."""

from typing import TypeAlias

from recbench.analysis.analysis import Analysis
from recbench.core.grouping import group_by
from recbench.reporting.blocks import Block, Section, Text
from recbench.reporting.formatting import listed
from recbench.reporting.methods import audits, evaluations, rows, screens
from recbench.reporting.methods.citations import citations
from recbench.reporting.sharing import shareable
from recbench.results.audit import AuditResult
from recbench.results.evaluation import EvalResult
from recbench.results.headline import Measured

Described: TypeAlias = Measured | Analysis

_MOST_NAMED = 3


def protocol(result: Described) -> str:
    """The data, split, history and kind of ranking. A report has a line for each protocol."""
    return "\n".join(shareable(_protocols(result), result))


def methods(result: Described) -> str:
    """A methods paragraph, and then the works to cite, one a line."""
    cited = "\n".join(f"- {work}" for work in _cited(result))
    return shareable("\n\n".join([*_paragraphs(result), f"Works to cite:\n{cited}"]), result)


def protocol_blocks(result: Described) -> list[Text]:
    return [Text(f"Protocol: {line}", "aside") for line in _protocols(result)]


def methods_section(result: Described, *more: Block) -> Section:
    cited = Section("Works to cite", [Text(work, "item") for work in _cited(result)])
    return Section("For your paper", [*map(Text, _paragraphs(result)), *more, cited])


def _protocols(result: Described) -> list[str]:
    if not isinstance(result, Analysis):
        return [f"{_line(result)}."]
    runs = group_by(result.conditions, lambda each: _line(each.result))
    audited = group_by(result.audited, lambda each: _line(each.result))
    # The runs of two lines may differ in their models alone.
    names = [{line: [each.model for each in own] for line, own in runs.items()}]
    names.append({line: [each.name for each in own] for line, own in audited.items()})
    return [
        f"{line}{_followed_by(own) * (len({frozenset(each) for each in kind.values()}) > 1)}."
        for kind in names
        for line, own in kind.items()
    ]


def _followed_by(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if more := len(distinct[_MOST_NAMED + 1 :]):
        distinct[_MOST_NAMED:] = [f"{more + 1} more"]
    return f" (for {listed(distinct)})"


def _line(result: Measured) -> str:
    if isinstance(result, AuditResult):
        return audits.protocol_line(result)
    return rows.protocol_line(result)


def _paragraphs(result: Described) -> list[str]:
    if isinstance(result, EvalResult):
        return [evaluations.one_run(result)]
    if isinstance(result, AuditResult):
        return audits.paragraphs([result])
    if not isinstance(result, Analysis):
        return [screens.paragraph(result)]
    experiments = [
        evaluations.Seeds([run.result for run in each.runs], each.method, each.leak)
        for each in result.conditions
    ]
    of_runs = evaluations.over_seeds(experiments, result.asked_as_functions) if experiments else []
    return [*of_runs, *audits.paragraphs([each.result for each in result.audited])]


def _cited(result: Described) -> list[str]:
    return citations(result.results if isinstance(result, Analysis) else [result])
