"""A report's figures in full: the rows of its CSV files and JSON, and its MLflow metrics."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from recbench.analysis import published
from recbench.analysis.accuracy import Accuracy
from recbench.analysis.analysis import Analysis
from recbench.analysis.audited import Audited
from recbench.analysis.conditions import ARMS, Condition
from recbench.analysis.doses import TuningCurve
from recbench.analysis.effects import Effect
from recbench.analysis.leaderboards import Leaderboard
from recbench.analysis.mitigations import Mitigated
from recbench.analysis.trends import Trend
from recbench.core.digests import digest
from recbench.metrics.seeds import CLAIM_SEEDS
from recbench.reporting.formatting import named
from recbench.results.audit import TIERS, AuditResult, Coverage
from recbench.results.base import Part
from recbench.results.evaluation import EvalResult
from recbench.results.logged import with_interval
from recbench.results.study import Rows
from recbench.results.tables import is_interval

Row = dict[str, Any]
_LONGEST_PART = 50


def records(analysis: Analysis) -> dict[str, Rows]:
    boards, audits = analysis.leaderboards, analysis.audited
    effects = analysis.effects + [each for own in analysis.columns for each in own.new_effects]
    scores = analysis.accuracy + [each for own in analysis.columns for each in own.new_scores]
    return {
        "effects": list(map(_effect, effects)),
        "seeds": [
            _names(each.condition) | _of(each, "metric", "slice") | {"seed": seed, "delta": delta}
            for each in effects
            for seed, delta in zip(each.condition.seeds, each.delta.per_seed, strict=True)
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
        "winners": [_winner(board, arm) for board in boards for arm in ARMS],
        "tuning": [_tuned(curve, epochs) for curve in analysis.tunings for epochs in curve.epochs],
        "mitigations": list(map(_mitigated, analysis.mitigations)),
        "calibration": [
            _names(each.condition)
            | {f"ece_{arm}": each.error[arm] for arm in ARMS}
            | {f"sureness_{arm}": each.sureness[arm] for arm in ARMS}
            for each in analysis.calibrations
        ],
        "published": list(map(_beside, analysis.published)),
        "accuracy": list(map(_accuracy, scores)),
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
    return " of ".join(filter(None, [named(trend.measure), trend.recommender]))


def flat(record: Row) -> Row:
    """In a spreadsheet, each end of an interval needs a column."""
    columns: Row = {}
    for key, value in record.items():
        if is_interval(key):
            columns[f"{key}_low"], columns[f"{key}_high"] = value or (None, None)
        else:
            columns[key] = value
    return columns


def _of(source: object, *names: str) -> Row:
    return {name: getattr(source, name) for name in names}


def _names(condition: Condition) -> Row:
    """The first columns of every table about runs."""
    names = {"model": condition.model, "leak": condition.leak, "setting": condition.ground}
    result = condition.result
    names |= _of(result, "dataset") | _weights(result) | _of(result, "channel")
    return names | _of(result.settings, "preset")


def _weights(result: EvalResult | AuditResult) -> Row:
    return _of(result, "backbone", *["adapter"] * bool(result.adapter))


def _effect(effect: Effect) -> Row:
    delta, seeds = effect.delta, len(effect.delta.per_seed)
    row = _names(effect.condition) | _of(effect, "metric", "slice")
    row |= {"seeds": seeds, "first_look": seeds < CLAIM_SEEDS, "rows": effect.rows}
    row |= {"users": delta.users, "small_slice": effect.is_small, **_of(effect, *ARMS)}
    row |= {"delta": delta.value, "ci": delta.ci, "p": delta.p, "p_holm": effect.p_holm}
    return flat(row | {"detectable": delta.detectable})


def _winner(board: Leaderboard, arm: str) -> Row:
    lead = board.winners[arm]
    row = _of(board, "setting", "metric") | {"arm": arm, "winner": lead.model}
    row |= {"score": board.scores[arm][lead.model], "rival": lead.rival}
    row |= {"lead": lead.size.value, "lead_ci": lead.size.ci}
    row |= {"p_holm": lead.p_holm, "exceeds_noise": lead.is_clear, "seeds": len(board.seeds)}
    return flat(row | {"seeds_won": board.seeds_won(arm), "seeds_changed": board.changes})


def _tuned(curve: TuningCurve, epochs: float) -> Row:
    row = _names(curve.first) | _of(curve, "model", "metric", "option") | {"epochs": epochs}
    for rows in ("seen", "all"):
        effect = curve.points.get(rows, {}).get(epochs)
        row[f"{rows}_delta"] = effect and effect.delta.value
        row[f"{rows}_ci"] = effect and effect.delta.ci
        row[f"{rows}_share_left"] = curve.share_left(rows, epochs)
    for part in ("test", "valid"):
        score = curve.clean.get(part, {}).get(epochs)
        row |= {f"clean_{part}": score and score.value, f"clean_{part}_ci": score and score.ci}
        row[f"baseline_{part}"] = score and score.baseline
        row[f"seeds_{part}"] = len(score.condition.runs) if score else 0
    return flat(row | {"is_best": epochs == curve.best})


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


def _beside(each: published.Beside) -> Row:
    clean, dirty = each.line[each.metric]
    names = {key: each.line[key] for key in ("model", "leak", "slice")} | {"metric": each.metric}
    theirs = {"published_in": each.source, "published_clean": clean, "published_dirty": dirty}
    return names | (_effect(each.ours) if each.ours else {}) | theirs


def _audited(audit: Audited, record: Part) -> Row:
    names = (
        _of(audit, "name", "setting")
        | _weights(audit.result)
        | _of(audit.result, "dataset", "seed")
    )
    return flat(names | {"parameters": audit.parameters} | record.to_dict())


def _published_memorization(analysis: Analysis) -> Iterator[Row]:
    """The paper's figures as shares of 1, wherever the page shows some."""
    paper = published.memorization_paper()
    measures = {
        "coverage": [f"{probe} coverage" for probe in paper["probes"]],
        "tiers": [f"item coverage, {tier}" for tier in TIERS],
        "accuracy": paper["metrics"],
    }
    is_audited = any(audit.result.dataset in published.MOVIELENS for audit in analysis.audited)
    if is_audited or any(map(published.follows_memorization_paper, analysis.conditions)):
        for line, kind in product(paper["figures"], measures):
            for measure, value in zip(measures[kind], line.get(kind, ()), strict=kind in line):
                share = value if kind == "accuracy" else round(value / 100, 4)
                yield {"name": line["name"], "measure": measure, "published": share}


def study_metrics(analysis: Analysis) -> dict[str, float | None]:
    """A study's figures across its cells, for its own MLflow run."""
    return {"/".join(map(_loggable, parts)): value for *parts, value in _figures(analysis)}


def _figures(analysis: Analysis) -> Iterator[tuple[Any, ...]]:
    for effect in (effect for effect in analysis.effects if effect.condition.has_leak):
        about = effect.condition.setting, effect.metric, effect.slice, effect.condition.model
        for measure, value in with_interval("delta", effect.delta.value, effect.delta.ci).items():
            yield measure, *about, value
    for score in analysis.accuracy:
        for measure, value in with_interval("accuracy", score.value, score.ci).items():
            yield measure, score.setting, score.metric, score.condition.model, value
    for audit in analysis.audited:
        yield "parameters", audit.name, audit.parameters
        for each in audit.results:
            rows, tiers = f"{each.probe} {each.match}", audit.tiers(each.probe, each.match)
            shares: dict[str, Coverage] = {rows: each, **{f"{rows} {t.tier}": t for t in tiers}}
            for name, own in shares.items():
                yield "coverage", audit.setting, name, audit.name, own.coverage
                yield "chance", audit.setting, name, audit.name, own.chance
    for trend in analysis.trends:
        for measure, value in {"spearman": trend.rho, "spearman_p": trend.p}.items():
            yield measure, trend.setting, f"{trend.probe} {trend.match}", against(trend), value


def _loggable(part: str) -> str:
    word = "_".join(re.findall(r"[\w.-]*\w", part.replace("@", "_at_")))
    return word if 0 < len(word) <= _LONGEST_PART else f"{word[:_LONGEST_PART]}_{digest(word)[:6]}"
