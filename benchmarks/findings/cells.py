"""How the manual writes a figure or a name in a table."""

import math
import re

from recbench.metrics.seeds import LEVEL

Table = list[dict[str, str]]


def number(value: float, sign: str = "") -> str:
    if math.isnan(value):
        return ""
    return re.sub(r"\b0\.", ".", f"{value:{sign}.3f}").replace("-", "−")


def estimate(value: float, low: float, high: float, p_holm: float = 1) -> str:
    if value == low == high == 0:
        return "0"
    bold = "**" * bool(p_holm < LEVEL)
    return f"{bold}{number(value, '+')}{bold} ({number(low, '+')}, {number(high, '+')})"


def as_code(name: str) -> str:
    """As the report names it, with only the plugin as code."""
    return re.sub(r"^\S+", r"`\g<0>`", name)
