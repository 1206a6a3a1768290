"""Keeping libraries' chatter out of a person's terminal, for the length of one run."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_CHATTY = r"(huggingface_hub|lightning|mlflow|peft|recbole|sqlalchemy|torch|transformers)(\.|$)"

PRIVATE_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Logged errors still show, and so do the Python warnings of recbench and of plugins."""
    for name, value in PRIVATE_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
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
