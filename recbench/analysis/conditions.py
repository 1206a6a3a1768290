"""Gathering the runs that differ in nothing but their seed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from recbench.analysis.naming import (
    Facts,
    adapter_facts,
    name_backbones,
    name_leaks,
    name_models,
    tell_apart,
)
from recbench.core.digests import digest
from recbench.core.grouping import group_by
from recbench.core.options import flatten
from recbench.core.registry import Plugin, Registry
from recbench.results.evaluation import STAND_IN, EvalResult
from recbench.store.finding import written_at
from recbench.store.reading import StoredRun
from recbench.tasks.choice import TASKS

ARMS = ("clean", "dirty")
# Every other setting, also one that is added later, keeps runs apart.
_NOT_OF_THE_GROUND: dict[str, Any] = {
    # These have facts of their own.
    **dict.fromkeys(["model", "baseline", "trials", "leak", "backbone", "endpoint"], True),
    # These change no prediction, or only its rounding.
    **dict.fromkeys(["format", "preset", "seed", "device", "threads"], True),
    **dict.fromkeys(["bootstrap_draws", "cases", "mitigations"], True),
    # Nor do these, but for the width of a beam search, which is a fact of the model.
    "task": {"metrics"},
    # Digests stand for the files, wherever those lay.
    "dataset": {"path", "items"},
}
_NAMED_FIRST = ("dataset", "task", "split", "history")
_OF_TEXT = ("template", "text", "lora", "training")


@dataclass(eq=False)
class Condition:
    """One model under one leak, on the same rows, with a run for each seed."""

    stored: list[StoredRun]
    """All its runs, oldest first. A seed may have several."""
    facts: dict[str, Facts]
    """All that sets it apart: its `ground`, `backbone`, `model` and `leak`."""
    ground: str
    """The data, split and task, as far as they differ within the report."""
    method: str
    backbone: str
    """Empty where the report has only one."""
    leak: str

    def __post_init__(self) -> None:
        self.runs = latest_by_seed(self.stored)
        self.seeds = [run.result.seed for run in self.runs]
        self.result = self.runs[0].result
        """That of its first seed."""
        self.model = " on ".join(filter(None, [self.method, self.backbone]))
        self.setting = ", ".join(filter(None, [self.ground, self.leak]))
        self.title = f"{self.model} under {self.setting}"
        self.has_leak = self.result.channel is not None
        self.has_confidences = self.result.backbone is not None and not self.result.ranks
        self.ignored_backbone = any(run.result.used_dirty_backbone is False for run in self.runs)
        """Then its arms had the same weights, and their difference says nothing about the leak."""
        self.without_model = digest(self.facts | {"model": None})
        """The same for conditions that differ in their model alone."""

    @property
    def replaced(self) -> int:
        """How many runs gave way to a later one with other scores."""
        scores = {run.result.seed: run.table[[*ARMS]] for run in self.runs}
        return sum(not run.table[[*ARMS]].equals(scores[run.result.seed]) for run in self.stored)


def gather(runs: Sequence[StoredRun], among_audits: bool) -> list[Condition]:
    """Leak by leak, in the order of `runs`."""
    results = [run.result for run in runs]
    digests = [{"titles": r.data_key, "rows_digest": r.rows_digest} for r in results]
    settled = with_disputed(_grounds(results), digests)
    facts = {run.folder: _facts(run.result, own) for run, own in zip(runs, settled, strict=True)}
    _share_stand_ins(list(facts.values()))
    groups = list(group_by(runs, lambda run: digest(facts[run.folder])).values())

    def every(part: str) -> list[Facts]:
        return [facts[own[0].folder][part] for own in groups]

    grounds, leaks = tell_apart(every("ground")), name_leaks(every("leak"))
    models = name_models(every("model")), name_backbones(every("backbone"), always=among_audits)
    conditions = [
        Condition(sorted(own, key=lambda run: written_at(run.folder)), facts[own[0].folder], *names)
        for own, *names in zip(groups, grounds, *models, leaks, strict=True)
    ]
    return sorted(conditions, key=lambda each: (grounds.index(each.ground), leaks.index(each.leak)))


def latest_by_seed(oldest_first: Iterable[StoredRun]) -> list[StoredRun]:
    by_seed = {run.result.seed: run for run in oldest_first}
    return [by_seed[seed] for seed in sorted(by_seed)]


def with_disputed(grounds: list[Facts], digests: list[Facts]) -> list[Facts]:
    """Older results lack some `digests`, so each counts only where two on one ground disagree."""
    pairs = list(zip(grounds, digests, strict=True))
    recorded = {(digest(ground), *each) for ground, own in pairs for each in own.items() if each[1]}
    versions = Counter((ground, name) for ground, name, _ in recorded)
    return [
        ground | {name: own[name] or None for name in own if versions[digest(ground), name] > 1}
        for ground, own in pairs
    ]


def _share_stand_ins(runs: list[dict[str, Facts]]) -> None:
    """No text is written for a model with no backbone, yet it stands under the others' leak."""

    def leak_of(facts: dict[str, Facts]) -> str:
        return digest([facts["ground"], facts["leak"] | {"stand_ins": None}])

    written = {leak_of(facts) for facts in runs if "stand_ins" in facts["leak"]}
    for facts in runs:
        if not facts["backbone"] and leak_of(facts) in written:
            facts["leak"]["stand_ins"] = True


def _grounds(results: list[EvalResult]) -> list[Facts]:
    datasets, grounds = Registry().of_kind("dataset"), []
    for result in results:
        settings = result.settings.model_dump(mode="json", exclude=_NOT_OF_THE_GROUND)
        ground = flatten(dict.fromkeys(_NAMED_FIRST) | settings)
        ground |= {} if result.ranks else {"task.k": None}
        # An older run lacks the options that its data set has gained since.
        for name, default, _ in datasets.get(result.dataset, Plugin).Options.describe():
            ground.setdefault(f"dataset.{name}", default)
        ground |= {"fingerprint": result.fingerprint, "protocol": result.protocol}
        grounds.append(_without_nulls(ground))
    return grounds


def _facts(result: EvalResult, ground: Facts) -> dict[str, Facts]:
    """What must be equal for two runs to be seeds of one experiment."""
    settings = result.settings
    model = flatten(settings.model.model_dump(mode="json"))
    if result.is_outside:
        # The rest are the paths of its files.
        model = {"name": model["name"]}
    elif search := result.search:
        model |= dict.fromkeys(search.trials[0].options) | {"trials": len(search.trials)}
    if result.beams:
        # A large K in task.metrics widens the search beyond the option.
        model["beams"] = result.beams
    if settings.baseline != TASKS[result.task].baseline:
        model["baseline"] = settings.baseline
    parts = {
        "ground": ground,
        "backbone": _backbone(result) if result.backbone else {},
        "model": model,
        "leak": _leak(result, settings.leak.model_dump(mode="json")),
    }
    return {part: _without_nulls(own) for part, own in parts.items()}


def _without_nulls(facts: Facts) -> Facts:
    """An option that a later version adds is null by default, and must not part two runs."""
    return {name: value for name, value in facts.items() if value is not None}


def _backbone(result: EvalResult) -> Facts:
    own: Facts = {"name": result.backbone, "revision": result.backbone_revision}
    own |= adapter_facts(result)
    served, options = result.settings.endpoint, result.settings.backbone
    if result.endpoint:
        return own | flatten(served.identity, "endpoint.")
    return {"name": options.name, "max_tokens": options.max_tokens} | options.arithmetic | own


def _leak(result: EvalResult, leak: Facts) -> Facts:
    if ready := result.ready_backbone:
        # Folders that were trained on one leak belong together, whatever their paths.
        trained = ready.leak or {"revision": ready.revision}
        leak = trained | {"name": leak["name"], "taught": trained.get("name")}
    if result.channel == "training-data":
        leak |= dict.fromkeys(_OF_TEXT)
    stand_ins = any(source.endswith(STAND_IN) for source in result.leak_records or ()) or None
    own = {"name": leak["name"] or "no leak", "channel": result.channel, "stand_ins": stand_ins}
    return flatten(leak) | own
