"""Checks of what a plugin's class declares."""

from recbench.backbones.language_model import ALL_CAPABILITIES
from recbench.core.errors import InputError, RunError, unknown
from recbench.core.options import Options, flatten
from recbench.experiment.chosen import ChosenModel
from recbench.experiment.search import with_options
from recbench.model import Range, missing_method
from recbench.settings import overrides_of
from recbench.tasks.choice import TASKS


def check_options(options: Options) -> None:
    """A result's config.yaml holds the options as plain values, and must repeat the run."""
    fault = "Its options do not survive being saved in a config.yaml."
    try:
        read_back = options.parse(options.model_dump(mode="json"))
    except InputError as error:
        raise RunError(f"{fault} {error} Use numbers, text, lists and groups.") from None
    if read_back != options:
        raise RunError(f"{fault} They come back as: {read_back}.")


def check_members(chosen: ChosenModel) -> None:
    plugin = chosen.plugin
    members = {"tasks": tuple(TASKS), "needs_ids": ("user_id", "item_id")}
    members |= {"requires": tuple(sorted(ALL_CAPABILITIES))} if plugin.uses_backbone else {}
    for member, allowed in members.items():
        declared = getattr(plugin, member)
        if isinstance(declared, str) or not set(declared) <= set(allowed):
            raise RunError(f"Its {member} must be a tuple out of {allowed}, not {declared!r}.")
    if not plugin.tasks:
        raise RunError("It lists no tasks.")
    for task in plugin.tasks:
        if method := missing_method(plugin, task):
            raise RunError(f"Its tasks hold {task}, which needs a method {method}.")
    overrides_of(plugin)
    options = flatten(chosen.options.model_dump())
    for name, values in plugin.search_space.items():
        if name not in options:
            raise unknown("option in its search_space:", name, options)
        for value in (values.low, values.high) if isinstance(values, Range) else values:
            with_options(chosen, {name: value})
