"""How often does the interval over seeds hold a known effect?

Prints the tables of docs/concepts/statistics.md.

    PYTHONPATH=tests .venv/bin/python benchmarks/coverage.py

It takes about four minutes on one core.
"""

from dataclasses import replace

import numpy as np

from recbench.metrics.seeds import CLAIM_SEEDS
from support.simulation import NO_EFFECT, Trials, World, covered, significant, simulate

_DEFAULT = World()
_SEEDS_DOMINATE = World(user_sd=0.05, seed_sd=0.15)
_USERS_DOMINATE = World(user_sd=1, seed_sd=0.005)
_NEAR_CEILING = World(exposure=3)
_USERS_DOMINATE_NO_EFFECT = replace(NO_EFFECT, user_sd=1, seed_sd=0.005)

_SETTINGS = {
    "Default": (_DEFAULT, "auc", ("all", "seen", "unseen")),
    "No effect": (NO_EFFECT, "auc", ("all", "seen", "unseen")),
    "Seed noise dominates": (_SEEDS_DOMINATE, "auc", ("all", "seen")),
    "User noise dominates": (_USERS_DOMINATE, "auc", ("all", "seen")),
    "Near the ceiling": (_NEAR_CEILING, "auc", ("seen",)),
    "Catalogue redrawn too": (World(fixed_catalogue=False), "auc", ("all", "seen")),
    "UAUC": (_DEFAULT, "uauc", ("all", "seen")),
}
_SHOWN = ("all", "seen", "exposure")

# The numbers of users in all that leave about 30, 20, 10 and 6 to the slice's interval.
_USERS = {"all": (32, 21, 11, 6), "seen": (79, 53, 26, 16)}
_SMALL_SETTINGS = {
    "Default, `seen`": (_DEFAULT, "auc", "seen"),
    "Near the ceiling, `seen`": (_NEAR_CEILING, "auc", "seen"),
    "User noise dominates, `all`": (_USERS_DOMINATE, "auc", "all"),
    "The same with no effect": (_USERS_DOMINATE_NO_EFFECT, "auc", "all"),
}


def rate(trials: Trials, seeds: int = CLAIM_SEEDS) -> str:
    """Coverage, or where there is no effect, the share called significant."""
    estimates = trials.estimates(seeds)
    if trials.truth == 0:
        text = f"{significant(estimates):.1%} significant"
    else:
        text = f"{covered(estimates, trials.truth):.1%}"
    given = sum(each.ci is not None for each in estimates)
    return text if given == len(estimates) else f"{text} of {given}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def rates(slices: dict[str, Trials], seeds: int = CLAIM_SEEDS) -> list[str]:
    return [rate(slices[rows], seeds) if rows in slices else "" for rows in _SHOWN]


def seed_sd(trials: Trials) -> float:
    return np.sqrt(trials.draws[:, :, 0].var(axis=1, ddof=1).mean())


def main() -> None:
    found, columns = {}, [f"`{rows}`" for rows in _SHOWN]
    print_header("Setting", "True Δ", "sd between seeds", *columns)
    for name, setting in _SETTINGS.items():
        found[name] = slices = simulate(*setting)
        first = next(iter(slices.values()))
        print_row(name, f"{first.truth:.3f}", f"{seed_sd(first):.3f}", *rates(slices))

    print_header("Setting", "Seeds", *columns)
    for name in ("Default", "Seed noise dominates"):
        for seeds in (3, 2, 1):
            print_row(name, seeds, *rates(found[name], seeds))

    print_header("Setting", "30 users", "20 users", "10 users", "6 users")
    for name, (world, metric, rows) in _SMALL_SETTINGS.items():
        worlds = [replace(world, users=users) for users in _USERS[rows]]
        print_row(name, *(rate(simulate(each, metric, [rows])[rows]) for each in worlds))


if __name__ == "__main__":
    main()
