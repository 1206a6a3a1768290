"""The screens of the benchmark. Each gives rows of a stored table."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import recbench
from benchmarks.screening.planting import COINS, PAIR, UNLEAKED, Planted, experiment_of
from recbench.core.grouping import group_by
from recbench.core.registry import Registry
from recbench.experiment.arms import clean_context
from recbench.experiment.chosen import Experiment
from recbench.experiment.prepare import prepare_request
from recbench.experiment.request import resolve_request
from recbench.metrics.auc import auc
from recbench.metrics.measure import resolve_metrics
from recbench.metrics.ranking import mean_ndcg
from recbench.metrics.seeds import LEVEL
from recbench.screening.answers import ask_model
from recbench.screening.checks.coin_labels import check_coins
from recbench.screening.measuring import SCORE_COLUMNS, Scorer
from recbench.tasks.choice import TASKS as TASK_KINDS
from recbench.tasks.coins import Coins, choosing_task, toss_coins
from recbench.tasks.rewrites import PUBLISHED, rewritten_tasks, with_histories
from recbench.training.devices import deterministic

Rows = list[dict[str, Any]]

NON_MEMBERS = 450
KEYS = 100
"""For each seed and task."""
COIN_COUNTS, LEAKED_SHARES = (50, 200, 800), (0.1, 1 / 3, 1.0)

_LATER_SHARE = 0.3
_QUICKER = {"threads": 1, "bootstrap_draws": 500}
# D3's own ten beams. Scoring every title takes three times as long.
_OF_MODEL = {"d3": {"model.exact_up_to": 0, "model.beams": 10}}
_BEAUTY = {"sample": {"users": 3000, "items": 3000, "rows_per_user": 8}, "history.length": 10}
_SASREC = {"name": "sasrec", "training": {"epochs": 12, "learning_rate": 3e-3}}
_AUDIT = {"probes": "item", "strategies": "zero-shot", "rows": "all", "max_tokens": 24}
_AUDIT |= {"detectors": [], "control_rows": 0}  # type: ignore[dict-item]


def options_of(model: str) -> dict[str, Any]:
    return _QUICKER | _OF_MODEL.get(model, {})


def prepared(model: str, planted: Planted, **options: Any) -> Experiment:
    named = {"model": model, "task": planted.task, "backbone": planted.backbone}
    settings = options_of(model) | {"seed": planted.seed} | options
    return prepare_request(resolve_request(named, None, None, None, settings), Registry())


def answers(experiment: Experiment, more: dict[str, Any], workspace: Path) -> Any:
    context = clean_context(experiment, workspace / ".recbench" / "stages")
    with deterministic(1):
        return ask_model(experiment.model, experiment, more, context).answers


def _screen(model: str | None, planted: Planted, **more: Any) -> recbench.Screening:
    place: dict[str, Any] = {"workspace": planted.workspace, "progress": False}
    backbone, options = model and planted.backbone, options_of(model or "")
    return recbench.screen(
        model, backbone, task=planted.task, seed=planted.seed, options=options, **place, **more
    )


def _summary(screening: recbench.Screening, given: str) -> dict[str, Any]:
    document = screening.to_dict()
    estimate = document["estimate"] or {}
    low, high = estimate.get("ci") or (None, None)
    row = {"given": given, "status": document["status"], "all": _score(screening.rows)}
    row |= {"estimate": estimate.get("score"), "ci_low": low, "ci_high": high}
    ran = [each for each in document["checks"] if each["status"] != "not-run"]
    return row | {each["name"]: each["status"] for each in ran}


def _gain_of(screening: recbench.Screening, scored: str) -> dict[str, Any]:
    check = {each["name"]: each for each in screening.to_dict()["checks"]}["memorization-gain"]
    return {"scored": scored, "gain": check["effect"], "status": check["status"]}


def _score(rows: pd.DataFrame) -> float | None:
    """As `eval` measures a slice."""
    if rows.empty or "score_above" not in rows:
        return auc(rows["label"], rows["score"]) if len(rows) else None
    return mean_ndcg(pd.factorize(rows["user_id"])[0], rows[SCORE_COLUMNS].to_numpy())


def _scorer(rows: pd.DataFrame, task: str, seed: int) -> Scorer:
    [metric] = resolve_metrics([TASK_KINDS[task].criterion], Registry())
    return Scorer(rows, np.ones(len(rows), bool), metric, 500, seed)


def _later(task: str) -> float:
    return float(experiment_of(task).task.scored["timestamp"].quantile(1 - _LATER_SHARE))


def rewrites(model: str, planted: Planted) -> Rows:
    """For the two rewrites that a screen uses, and three others: the loss, and its z."""
    experiment = prepared(model, planted, score_on="valid")
    task, asked = experiment.task, experiment.task.asked
    lowered = [tuple(map(str.lower, titles)) for titles in asked["history_titles"]]
    more = rewritten_tasks(task, planted.seed) | {
        "reversed": with_histories(task, lambda user, history, item: history[::-1]),
        "shortened": with_histories(task, lambda user, history, item: history[1:] or history),
        "lowered": task.asking(asked.assign(history_titles=lowered)),
    }
    scorer = _scorer(task.scored, planted.task, planted.seed)
    found = answers(experiment, more, planted.workspace)
    drawn = {name: scorer.overall(own).values for name, own in found.items()}
    losses = {
        rewrite: drawn[PUBLISHED] - np.mean([drawn[name] for name in versions], axis=0)
        for rewrite, versions in group_by(more, lambda name: name.partition("-")[0]).items()
    }
    return [
        {"rewrite": name, "loss": own[0], "z": own[0] / (own[1:].std() or 1)}
        for name, own in losses.items()
    ]


def leak(model: str, planted: Planted) -> Rows:
    """Once with nothing but the model, and once with some unexposed rows as non-members."""
    alone = _screen(model, planted)
    rows, found = alone.rows, [_summary(alone, "nothing")]
    if not (unexposed := ~planted.exposed(rows)).any():
        return found
    scores = rows.filter(SCORE_COLUMNS).to_numpy()
    scaled = _scorer(rows, planted.task, planted.seed).among(scores, unexposed).values[0]
    truths = {"unexposed": scaled, "unseen": _score(rows[unexposed])}
    known = rows.loc[unexposed, PAIR].sample(NON_MEMBERS, random_state=planted.seed)
    found.append(_summary(_screen(model, planted, non_members=known), "non-members"))
    if planted.leak in UNLEAKED:
        found.append(_summary(_screen(model, planted, after=_later(planted.task)), "after"))
    return [each | truths for each in found]


def skill(model: str, data: str, seed: int, workspace: Path, beauty: Path | None) -> Rows:
    """Each is judged by the other alone. As its own reference, it could never be accused."""
    models: dict[str, Any] = {"successor": {"name": "successor"}, "sasrec": {"name": "sasrec"}}
    where: dict[str, Any] = {"task": data}
    if data == "beauty":
        models["sasrec"] = _SASREC
        where = {"preset": "sequential", "dataset": "amazon-beauty", "data": beauty}
    options = _QUICKER | _BEAUTY if data == "beauty" else _QUICKER
    options = options | {"model": models.pop(model)}
    place: dict[str, Any] = {"seed": seed, "workspace": workspace, "progress": False}
    screen = partial(
        recbench.screen, references=[*models.values()], options=options, **where, **place
    )
    found = [_summary(screen(), "nothing")]
    return found if data == "beauty" else [*found, _summary(screen(after=_later(data)), "after")]


def gain(model: str, planted: Planted) -> Rows:
    """The same audit then meets the scores of backbones whose leak owes nothing to its items."""
    place: dict[str, Any] = {"workspace": planted.workspace, "progress": False}
    options = {"audit": _AUDIT, "threads": 1}
    audit = recbench.audit(planted.backbone, seed=planted.seed, options=options, **place)
    found = [_gain_of(_screen(model, planted, audit=audit), planted.leak)]
    for scored in ("third", "clean"):
        other = prepared(model, Planted(planted.workspace, "like", scored, planted.seed))
        scores = answers(other, rewritten_tasks(other.task, planted.seed), planted.workspace)
        file = other.task.scored[PAIR].assign(score=scores[PUBLISHED][:, 0])
        found.append(_gain_of(_screen(None, planted, predictions=file, audit=audit), scored))
    return found


def coins(model: str, planted: Planted) -> Rows:
    """The power for other releases comes from drawing, with repeats, among this one's coins."""
    experiment = prepared(model, planted)
    task, tossed = experiment.task, toss_coins(experiment.task, planted.key, COINS)
    more = {"coins": choosing_task(task, tossed)} if task.ranks else {}
    scores = answers(experiment, more, planted.workspace)["coins" if task.ranks else PUBLISHED]
    leaked = planted.exposed(task.scored)[tossed.places]
    random = np.random.default_rng(planted.seed)

    def p_value(count: int, share: float) -> float:
        sizes = {True: (some := random.binomial(count, share)), False: count - some}
        drawn = [random.choice(np.flatnonzero(leaked == own), sizes[own]) for own in sizes]
        chosen = random.permutation(np.concatenate(drawn))
        # An unexposed row's coin is fair, also when that row is drawn twice.
        heads = np.where(leaked[chosen], tossed.heads[chosen], random.integers(2, size=count))
        own = (
            scores[-2 * COINS :].reshape(COINS, 2, -1)[chosen].reshape(2 * count, -1)
            if task.ranks
            else scores
        )
        return check_coins(Coins(tossed.places[chosen], heads, tossed.choices), own).p or 1.0

    release = {"p": check_coins(tossed, scores).p}
    return [
        release
        | {"coins": count, "share": share}
        | {"power": np.mean([p_value(count, share) <= LEVEL for _ in range(100)])}
        for count in COIN_COUNTS
        for share in LEAKED_SHARES
    ]


def keys(model: str, planted: Planted) -> Rows:
    """A model with skill, which met no release."""
    experiment, task = prepared(model, planted), experiment_of(planted.task).task
    tossed = {
        f"{planted.key}/{at}": toss_coins(task, f"{planted.key}/{at}", 200) for at in range(KEYS)
    }
    more = {key: choosing_task(task, own) for key, own in tossed.items() if task.ranks}
    found = answers(experiment, more or rewritten_tasks(task, planted.seed), planted.workspace)
    checks = [check_coins(own, found.get(key, found[PUBLISHED])) for key, own in tossed.items()]
    return [{"keys": KEYS, "alarms": sum((each.p or 1.0) <= LEVEL for each in checks)}]
