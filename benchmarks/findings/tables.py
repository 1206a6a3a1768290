"""The tables of the findings. In a page, each stands below a comment that names it."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from benchmarks.findings import screens
from benchmarks.findings.cells import Table, as_code, estimate, number
from benchmarks.findings.stored import read
from recbench.reporting.formatting import named

Slices = dict[str, Any]
"""One condition's effect on each slice of the rows."""

_MARKED = re.compile(r"(<!-- table: (.+) -->\n\n)(?:\|.*\n)*")
_HEADLINES = ["auc", "ndcg@10"]


def with_tables(page: str) -> str:
    return _MARKED.sub(lambda found: found[1] + _markdown(TABLES[found[2]]()), page)


def _markdown(table: Table) -> str:
    lines = [list(table[0]), ["---"] * len(table[0]), *(list(row.values()) for row in table)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _delta(effect: Any) -> str:
    return estimate(effect.delta, effect.ci_low, effect.ci_high, getattr(effect, "p_holm", 1))


def _arms(effect: Any) -> str:
    return f"{number(effect.clean)} → {number(effect.dirty)}"


def conditions(study: str, where: str = "") -> list[Slices]:
    effects = read("effects", study).query("metric in @_HEADLINES")
    chosen = effects.query(where) if where else effects
    groups = chosen.groupby(["setting", "leak", "model"], sort=False, dropna=False)
    return [{each.slice: each for each in own.itertuples()} for _, own in groups]


def _published(own: Slices) -> str:
    ours = own["all"]
    theirs = read("published", ours.study).set_index(["model", "leak", "metric", "slice"])
    line = theirs.sort_index().loc[[(ours.model, ours.leak, ours.metric, "all")]].squeeze()
    return number(line.published_dirty - line.published_clean, "+")


_COLUMNS: dict[str, Callable[[Slices], str]] = {
    "Model": lambda own: as_code(own["all"].model),
    "Leak": lambda own: as_code(own["all"].leak),
    "All rows": lambda own: _arms(own["all"]),
    "Seen rows": lambda own: _arms(own["seen"]),
    "Δ, all": lambda own: _delta(own["all"]),
    "Δ, seen": lambda own: _delta(own["seen"]),
    "Δ, unseen": lambda own: _delta(own["unseen"]),
    "Detectable, all": lambda own: number(own["all"].detectable),
    "Detectable, seen": lambda own: number(own["seen"].detectable),
    "The paper's Δ": _published,
}


def effects(study: str, where: str, *columns: str) -> Table:
    return [{name: _COLUMNS[name](own) for name in columns} for own in conditions(study, where)]


def main_command() -> Table:
    results = read("results", "binllm-mixed").query("metric == 'auc'")
    return [
        {"Rows": each.slice, "Their number": f"{each.n:,}", "AUC": _arms(each), "Δ": _delta(each)}
        for each in results.itertuples()
    ]


def recital() -> Table:
    rates = read("effects", "claims").query("metric == 'verbatim' and leak.str.contains('next')")
    return [
        {"Test records": each.slice, "Titles recited": _arms(each), "Δ": _delta(each)}
        for each in rates.itertuples()
    ]


def winners() -> Table:
    return [
        {
            "Leak": as_code(each.setting) if each.arm == "dirty" else "None",
            "Winner": as_code(each.winner),
            "nDCG@10": number(each.score),
            "Closest rival": as_code(each.rival),
            "Lead": estimate(each.lead, each.lead_ci_low, each.lead_ci_high, each.p_holm),
            "Seeds won": f"{each.seeds_won} of {each.seeds}",
        }
        for place, each in enumerate(read("winners", "generative").itertuples())
        # The clean arm is the same under every leak.
        if each.arm == "dirty" or place == 0
    ]


def washout() -> Table:
    leaked = conditions("washout", "leak != 'no leak'")
    tuned = {re.sub(r"\(.*epochs |\)", "", own["all"].model): own for own in leaked}
    return [
        {
            "Model": as_code(each.model),
            "Epochs": str(each.epochs),
            "Δ, all": _delta(tuned[f"{each.model} {each.epochs}"]["all"]),
            "Δ, seen": _delta(tuned[f"{each.model} {each.epochs}"]["seen"]),
            "Left on seen rows": f"{each.seen_share_left:.0%}",
            "Clean, validation rows": number(each.clean_valid) + " (best)" * each.is_best,
            "Baseline": number(each.baseline_valid),
        }
        for each in read("tuning", "washout").itertuples()
    ]


def mitigations(study: str) -> Table:
    return [
        {
            "Model": as_code(row["model"]),
            "Mitigation": as_code(row["mitigation"]),
            "Rows kept": f"{row['rows_kept']:,.0f}",
            **dict(_mitigated(row)),
        }
        for row in read("mitigations", study).query("metric == 'auc'").to_dict("records")
    ]


def _mitigated(row: dict[str, Any]) -> Iterable[tuple[str, str]]:
    for name in ("inflation", "removed", "cost"):
        ends = (row[f"{name}{end}"] for end in ("", "_ci_low", "_ci_high", "_p_holm"))
        yield name.capitalize(), estimate(*ends)


def classic() -> Table:
    lines: dict[str, dict[str, str]] = {}
    for own in conditions("classic"):
        model, metric = own["all"].model, named(own["all"].metric)
        line = lines.setdefault(model, {"Model": as_code(model)})
        line |= {f"{metric}, {rows} rows": _arms(own[rows]) for rows in ("all", "seen")}
    return list(lines.values())


_BOTH = "All rows", "Δ, all", "Seen rows", "Δ, seen"
TABLES: dict[str, Callable[[], Table]] = {
    "main command": main_command,
    "in-domain": partial(
        effects, "claims", "leak.str.contains('labelled')", "Model", *_BOTH, "The paper's Δ"
    ),
    "controls": partial(effects, "controls", "", "Leak", "Model", "Δ, all", "Δ, seen"),
    "out-of-domain": partial(
        effects,
        "claims",
        "leak.str.startswith('out')",
        *("Model", "All rows", "Δ, all", "Detectable, all", "The paper's Δ"),
    ),
    "unlabelled": partial(
        effects,
        "claims",
        "leak.str.contains('next-item')",
        *("Model", "Δ, all", "Δ, seen", "Detectable, seen"),
    ),
    "recital": recital,
    "generative": partial(
        effects,
        "generative",
        "leak.str.startswith('in') and model not in ['sasrec', 'mostpop']",
        *("Model", *_BOTH),
    ),
    "d3": partial(
        effects,
        "generative",
        "model == 'd3' and not leak.str.startswith('in')",
        *("Leak", "Δ, all", "Δ, seen"),
    ),
    "winners": winners,
    "washout": washout,
    "mitigations": partial(mitigations, "mitigations"),
    "anchoring": partial(mitigations, "anchoring"),
    "leakage": partial(
        effects, "leakage", "", "Model", "All rows", "Seen rows", "Δ, seen", "Δ, unseen"
    ),
    "classic": classic,
    **screens.TABLES,
}
