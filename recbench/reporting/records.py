"""A report's figures at full precision: the rows of its CSV files and of its JSON document."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.analysis import Analysis
from recbench.analysis.audited import Audited
from recbench.analysis.conditions import ARMS, Condition
from recbench.analysis.effects import Effect
from recbench.analysis.mitigations import Mitigated
from recbench.analysis.published import (
    MOVIELENS,
    Beside,
    follows_memorization_paper,
    memorization_paper,
)
from recbench.analysis.trends import Trend
from recbench.metrics.seeds import CLAIM_SEEDS
from recbench.reporting.formatting import flat, named
from recbench.reporting.views.audit.tables import TIERS
from recbench.results.base import Part
from recbench.results.report import Rows

Row = dict[str, Any]


def records(analysis: Analysis) -> dict[str, Rows]:
    boards, audits = analysis.leaderboards, analysis.audited
    return {
        "effects": list(map(_effect, analysis.effects)),
        "seeds": [
            _names(effect.condition)
            | _of(effect, "metric", "slice")
            | {"seed": seed, "delta": delta}
            for effect in analysis.effects
            for seed, delta in zip(effect.condition.seeds, effect.delta.per_seed, strict=True)
        ],
        "leaderboards": [
            {"setting": board.setting, "metric": board.metric, "model": model}
            | {arm: board.scores[arm][model] for arm in ARMS}
            | {f"{arm}_rank": board.rank(arm, model) for arm in ARMS}
            | {"kendall_tau": board.tau, "seeds": len(board.seeds)}
            for board in boards
            for model in board.scores["clean"]
        ],
        "swaps": [
            {"setting": board.setting, "leader": swap.leader, "overtaker": swap.overtaker}
            | {"clean_lead": swap.clean.value, "dirty_lead": swap.dirty.value}
            | {"p_holm": swap.p_holm, "exceeds_noise": swap.is_clear}
            for board in boards
            for swap in board.swaps
        ],
        "mitigations": list(map(_mitigated, analysis.mitigations)),
        "calibration": [
            _names(each.condition)
            | {f"ece_{arm}": each.error[arm] for arm in ARMS}
            | {f"sureness_{arm}": each.sureness[arm] for arm in ARMS}
            for each in analysis.calibrations
        ],
        "published": list(map(_beside, analysis.published)),
        "accuracy": list(map(_accuracy, analysis.accuracy)),
        "coverage": [_audited(a, each) for a in audits for each in a.result.results],
        "tiers": [_audited(a, each) for a in audits for each in a.result.tiers],
        "detectors": [_audited(a, each) for a in audits for each in a.result.detectors],
        "trends": [
            {"setting": trend.setting, "against": against(trend)}
            | _of(trend, "probe", "match", "rho", "p", "p_holm")
            | {"backbones": len(trend.points)}
            for trend in analysis.trends
        ],
        "published_memorization": list(_published_memorization(analysis)),
    }


def against(trend: Trend) -> str:
    return " of ".join(filter(None, [named(trend.measure), trend.subject]))


def _of(source: object, *names: str) -> Row:
    return {name: getattr(source, name) for name in names}


def _names(condition: Condition) -> Row:
    """The first columns of every table about runs."""
    names = {"model": condition.model, "leak": condition.leak, "setting": condition.ground}
    result = condition.result
    return names | _of(result, "dataset", "backbone", "channel") | _of(result.settings, "preset")


def _effect(effect: Effect) -> Row:
    delta, seeds = effect.delta, len(effect.delta.per_seed)
    return flat(
        _names(effect.condition)
        | _of(effect, "metric", "slice")
        | {"seeds": seeds, "first_look": seeds < CLAIM_SEEDS, "rows": effect.rows}
        | {"users": delta.users, "small_slice": effect.is_small, **_of(effect, *ARMS)}
        | {"delta": delta.value, "ci": delta.ci, "p": delta.p, "p_holm": effect.p_holm}
        | {"detectable": delta.detectable}
    )


def _mitigated(each: Mitigated) -> Row:
    row = _names(each.condition) | _of(each, "mitigation", "metric", "seeds")
    row |= {"first_look": each.seeds < CLAIM_SEEDS, **each.counts}
    for name, effect in each.effects.items():
        row |= {name: effect.delta.value, f"{name}_ci": effect.delta.ci}
        row |= {f"{name}_p_holm": effect.p_holm, f"{name}_detectable": effect.delta.detectable}
    return flat(row | {"share": each.share})


def _accuracy(score: Accuracy) -> Row:
    row = _names(score.condition) | {"split": score.condition.result.settings.split.name}
    row |= {"metric": score.metric, "seeds": len(score.lead.per_seed), "users": score.lead.users}
    row |= _of(score, "value", "ci", "baseline")
    return flat(row | {"lead": score.lead.value, "lead_ci": score.lead.ci, "p_holm": score.p_holm})


def _beside(each: Beside) -> Row:
    clean, dirty = each.line[each.metric]
    names = {key: each.line[key] for key in ("model", "leak", "slice")} | {"metric": each.metric}
    theirs = {"published_in": each.source, "published_clean": clean, "published_dirty": dirty}
    return names | (_effect(each.ours) if each.ours else {}) | theirs


def _audited(audit: Audited, record: Part) -> Row:
    names = _of(audit, "name", "setting") | _of(audit.result, "backbone", "dataset", "seed")
    return flat(names | {"parameters": audit.parameters} | record.to_dict())


def _published_memorization(analysis: Analysis) -> Iterator[Row]:
    """The paper's figures as shares of 1, wherever the page shows some."""
    paper = memorization_paper()
    measures = {
        "coverage": [f"{probe} coverage" for probe in paper["probes"]],
        "tiers": [f"item coverage, {tier}" for tier in TIERS],
        "accuracy": paper["metrics"],
    }
    is_audited = any(audit.result.dataset in MOVIELENS for audit in analysis.audited)
    if is_audited or any(map(follows_memorization_paper, analysis.conditions)):
        for line, kind in product(paper["figures"], measures):
            for measure, value in zip(measures[kind], line.get(kind, ()), strict=kind in line):
                share = value if kind == "accuracy" else round(value / 100, 4)
                yield {"name": line["name"], "measure": measure, "published": share}
