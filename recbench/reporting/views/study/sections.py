"""The page of a report: which figures and tables it has, under which headings."""

from functools import partial

from recbench.analysis.analysis import Analysis
from recbench.analysis.effects import EXPOSURE
from recbench.analysis.grouping import group_by
from recbench.analysis.published import paper
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.reporting.blocks import Block, Figure, Section, Text, asides, fold_after_first
from recbench.reporting.figures import leaks as figures
from recbench.reporting.views.study import tables
from recbench.reporting.views.study.appendix import case_studies, how_it_was_run
from recbench.reporting.views.study.memorization import memorization_sections
from recbench.reporting.views.study.verdict import verdict_section
from recbench.results.report import ReportResult

_FOREST = (
    "Means over seeds, with their 95% intervals; orange ticks are single seeds. A filled mark "
    "survives Holm's correction. Each panel has its own scale."
)
_RANKS = "Models in order of score. Those in a change that exceeds noise are orange."
_DOSES = "Means over seeds, with their 95% intervals. The values stand in the first table."
_BINS = "All seeds together. Bins with fewer than ten rows are left out."


def report_page(analysis: Analysis, result: ReportResult) -> Section:
    boards, curves, calibrations = analysis.leaderboards, analysis.doses, analysis.calibrations
    ranks = Figure("ranks", _RANKS, partial(figures.rank_changes, boards))
    doses = Figure("doses", _DOSES, partial(figures.doses, curves))
    bins = Figure("calibration", _BINS, partial(figures.reliability, calibrations))
    slices = {effect.slice for effect in analysis.effects}
    is_warm = "popular items" in slices and "cold users" not in slices
    no_cold = Text("No scored row has a cold user." * is_warm, "aside")
    has_one_source = any("only" in each.facts["leak"] for each in analysis.conditions)
    sources = Text(f"“{paper()['paper']}”: {paper()['single_sources']}" * has_one_source, "aside")
    blocks: list[Block] = [
        verdict_section(analysis),
        *asides([*(study.about for study in analysis.studies.values()), *result.notes]),
        Section("What the leaks did", [*_forests(analysis), *tables.effects(analysis, EXPOSURE)]),
        Section("Rank changes", [ranks, tables.leaderboards(boards)] if boards else []),
        Section("Dose", [doses] if curves else []),
        Section("Mitigations", fold_after_first(tables.mitigations(analysis))),
        Section("Beside the paper", [*fold_after_first(tables.published(analysis)), sources]),
        *memorization_sections(analysis),
        Section("Other slices", [*tables.effects(analysis, "slices"), no_cold]),
        Section("Verbatim completion", [tables.verbatim(analysis)]),
        Section("Confidence", [bins, tables.calibration(analysis)] if calibrations else []),
        case_studies(analysis.conditions),
        how_it_was_run(analysis),
    ]
    return Section(result.title, blocks)


def _forests(analysis: Analysis) -> list[Figure]:
    effects = [effect for effect in analysis.headlines if effect.delta.value is not None]
    has_control = any(effect.slice == WOULD_BE_SEEN for effect in effects)
    caption = _FOREST + " A square stands for a control's would-be-seen rows." * has_control
    return [
        Figure(f"forest-{metric}", caption, partial(figures.forest, own))
        for metric, own in group_by(effects, lambda effect: effect.metric).items()
    ]
