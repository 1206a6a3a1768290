"""The papers' own figures, matched to ours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import PurePath
from typing import Any

from recbench.analysis.conditions import Condition
from recbench.analysis.effects import Effect
from recbench.core.strict_yaml import parse_yaml

MOVIELENS = ("ml-100k", "ml-1m")
_USUAL_BACKBONE = "Vicuna-7B"
_DATA = {"ml-1m": "ML-1M", "amazon-book": "Amazon-Book"}


@dataclass(frozen=True)
class Beside:
    """A published pair of scores, and ours; None where none of our runs has its backbone."""

    line: dict[str, Any]
    metric: str
    ours: Effect | None

    @property
    def source(self) -> str:
        line = self.line
        tables = "Tables" if "-" in str(line["table"]) else "Table"
        return f"{tables} {line['table']}: {_DATA[line['dataset']]}, {line['backbone']}"


@cache
def paper() -> dict[str, Any]:
    document, usual = _read("leakage"), {"backbone": _USUAL_BACKBONE, "slice": "all"}
    return {**document, "figures": [usual | line for line in document["figures"]]}


@cache
def memorization_paper() -> dict[str, Any]:
    return _read("memorization")


def memorization_line(backbone: str) -> dict[str, Any] | None:
    """The longest name that fits, since that of GPT-4o mini holds GPT-4o's."""
    name = _plain(PurePath(backbone).name)
    llms = (line for line in memorization_paper()["figures"] if "coverage" in line)
    fitting = (line for line in llms if _plain(line["name"]) in name)
    return max(fitting, key=lambda line: len(line["name"]), default=None)


def follows_memorization_paper(condition: Condition) -> bool:
    """Its protocol: no leak, and the whole of MovieLens ranked on the file-order split."""
    result, settings = condition.result, condition.result.settings
    is_whole = result.ranks and not (settings.task.candidates or condition.has_leak)
    is_whole &= not settings.task.users
    is_its_test = settings.split.name == "file-order" and settings.score_on == "test"
    return is_whole and is_its_test and result.dataset in MOVIELENS


def _read(name: str) -> dict[str, Any]:
    file = resources.files("recbench_configs") / "published" / f"{name}.yaml"
    return dict(parse_yaml(file.read_bytes(), "the published figures"))


def beside_published(effects: Sequence[Effect]) -> list[Beside]:
    """A backbone that the paper lacks stands beside Vicuna, and other data beside ML-1M."""
    matched, unmatched = [], []
    for effect in effects:
        lines = [line for line in paper()["figures"] if _is_about(line, effect)]
        name = _plain(effect.condition.result.backbone or "")
        own = [line for line in lines if _plain(line["backbone"]) in name]
        own = own or [line for line in lines if line["backbone"] == _USUAL_BACKBONE]
        matched += [Beside(line, effect.metric, effect) for line in own]
        unmatched += [Beside(line, effect.metric, None) for line in lines if line not in own]
    if len({each.ours.condition.result.backbone for each in matched if each.ours}) > 1:
        for other in unmatched:
            if not any((each.line, each.metric) == (other.line, other.metric) for each in matched):
                matched.append(other)
    return matched


def _is_about(line: dict[str, Any], effect: Effect) -> bool:
    result = effect.condition.result
    dataset = "amazon-book" if result.dataset == "amazon-book" else "ml-1m"
    ours = result.model, _papers_name(effect.condition), dataset, effect.slice
    theirs = line["model"], line["leak"], line["dataset"], line["slice"]
    is_tested = result.settings.score_on == "test"
    return ours == theirs and is_tested and effect.metric in ("auc", "uauc")


def _papers_name(condition: Condition) -> str | None:
    """A mix is known by its shares, since options can turn one into another."""
    leak, mixes = condition.facts["leak"], paper()["leaks"]
    if leak["name"] not in mixes or leak["channel"] != "backbone" or {"only", "until"} & {*leak}:
        return None
    shares = [leak.get("in_domain"), leak.get("out_of_domain", 0.0)]
    return next((name for name, theirs in mixes.items() if theirs == shares), None)


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
