"""The order of a report: which figures and tables it has, under which headings."""

from functools import partial

from recbench.analysis.analysis import Analysis
from recbench.analysis.effects import EXPOSURE
from recbench.analysis.published import paper
from recbench.metrics.results import WOULD_BE_SEEN
from recbench.reporting.blocks import Plot, Section
from recbench.reporting.figures import leaks as figures
from recbench.reporting.views.study import tables
from recbench.reporting.views.study.memorization_sections import memorization_sections


def sections(analysis: Analysis) -> list[Section]:
    boards, curves, calibrations = analysis.leaderboards, analysis.doses, analysis.calibrations
    by_exposure = tables.effect_tables(analysis, EXPOSURE)
    found = [Section("What the leaks did", _forests(analysis), by_exposure)]
    if boards:
        caption = "Models in order of score. Those in a change that exceeds noise are orange."
        plot = Plot("ranks", caption, partial(figures.rank_changes, boards))
        found.append(Section("Rank changes", [plot], [tables.leaderboard_table(boards)]))
    if curves:
        caption = "Means over seeds, with their 95% intervals. The values stand in the first table."
        found.append(Section("Dose", [Plot("doses", caption, partial(figures.doses, curves))]))
    found.append(Section("Mitigations", tables=list(tables.mitigation_tables(analysis))))
    has_single_source = any("only" in each.facts["leak"] for each in analysis.conditions)
    remark = f"“{paper()['paper']}”: {paper()['single_sources']}" if has_single_source else ""
    found.append(Section("Beside the paper", [], list(tables.published_tables(analysis)), remark))
    found += memorization_sections(analysis)
    by_kind = tables.effect_tables(analysis, "slices")
    has_cold = any(effect.slice == "cold users" for effect in analysis.effects)
    is_warm = not has_cold and any(effect.slice == "popular items" for effect in analysis.effects)
    remark = "No scored row has a cold user." if is_warm else ""
    found.append(Section("Other slices", [], by_kind, remark))
    found.append(Section("Verbatim completion", tables=list(tables.verbatim_tables(analysis))))
    if calibrations:
        caption = "All seeds together. Bins with fewer than ten rows are left out."
        plot = Plot("calibration", caption, partial(figures.reliability, calibrations))
        found.append(Section("Confidence", [plot], [tables.calibration_table(analysis)]))
    return [section for section in found if not section.is_empty]


def _forests(analysis: Analysis) -> list[Plot]:
    effects = [effect for effect in analysis.headlines if effect.delta.value is not None]
    caption = (
        "Means over seeds, with their 95% intervals; orange ticks are single seeds. A filled mark "
        "survives Holm's correction. Each panel has its own scale."
    )
    if any(effect.slice == WOULD_BE_SEEN for effect in effects):
        caption += " A square stands for a control's would-be-seen rows."
    return [
        Plot(f"forest-{m}", caption, partial(figures.forest, [e for e in effects if e.metric == m]))
        for m in dict.fromkeys(effect.metric for effect in effects)
    ]
