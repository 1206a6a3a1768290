"""Checking that a server can take the backbone's place, before it is contacted."""

from recbench.backbones.endpoint.identity import Endpoint, resolve_endpoint
from recbench.core.errors import InputError
from recbench.core.registry import Registry
from recbench.leakage.choice import channel_of
from recbench.leakage.ready import Ready
from recbench.leakage.scenario import Scenario
from recbench.model import Model
from recbench.settings import Settings, resolve_settings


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


def choose_endpoint(settings: Settings) -> Endpoint | None:
    """A backbone other than the preset's is the name of the model to ask for."""
    options = settings.endpoint
    if options.url is None:
        return None
    preset = resolve_settings(None, {"preset": settings.preset}, {})
    if options.model is None and settings.backbone.name != preset.backbone.name:
        options = options.model_copy(update={"model": settings.backbone.name})
    return resolve_endpoint(options)
