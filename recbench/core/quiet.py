"""Keeping libraries' chatter out of a person's terminal, for the length of one run."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from recbench.core.progress import showing

_CHATTY = r"(huggingface_hub|lightning|mlflow|peft|recbole|sqlalchemy|torch|tqdm|transformers)\b"

PRIVATE_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # PEFT imports bitsandbytes, which on some CPUs would then fetch this from the hub, and run it.
    "LOCAL_KERNELS": f"kernels-community/quantization-bitsandbytes={os.devnull}",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # On a GPU, a plugin's own `from_pretrained` would fetch kernels from the hub, and run them.
    "USE_HUB_KERNELS": "NO",
}


@contextmanager
def quiet_libraries(progress: bool = False) -> Iterator[None]:
    """Logged errors still show, the Python warnings of recbench and plugins, and any `progress`."""
    keep_private()
    # Several libraries set their logger's level when imported; only this switch outlasts that.
    disabled_before = logging.root.manager.disable
    # It logs the traceback of each database error that it then raises.
    database, drop = logging.getLogger("mlflow.store.db.utils"), lambda _: False
    try:
        with showing(progress), warnings.catch_warnings():
            if not os.environ.get("RECBENCH_VERBOSE"):
                logging.disable(max(logging.WARNING, disabled_before))
                warnings.filterwarnings("ignore", module=_CHATTY)
                database.addFilter(drop)
            yield
    finally:
        logging.disable(disabled_before)
        database.removeFilter(drop)


def keep_private() -> None:
    """Stop libraries from using the network of their own accord. What the user has set stays."""
    unset = PRIVATE_ENVIRONMENT.keys() - os.environ.keys()
    os.environ.update({name: PRIVATE_ENVIRONMENT[name] for name in unset})
    # The hub's client reads its switch once, and a plugin or a script may have imported it.
    hub = sys.modules.get("huggingface_hub.constants")
    if hub and "HF_HUB_DISABLE_TELEMETRY" in unset:
        vars(hub)["HF_HUB_DISABLE_TELEMETRY"] = True
