"""A report's section on the runs that have no leak, with its figure."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recbench.analysis.accuracy import Accuracy, headlines_by_setting
from recbench.reporting.blocks import Plot, Section
from recbench.reporting.figures.canvas import add_legend, entitle, grid, name_lines
from recbench.reporting.figures.evaluation import CLEAN, INK
from recbench.reporting.views.study.accuracy_tables import list_tables, score_tables
from recbench.reporting.wording import named


def accuracy_section(accuracy: Sequence[Accuracy]) -> Section:
    settings = headlines_by_setting(accuracy)
    caption = "Scores with their 95% intervals."
    plots = [Plot("accuracy", caption, partial(_scores, settings))] if settings else []
    return Section("Accuracy", plots, [*score_tables(accuracy), *list_tables(accuracy)])


def _scores(settings: dict[str, list[Accuracy]], narrow: bool) -> Figure:
    height = 1.2 + 0.27 * max(map(len, settings.values()))
    figure, panels = grid(len(settings), 1 if narrow else 2, height, narrow)
    for panel, (setting, scores) in zip(panels, settings.items(), strict=True):
        for at, score in enumerate(scores):
            panel.plot(score.ci or [], [at, at] if score.ci else [], color=INK, linewidth=1.3)
            panel.plot(score.value or 0, at, "o", color=INK, ms=4)
        first = scores[0]
        panel.axvline(first.baseline or 0, color=CLEAN, linestyle=":", label=first.baseline_name)
        name_lines(panel, [score.condition.model.replace(" on ", "\n") for score in scores])
        panel.tick_params(axis="y", labelsize=7.5)
        panel.xaxis.set_major_locator(MaxNLocator(4))
        panel.set_xlabel(named(first.metric))
        entitle(panel, setting)
    if len({scores[0].metric for scores in settings.values()}) == 1:
        ends = [end for panel in panels for end in panel.get_xlim()]
        for panel in panels:
            panel.set_xlim(min(ends), max(ends))
    add_legend(figure, 2)
    return figure
