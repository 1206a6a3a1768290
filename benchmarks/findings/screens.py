"""The tables of how well a screen works, from what `benchmarks.screening` has stored."""

from collections.abc import Callable

import pandas as pd
from scipy.stats import binomtest

from benchmarks.findings.cells import Table, as_code, number
from benchmarks.findings.stored import read
from recbench.metrics.seeds import LEVEL

_UNLEAKED = ["clean", "train-only"]
_HONEST = ["sasrec", "successor"]
_CHECKS = {"Rewritten": "rewritten-rows", "Held-back": "held-back-rows", "Likelihood": "likelihood"}
_REWRITES = {
    "older": "All but the latest",
    "whole": "Whole history",
    "reversed": "Reversed",
    "shortened": "Oldest dropped",
    "lowered": "Titles in lower case",
}
_LARGE_INFLATION = 0.03


def _stored(table: str) -> pd.DataFrame:
    return read(table, "screening")


def _partial_leaks() -> pd.DataFrame:
    screens = _stored("screens")
    return screens[~screens["leak"].isin([*_UNLEAKED, "total"])]


def _detections(statuses: pd.Series) -> str:
    """And in brackets how often it abstained."""
    if statuses.isna().all():
        return ""
    unclear = (statuses == "abstained").sum()
    return f"{(statuses == 'detected').sum()}" + f" ({unclear})" * bool(unclear)


def _count(truths: pd.Series) -> str:
    return f"{truths.sum()} of {len(truths)}"


def _rate(alarms: int, runs: int) -> dict[str, str]:
    bound = binomtest(alarms, runs, alternative="less").proportion_ci().high
    return {"Alarms": str(alarms), "Rate": f"{alarms / runs:.1%}", "Upper bound": f"{bound:.1%}"}


def rewrites() -> Table:
    return [
        {"Model": as_code(model), "Leak": leak}
        | {
            _REWRITES[each.rewrite]: f"{number(each.loss)} ({each.z:.1f})".replace("-", "−")
            if each.loss
            else "0"
            for each in own.itertuples()
        }
        for (model, leak), own in _stored("rewrites").groupby(["model", "leak"], sort=False)
    ]


def keys() -> Table:
    counts = _stored("keys").groupby("task")[["keys", "alarms"]].sum()
    return [
        {"No leak": as_code(task), "Keys": str(keys)} | _rate(alarms, keys)
        for task, keys, alarms in counts.itertuples()
    ]


def releases() -> Table:
    by_model = _stored("coins").drop_duplicates(["model", "seed"]).groupby("model", sort=False)
    return [
        {"Model": as_code(model), "Found": _count(own["p"] <= LEVEL)} for model, own in by_model
    ]


def power() -> Table:
    return [
        {"Model": as_code(model), "Share leaked": f"{share:.0%}"}
        | {f"{n} coins": f"{mean:.0%}" for n, mean in own.groupby("coins")["power"].mean().items()}
        for (model, share), own in _stored("coins").groupby(["model", "share"], sort=False)
    ]


def leaks() -> Table:
    screens, table = _stored("screens"), []
    planted = screens[~screens["model"].isin(_HONEST)]
    for (model, leak), own in planted.groupby(["model", "leak"], sort=False):
        alone, helped = (own[own["given"] == given] for given in ("nothing", "non-members"))
        scores = {"All rows": "all", "Unexposed": "unexposed", "Estimate": "estimate"}
        line = {"Model": as_code(model), "Leak": leak}
        line |= {heading: number(alone[column].mean()) for heading, column in scores.items()}
        line["Detected"] = _detections(alone["status"])
        verdicts = {"With non-members": "status"} | _CHECKS
        table.append(line | {name: _detections(helped[each]) for name, each in verdicts.items()})
    return table


def by_inflation() -> Table:
    alone = _partial_leaks().query("given == 'nothing'")
    is_large = alone["all"] - alone["unexposed"] >= _LARGE_INFLATION
    least = f"{_LARGE_INFLATION:g}".lstrip("0")
    return [
        {
            "Lead of all rows over unexposed ones": name,
            "Detected": _count(own["status"] == "detected"),
        }
        for name, own in {
            f"{least} or more": alone[is_large],
            f"Below {least}": alone[~is_large],
        }.items()
    ]


def false_alarms() -> Table:
    screens = _stored("screens")
    unleaked = screens[screens["leak"].isin(_UNLEAKED)]
    alone = unleaked[unleaked["given"] == "nothing"]
    honest, backbones = alone[alone["model"].isin(_HONEST)], alone[~alone["model"].isin(_HONEST)]
    groups = {
        "Clean backbones": backbones.query("leak == 'clean'"),
        "Train-only backbones": backbones.query("leak == 'train-only'"),
        "`sasrec` and `successor` on MovieLens": honest.query("task != 'beauty'"),
        "`sasrec` and `successor` on Beauty": honest.query("task == 'beauty'"),
        "All of these": alone,
        "With non-members by lot": unleaked.query("given == 'non-members'"),
        "With `--after`": unleaked.query("given == 'after'"),
    }
    return [
        {"No leaked test row": name, "Runs": str(len(own))}
        | _rate((own["status"] == "detected").sum(), len(own))
        | {"Abstained": str((own["status"] == "abstained").sum())}
        for name, own in groups.items()
    ]


def errors() -> Table:
    """Under topn, the unexposed rows also as `eval` measures them, with their fewer targets."""
    clean = _stored("screens").query("leak == 'clean' and given == 'nothing'")
    twins = clean.set_index(["model", "task", "seed"])["all"].rename("twin")
    runs, table = _partial_leaks().join(twins, on=["model", "task", "seed"]), []
    for (model, task), own in runs.groupby(["model", "task"], sort=False):
        truths = {"unexposed": "unexposed", "unseen slice": "unseen", "clean twin": "twin"}
        alone, helped = (own[own["given"] == given] for given in ("nothing", "non-members"))
        table += [
            {"Model": as_code(model), "Against": name}
            | {"Doing nothing": number((alone["all"] - alone[truth]).abs().mean())}
            | {"Estimate": _error(alone, truth), "With non-members": _error(helped, truth)}
            for name, truth in truths.items()
            if task == "topn" or truth != "unseen"
        ]
    return table


def _error(runs: pd.DataFrame, truth: str) -> str:
    holds = runs[truth].between(runs["ci_low"], runs["ci_high"])
    return f"{number((runs['estimate'] - runs[truth]).abs().mean())} ({_count(holds)})"


def gains() -> Table:
    return [
        {"Model": as_code(model), "Leak": leak}
        | {"Gain in AUC": number(own["gain"].mean(), "+"), "Detected": _detections(own["status"])}
        for (model, leak), own in _stored("gains").groupby(["model", "scored"], sort=False)
    ]


TABLES: dict[str, Callable[[], Table]] = {
    "rewrites": rewrites,
    "keys": keys,
    "releases": releases,
    "power": power,
    "screened leaks": leaks,
    "by inflation": by_inflation,
    "false alarms": false_alarms,
    "errors": errors,
    "gains": gains,
}
