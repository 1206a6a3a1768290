"""Safe YAML without its surprises."""

import math
import re
from typing import Any, ClassVar

import yaml

from recbench.core.errors import InputError
from recbench.core.nesting import DEEPEST, require_shallow, too_deep

_TAG = "tag:yaml.org,2002:"
# Aliases of aliases let a few lines stand for billions.
_MOST_REPEATED = 1_000_000
# YAML 1.1 would read `yes` as true, `010` as 8, `1e-3` as text and `2020-01-01` as a date.
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?\d+(_\d+)*",
    "float": r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|\.inf)|\.nan",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[Any] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keys are text, and unique."""
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                problem = f"the key {key.value!r} is given twice, or is not a name"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


class _Dumper(yaml.SafeDumper):
    """Quotes any text that `_Loader` or another reader would take for something else."""


for _kind, _pattern in _PLAIN_VALUES.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor(_TAG + "int", lambda loader, node: int(node.value))


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        _require_modest(text, source)
        values = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"Cannot read {source}{line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"Cannot read {source}: {str(error).splitlines()[0]}.") from None
    # Aliases can stack what is shallow in the text.
    require_shallow(values, source)
    return values


def _require_modest(text: str | bytes, source: str) -> None:
    """Going by the parser's events, since building the values could take all stack or memory."""
    written = repeated = 0.0
    lengths: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            repeated += lengths.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            lengths[event.anchor] = len(event.value) + 1
            written += lengths[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            # Until it ends, an alias of it would repeat it without end.
            lengths[event.anchor] = math.inf
            opened.append((event.anchor, written + repeated))
            written += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            lengths[anchor] = written + repeated - start
        if len(opened) > DEEPEST:
            raise too_deep(source)
        if repeated > _MOST_REPEATED:
            raise InputError(
                f"Cannot read {source}: what its aliases (*NAME) repeat passes the limit of "
                f"{_MOST_REPEATED:,} characters."
            )


def dump_yaml(values: Any) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
