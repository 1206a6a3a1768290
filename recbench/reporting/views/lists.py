"""What is said about a model that gives lists and no scores."""

from recbench.reporting.views.summary import Summary
from recbench.tasks.listed import FATES

_NAMES = {"seen": "already seen", "outside": "outside the catalogue"}


def list_lines(summary: Summary) -> dict[str, str]:
    return {f"{arm.title()} lists": _counts(own) for arm, own in (summary.lists or {}).items()}


def explain_lists(summary: Summary) -> list[str]:
    if summary.lists is None:
        return []
    notes = [
        "An invented title matches no item of the data set. It is a miss in its place, each time.",
        "Repeated and already seen items give way to the next. Unlisted items are misses.",
    ]
    if any(own["outside"] for own in summary.lists.values()):
        notes.append("Titles of the data set that this run's catalogue leaves out give way too.")
    return notes


def _counts(counts: dict[str, int]) -> str:
    shown = (fate for fate in FATES if counts[fate] or fate != "outside")
    titles = ", ".join(f"{counts[fate]:,} {_NAMES.get(fate, fate)}" for fate in shown)
    lists = f"{counts['users']:,} ({counts['short']:,} short, {counts['empty']:,} empty)"
    return f"{lists}; titles: {titles}"
