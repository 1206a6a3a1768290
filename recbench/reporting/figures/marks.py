"""The colours and marks that all figures share."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count, pairwise
from typing import Any

from recbench.metrics.results import Interval
from recbench.reporting.figures.canvas import Panel, shortened, wrapped

CLEAN, DIRTY, INK, FAINT = "#0072b2", "#d55e00", "#1f2328", "#8c959f"
_LONGEST_LINE = 30
_DOTS: Any = {"color": CLEAN, "marker": "o", "ms": 4}
_DIAMONDS, _SQUARES = _DOTS | {"color": DIRTY, "marker": "D"}, _DOTS | {"color": INK, "marker": "s"}
LOOKS = {"clean": _DOTS, "dirty": _DIAMONDS, "unseen": _DOTS, "seen": _DIAMONDS, "all": _SQUARES}


def name_lines(panel: Panel, names: Sequence[str], is_labelled: bool = True) -> None:
    """For a panel in which each horizontal line holds one estimate, from the top down."""
    # Two lines must not come to look alike.
    tries = ([_fitted(name, width) for name in names] for width in count(_LONGEST_LINE, 4))
    names = next(own for own in tries if len({*own}) >= len({" ".join(n.split()) for n in names}))
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)
    size = 7.5 if any("\n" in name for name in names) else 9
    panel.tick_params(axis="y", length=0, labelsize=size, labelleft=is_labelled)
    panel.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    panel.spines["left"].set_visible(False)
    panel.grid(axis="y", color="#eaeef2")
    panel.set_axisbelow(True)


def _fitted(name: str, width: int) -> str:
    """On two lines at most, since a long name would leave the plot no room."""
    first, *rest = name.split("\n") if "\n" in name else wrapped(name, width).split("\n")
    return "\n".join(shortened(line, width) for line in (first, " ".join(rest)) if line)


def mark_amounts(panel: Panel, labels: Mapping[float, str]) -> None:
    """A log scale, on which zero stands one short step before the least amount."""
    amounts = sorted(labels)
    if amounts[0] > 0:
        panel.set_xscale("log")
    else:
        panel.set_xscale("symlog", linthresh=amounts[1], linscale=0.4)
    panel.minorticks_off()
    scale = panel.xaxis.get_transform()
    places = scale.transform(amounts)
    length = places[-1] - places[0]
    # A letter takes about a twentieth of a panel's width.
    widest = max(map(len, labels.values())) * length / 20
    is_crowded = any(right - left < widest for left, right in pairwise(places))
    panel.set_xticks(amounts, [labels[each] for each in amounts], rotation=90 * is_crowded)
    panel.set_xlim(*scale.inverted().transform([places[0] - length / 10, places[-1] + length / 10]))


def draw_line(
    panel: Panel, points: Mapping[float, tuple[float, Interval | None]], label: str, look: Any
) -> None:
    """Through a value and its interval at each amount."""
    panel.plot(list(points), [value for value, _ in points.values()], label=label, **look)
    for at, (_, ci) in points.items():
        if ci:
            # With caps, since the intervals of several slices lie on one line.
            panel.plot([at, at], ci, "_-", color=look["color"], linewidth=1, alpha=0.7)


def draw_estimate(
    panel: Panel, line: int, value: float | None, ci: Sequence[float] | None, **style: Any
) -> None:
    """A dot and its interval on one of `name_lines`."""
    style = {"marker": "o", "color": INK, "ms": 5, "linestyle": "", **style}
    if ci:
        panel.plot(ci, [line, line], color=style["color"], linewidth=1.3)
    if value is not None:
        panel.plot(value, line, **style)


def draw_seeds(panel: Panel, line: int, values: Iterable[float | None]) -> None:
    """A tick for each seed, on one of `name_lines`."""
    for value in values:
        draw_estimate(panel, line, value, None, marker="|", color=DIRTY, alpha=0.6, ms=8)
