"""Choosing the back end for a model."""

from pathlib import Path

from recbench.llm.backbone import Backbone
from recbench.llm.endpoint import Endpoint
from recbench.llm.writing import Writer


def open_writer(model: Backbone | Endpoint, device: str, cache: Path, seed: int) -> Writer:
    """`cache` is the folder of answered requests. No weights load, and nothing is sent, yet."""
    if isinstance(model, Endpoint):
        from recbench.llm.remote import EndpointWriter

        return EndpointWriter(model, cache, seed)
    from recbench.llm.local import LocalWriter

    return LocalWriter(model, device, cache, seed)
