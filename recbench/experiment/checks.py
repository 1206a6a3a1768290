"""Refusing a model that cannot do the task, use the endpoint or adapter, or fit in memory."""

from recbench.backbones.given_adapter import NOT_ON_AN_ENDPOINT, read_adapter
from recbench.core.errors import InputError
from recbench.core.registry import Registry
from recbench.core.rehearsal import replaceable
from recbench.data.rows import Rows
from recbench.detection.options import AuditSettings
from recbench.leakage.choice import channel_of
from recbench.leakage.ready import Ready
from recbench.leakage.scenario import Scenario
from recbench.model import Model, lacks_parts, missing_method, only_lists
from recbench.settings import Settings
from recbench.tasks.choice import TASKS


def check_task(settings: Settings, plugin: type[Model], registry: Registry) -> None:
    task, ranks = settings.task.name, TASKS[settings.task.name].ranks
    if task not in plugin.tasks:
        able = [name for name, each in registry.of_kind("model").items() if task in each.tasks]
        raise InputError(f"{plugin.name} cannot do the task {task}. These can: {', '.join(able)}.")
    if method := missing_method(plugin, task):
        raise InputError(f"The task {task} needs a method {method}, which {plugin.name} lacks.")
    if only_lists(plugin) and settings.task.candidates:
        raise InputError(
            f"{plugin.name} writes its own list, so it cannot rank sampled candidates. Leave "
            "out task.candidates."
        )
    if ranks and plugin.needs_candidates and not settings.task.candidates:
        raise InputError(
            f"{plugin.name} is too slow to rank a whole catalogue. Sample its candidates, "
            "as in --set task.candidates=100, and do so for all models that you compare."
        )
    if ranks and settings.history.mode == "rolling":
        raise InputError(
            "Rolling histories would show topn its targets. Use history.mode=frozen, or "
            "with-validation."
        )


def check_served(
    settings: Settings, model: type[Model], scenario: Scenario | None, registry: Registry
) -> None:
    if settings.endpoint.url is None:
        if settings.endpoint.model:
            raise InputError("endpoint.model is set, but no server is named. Add --endpoint URL.")
        return
    if not model.runs_on_endpoint:
        able = [name for name, each in registry.of_kind("model").items() if each.runs_on_endpoint]
        reason = "needs its backbone's weights" if model.uses_backbone else "asks no language model"
        raise InputError(
            f"{model.name} {reason}, so it cannot run on an endpoint. These train nothing, and "
            f"can: {', '.join(able)}."
        )
    if lacking := sorted(set(model.requires) - settings.endpoint.capabilities):
        cure = "Set endpoint.api=completions, or use" if lacking == ["loglikelihood"] else "Use"
        raise InputError(
            f"{model.name} requires {' and '.join(lacking)}, which this endpoint cannot do. "
            f"{cure} a local --backbone."
        )
    if scenario and (isinstance(scenario, Ready) or channel_of(scenario, True) == "backbone"):
        raise InputError(
            f"The leak {scenario.name} goes through the backbone's weights, and an endpoint gives "
            "none. Leave out the leak, or use a local --backbone."
        )


def check_adapter(settings: Settings, model: type[Model]) -> None:
    if settings.backbone.adapter is None:
        return
    check_adapter_is_local(settings)
    if not model.uses_backbone:
        raise InputError(
            f"{model.name} has no backbone to put an --adapter on. Use --model tallrec or d3."
        )
    if not model.takes_adapter:
        raise lacks_parts(model, "tallrec" if "like" in model.tasks else "d3")
    if settings.leak.name:
        raise InputError(
            "A leak comes before a recommender's tuning, and an --adapter is tuned already, so it "
            "takes no --leak or --dirty-backbone. Run `recbench contaminate` without it, train a "
            "second adapter on that folder, evaluate both, and `recbench compare` the two runs."
        )
    if settings.trials:
        raise InputError("An --adapter is not tuned further, so there are no --trials to run.")
    read_adapter(settings.backbone)


def check_adapter_is_local(settings: Settings | AuditSettings) -> None:
    if settings.backbone.adapter and (settings.endpoint.url or settings.endpoint.model):
        raise InputError(NOT_ON_AN_ENDPOINT)


@replaceable
def check_memory(model: type[Model], rows: Rows) -> None:
    users, items = (len(ids.categories) for ids in rows.ids.values())
    if not (needed := model.memory(users, items)):
        return
    # It knows the limits of a container and of the shell, too.
    from distributed.system import memory_limit

    if needed > (limit := memory_limit()):
        raise InputError(
            f"{model.name} needs about {needed / 1e9:,.1f} GB for {users:,} users and {items:,} "
            f"items, and this machine has {limit / 1e9:,.1f} GB. Drop rare users and "
            "items with --set split.core=N, or choose another model."
        )
