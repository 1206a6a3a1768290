"""The two views of a report: its page, and its main tables and verdict for a terminal."""

from collections.abc import Iterator
from functools import partial

from recbench.analysis.analysis import Analysis
from recbench.analysis.effects import EXPOSURE, Effect
from recbench.analysis.published import paper
from recbench.core.grouping import group_by
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.reporting.blocks import Block, Figure, Section, Table, Text, asides, fold_rest
from recbench.reporting.figures import doses as dose_figures
from recbench.reporting.figures import leaks as figures
from recbench.reporting.formatting import between, level, percent, signed, signed_between, span
from recbench.reporting.methods.api import methods_section, protocol_blocks
from recbench.reporting.sharing import shareable
from recbench.reporting.views.study import tables
from recbench.reporting.views.study.appendix import case_studies, how_it_was_run
from recbench.reporting.views.study.main_table import main_section
from recbench.reporting.views.study.memorization import memorization_sections
from recbench.reporting.views.study.notes import metric_title, page_notes
from recbench.reporting.views.study.tuning import tuning_section
from recbench.reporting.views.study.verdict import verdict_section
from recbench.results.study import ReportResult

_FOREST = (
    "Means over seeds, with their 95% intervals; orange ticks are single seeds. A filled mark "
    "survives Holm's correction. Each panel has its own scale."
)
_RANKS = "Models in order of score. Those in a change that exceeds noise are orange."
_DOSES = "Doses are on a log scale. The values stand in the table by exposure."
_BINS = "All seeds together. Bins with fewer than ten rows are left out."


def report_page(analysis: Analysis, result: ReportResult) -> Section:
    boards, curves, calibrations = analysis.leaderboards, analysis.doses, analysis.calibrations
    ranks = Figure("ranks", _RANKS, partial(figures.rank_changes, boards))
    order: list[Block] = [tables.winners(boards), ranks, tables.leaderboards(boards)]
    doses = Figure("doses", _DOSES, partial(dose_figures.doses, curves))
    bins = Figure("calibration", _BINS, partial(figures.reliability, calibrations))
    slices = {effect.slice for effect in analysis.effects}
    is_warm = "popular items" in slices and "cold users" not in slices
    no_cold = Text("No scored row has a cold user." * is_warm, "aside")
    has_one_source = any("only" in each.facts["leak"] for each in analysis.conditions)
    sources = Text(f"“{paper()['paper']}”: {paper()['single_sources']}" * has_one_source, "aside")
    blocks: list[Block] = [
        *protocol_blocks(analysis),
        verdict_section(analysis),
        *page_notes(analysis),
        main_section(analysis),
        tuning_section(analysis.tunings),
        Section("What the leaks did", [*_forests(analysis), *tables.effects(analysis, EXPOSURE)]),
        Section("Rank changes", order if boards else []),
        Section("Dose", [doses] if curves else []),
        Section("Mitigations", fold_rest(tables.mitigations(analysis))),
        Section("Beside the paper", [*fold_rest(tables.published(analysis)), sources]),
        *memorization_sections(analysis),
        Section("Other slices", [*tables.effects(analysis, "slices"), no_cold]),
        Section("Verbatim completion", [tables.verbatim(analysis)]),
        Section("Confidence", [bins, tables.calibration(analysis)] if calibrations else []),
        case_studies(analysis),
        methods_section(analysis),
        how_it_was_run(analysis),
    ]
    return shareable(Section(result.title, blocks), analysis)


def _forests(analysis: Analysis) -> list[Figure]:
    effects = [effect for effect in analysis.headlines if effect.delta.value is not None]
    has_control = any(effect.slice == WOULD_BE_SEEN for effect in effects)
    caption = _FOREST + " A square stands for a control's would-be-seen rows." * has_control
    return [
        Figure(f"forest-{metric}", caption, partial(figures.forest, own))
        for metric, own in group_by(effects, lambda effect: effect.metric).items()
    ]


def report_summary(analysis: Analysis, result: ReportResult) -> Section:
    closing = verdict_section(analysis), Section("", asides(result.notes))
    return Section(result.title, [*_brief_tables(analysis), *closing])


def _brief_tables(analysis: Analysis) -> Iterator[Table]:
    """Of the first metric, and of those that were asked for."""
    columns, asked = analysis.columns, analysis.named_metrics
    effects = analysis.of_leaks + [each for column in columns for each in column.new_effects]
    shown = (e for e in effects if e.metric in (e.condition.result.headline, *asked))
    groups = group_by(shown, lambda effect: (effect.condition.setting, effect.metric))
    for (setting, metric), own in groups.items():
        title = f"{setting}: {metric_title(metric, analysis)}"
        headings = ["", "rows", "clean", "dirty", "Δ", "95% interval"]
        yield Table(title, "", headings, {"": list(map(_effect, own))}, "ll")
    for setting, audits in analysis.audits.items():
        lines = [
            ["" if at else a.name, r.probe, percent(r.coverage), span(r.ci), percent(r.chance)]
            for a in audits
            for at, r in enumerate(r for r in a.results if r.match == "exact")
        ]
        headings = ["", "probe", "coverage", "95% interval", "chance"]
        yield Table(f"{setting}: exact coverage", "", headings, {"": lines}, "ll")
    accuracy = analysis.accuracy + [each for column in columns for each in column.new_scores]
    scores = (score for score in accuracy if score.is_headline or score.metric in asked)
    for (setting, m), same in group_by(scores, lambda s: (s.setting, s.metric)).items():
        lines = [
            [s.condition.model, level(s.value, m), between(s.ci, m), level(s.baseline, m)]
            for s in same
        ]
        headings = ["", "score", "95% interval", "baseline"]
        yield Table(f"{setting}: {metric_title(m, analysis)}", "", headings, {"": lines})


def _effect(effect: Effect) -> list[str]:
    metric, delta = effect.metric, effect.delta
    levels = ("" if each is None else level(each, metric) for each in (effect.clean, effect.dirty))
    change = signed(delta.value, metric), signed_between(delta.ci, metric, effect.is_small)
    return [effect.condition.model * (effect.slice == "all"), effect.slice, *levels, *change]
