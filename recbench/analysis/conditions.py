"""Gathering the runs that differ in nothing but their seed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recbench.analysis.naming import Facts, name_backbones, name_leaks, name_models, tell_apart
from recbench.core.digests import digest
from recbench.core.grouping import group_by
from recbench.core.options import flatten
from recbench.results.evaluation import EvalResult
from recbench.store.reading import StoredRun, written_at

ARMS = ("clean", "dirty")
_GROUND = ("dataset", "task", "split", "history", "sample", "score_on")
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
    # Older runs do not record their titles, so those count only where two runs disagree.
    same_data = group_by((run.result for run in runs), lambda result: result.fingerprint)
    titles = {data: {r.data_key for r in own if r.data_key} for data, own in same_data.items()}
    facts = {r.folder: _facts(r.result, len(titles[r.result.fingerprint]) > 1) for r in runs}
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


def _facts(result: EvalResult, with_titles: bool) -> dict[str, Facts]:
    """What must be equal for two runs to be seeds of one experiment."""
    settings = result.settings.model_dump(mode="json")
    ground = flatten({section: settings[section] for section in _GROUND})
    # Digests stand for the files, wherever those lay. A metric changes no prediction.
    ground |= dict.fromkeys(["dataset.path", "dataset.items", "task.metrics"])
    model = flatten(settings["model"])
    if result.is_outside:
        # The rest are the paths of its files.
        model = {"name": model["name"]}
    elif search := result.search:
        model |= dict.fromkeys(search.trials[0].options) | {"trials": len(search.trials)}
    parts = {
        "ground": ground | {"fingerprint": result.fingerprint, "protocol": result.protocol},
        "backbone": _backbone(result, with_titles) if result.backbone else {},
        "model": model,
        "leak": _leak(result, settings["leak"]),
    }
    # An option that a later version adds is null by default, and must not part two runs.
    return {part: {k: v for k, v in own.items() if v is not None} for part, own in parts.items()}


def _backbone(result: EvalResult, with_titles: bool) -> Facts:
    own: Facts = {"name": result.backbone, "revision": result.backbone_revision}
    own["titles"] = (result.data_key or None) if with_titles else None
    served, options = result.settings.endpoint, result.settings.backbone
    if result.endpoint:
        return own | {f"endpoint.{key}": getattr(served, key) for key in ("url", "api", "edition")}
    return {"name": options.name, "max_tokens": options.max_tokens} | options.arithmetic | own


def _leak(result: EvalResult, leak: Facts) -> Facts:
    if ready := result.ready_backbone:
        # Folders that were trained on one leak belong together, whatever their paths.
        trained = ready.leak or {"revision": ready.revision}
        leak = trained | {"name": leak["name"], "taught": trained.get("name")}
    if result.channel == "training-data":
        leak |= dict.fromkeys(_OF_TEXT)
    stand_ins = any(source.endswith("(stand-in)") for source in result.leak_records or ()) or None
    own = {"name": leak["name"] or "no leak", "channel": result.channel, "stand_ins": stand_ins}
    return flatten(leak) | own
