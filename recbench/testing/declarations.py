"""Checks of what a plugin's class declares."""

from recbench.errors import InputError, RunError
from recbench.model import Model
from recbench.options import Options
from recbench.runs.tasks import TASKS


def check_options(options: Options) -> None:
    """A result's config.yaml holds the options as plain values, and must repeat the run."""
    fault = "Its options do not survive being saved in a config.yaml."
    try:
        read_back = options.parse(options.model_dump(mode="json"))
    except InputError as error:
        raise RunError(f"{fault} {error} Use numbers, text, lists and groups.") from None
    if read_back != options:
        raise RunError(f"{fault} They come back as: {read_back}.")


def check_members(plugin: type[Model]) -> None:
    for member, allowed in (("tasks", tuple(TASKS)), ("needs_ids", ("user_id", "item_id"))):
        declared = getattr(plugin, member)
        if isinstance(declared, str) or not set(declared) <= set(allowed):
            raise RunError(f"Its {member} must be a tuple out of {allowed}, not {declared!r}.")
    if not plugin.tasks:
        raise RunError("It lists no tasks.")
