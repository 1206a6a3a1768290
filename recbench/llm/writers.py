"""Choosing the back end for a model."""

from pathlib import Path

from recbench.llm.backbone import Backbone
from recbench.llm.endpoint import Endpoint
from recbench.llm.precision import check_backbone
from recbench.llm.writing import Writer
from recbench.stages.cache import StageCache


def open_writer(model: Backbone | Endpoint, device: str, cache: Path, seed: int) -> Writer:
    """`cache` is the folder of answered requests.

    Nothing is sent yet, and weights load only to check a reduced precision.
    """
    if isinstance(model, Endpoint):
        from recbench.llm.remote import EndpointWriter

        return EndpointWriter(model, cache, seed)
    from recbench.llm.local import LocalWriter
    from recbench.training.devices import choose_device

    chosen = choose_device(device)
    stages = StageCache(cache.with_name("stages"), {"device": chosen.arithmetic})
    check_backbone(model, chosen.name, stages)
    return LocalWriter(model, device, cache, seed)
