"""Short names for the parts of a report, with all that is unusual or tells two apart."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

from recbench.core.digests import digest
from recbench.core.grouping import group_by
from recbench.core.places import is_place, short_places
from recbench.core.registry import Plugin, Registry
from recbench.leakage.scenario import Scenario
from recbench.llm.generative import GenerativeRecommender
from recbench.results.audit import AuditResult
from recbench.results.evaluation import EvalResult

Facts = dict[str, Any]

_TEXTS = ("prompt_template", "text")
_WORDING = {
    **dict.fromkeys(["dataset.name", "task.name", "split.name", "taught", "only"], "{}"),
    **dict.fromkeys(["template", "template.name"], "{}"),
    "stand_ins": "stand-ins",
    "channel": "{} channel",
    "trials": "{} trials",
    "adapter": "adapter {}",
}
_DIGESTS = {"fingerprint": "data", "protocol": "rows", "rows_digest": "training rows"}
_DIGESTS |= {"revision": "revision", "titles": "titles", "adapter_revision": "adapter revision"}
_SHARES = {"in_domain": "{:g}% in", "out_of_domain": "{:g}% out"}
_LONGEST_VALUE = 32
_OF_A_MODEL = ("prompt_template", "trials")
_OF_A_LEAK = ("taught", *_SHARES, "only", "stand_ins", "until", "template", "template.name")
_OF_ITS_TRAINING = ("text", "training.epochs", "channel")


def name_models(models: list[Facts]) -> list[str]:
    # An absent plugin may be a variant that has kept this class's prompt.
    return _named(models, _unusual("model", GenerativeRecommender, _OF_A_MODEL))


def name_leaks(leaks: list[Facts]) -> list[str]:
    return _named(leaks, _unusual("scenario", Scenario, (*_OF_A_LEAK, *_OF_ITS_TRAINING)))


def name_backbones(backbones: list[Facts], always: bool) -> list[str]:
    """Nothing where the report has only one."""
    used = [backbone for backbone in backbones if backbone]
    if len({digest(own) for own in used}) < 2 and not always:
        return [""] * len(backbones)
    names = iter(short_names(used))
    return [next(names) if own else "" for own in backbones]


def short_names(backbones: list[Facts]) -> list[str]:
    """Each without its owner or folder, unless that is all that tells two apart."""
    placed = [b | {"name": PurePath(b["name"]).name, "at": b["name"]} for b in backbones]
    return _named(placed, lambda backbone: ["adapter"] * ("adapter" in backbone))


def adapter_facts(result: EvalResult | AuditResult) -> Facts:
    if result.adapter is None:
        return {}
    return {"adapter": PurePath(result.adapter).name, "adapter_revision": result.adapter_revision}


def tell_apart(groups: list[Facts], always: Sequence[str] = ()) -> list[str]:
    """Words for the facts in `always`, and for as few others as make unequal groups differ."""
    telling = list(always)

    def kinds(keys: list[str]) -> int:
        return len({digest([group.get(key) for key in keys]) for group in groups})

    keys = dict.fromkeys(key for group in groups for key in group)
    for key in sorted(keys, key=lambda key: (not key.endswith(".name"), key in _DIGESTS)):
        if kinds([*telling, key]) > kinds(telling):
            telling.append(key)
    told = [{key: group[key] for key in telling if key in group} for group in groups]
    # A name stands in figures, where no later step could find a path among wrapped lines.
    places = short_places([v for own in told for k, v in own.items() if _is_place(k, v)])
    return [
        ", ".join(_word(k, places[v] if _is_place(k, v) else v) for k, v in own.items())
        for own in told
    ]


def is_epochs(option: str) -> bool:
    """Whatever the group of training options is called."""
    return option.rpartition(".")[2] == "epochs"


def excerpt(text: str) -> str:
    """A template's first words on one line, with a digest that tells it from any other.

    >>> excerpt("Liked: {history}.\\nWill they enjoy {title}?")[:-6]
    '“Liked history Will they…” '
    """
    words = " ".join(re.findall(r"\w+", text)[:4])
    return f"“{words[:30]}…” {digest(text)[:6]}"


def _unusual(
    kind: str, stand_in: type[Plugin], keys: Sequence[str]
) -> Callable[[Facts], list[str]]:
    """Finds those of the `keys` that are not at their plugin's default."""
    plugins = Registry().of_kind(kind)

    def among(facts: Facts) -> list[str]:
        options = plugins.get(facts["name"], stand_in).Options
        usual = {name: default for name, default, _ in options.describe()} | {"channel": "backbone"}
        return [key for key in keys if key in facts and facts[key] != usual.get(key)]

    return among


def _named(plugins: list[Facts], unusual: Callable[[Facts], list[str]]) -> list[str]:
    labels = [""] * len(plugins)
    for name, places in group_by(range(len(plugins)), lambda at: plugins[at]["name"]).items():
        namesakes = [plugins[at] for at in places]
        always = dict.fromkeys(key for plugin in namesakes for key in unusual(plugin))
        for at, words in zip(places, tell_apart(namesakes, list(always)), strict=True):
            labels[at] = f"{name} ({words})" if words else name
    return labels


def _is_place(key: str, value: Any) -> bool:
    is_text = isinstance(value, str) and key not in _TEXTS
    return is_text and (is_place(value) or (key == "sources" and "/" in value))


def _word(key: str, value: Any) -> str:
    if key in _SHARES and isinstance(value, int | float):
        return _SHARES[key].format(100 * value)
    if key in _TEXTS and isinstance(value, str):
        return f"{key.removesuffix('_template')} {excerpt(value)}"
    text = value if isinstance(value, str) else json.dumps(value)
    if key == "score_on":
        return "validation rows" if value == "valid" else "test rows"
    if is_epochs(key):
        return f"{key.removeprefix('training.').replace('.', ' ')} {text}"
    if key in _DIGESTS:
        return f"{_DIGESTS[key]} {text[:8]}"
    if key in _WORDING:
        return _WORDING[key].format(text)
    is_long = len(text) > _LONGEST_VALUE and text.startswith(("{", "["))
    return f"{key}={excerpt(text) if is_long else text}"
