"""Refusing a model that cannot fit in memory, before it tries."""

from recbench.core.errors import InputError
from recbench.data.rows import Rows
from recbench.model import Model


def check_memory(model: type[Model], rows: Rows) -> None:
    users, items = (rows.table[ids].nunique() for ids in ("user_id", "item_id"))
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
