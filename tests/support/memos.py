"""Pure lookups that the tests would repeat thousands of times."""

from copy import deepcopy
from functools import cache

import yaml
from lightning.fabric.utilities import registry


def remember_lookups(monkeypatch):
    """Every run parses its preset, RecBole its defaults, and each Trainer scans all packages."""
    load = yaml.load
    load_once = cache(load)

    def remembering(stream, Loader):
        if isinstance(stream, str | bytes):
            return deepcopy(load_once(stream, Loader))
        return load(stream, Loader)

    monkeypatch.setattr(yaml, "load", remembering)
    monkeypatch.setattr(registry, "entry_points", cache(registry.entry_points))
