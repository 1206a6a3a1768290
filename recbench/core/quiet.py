"""Keeping libraries' chatter out of a person's terminal, for the length of one run."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_CHATTY = r"(huggingface_hub|lightning|mlflow|peft|recbole|sqlalchemy|torch|transformers)(\.|$)"

PRIVATE_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # PEFT imports bitsandbytes, which on some CPUs would then fetch this from the hub, and run it.
    "LOCAL_KERNELS": f"kernels-community/quantization-bitsandbytes={os.devnull}",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Logged errors still show, and so do the Python warnings of recbench and of plugins."""
    keep_private()
    if os.environ.get("RECBENCH_VERBOSE"):
        yield
        return
    # Several libraries set their logger's level when imported; only this switch outlasts that.
    disabled_before = logging.root.manager.disable
    logging.disable(max(logging.WARNING, disabled_before))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=_CHATTY)
            yield
    finally:
        logging.disable(disabled_before)


def keep_private() -> None:
    """Stop libraries from using the network of their own accord. What the user has set stays."""
    unset = PRIVATE_ENVIRONMENT.keys() - os.environ.keys()
    os.environ.update({name: PRIVATE_ENVIRONMENT[name] for name in unset})
    # The hub's client reads its switch once, and a plugin or a script may have imported it.
    hub = sys.modules.get("huggingface_hub.constants")
    if hub and "HF_HUB_DISABLE_TELEMETRY" in unset:
        vars(hub)["HF_HUB_DISABLE_TELEMETRY"] = True
