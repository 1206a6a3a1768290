"""Choosing the data set plugin that a user meant, and loading it."""

import pandas as pd
import pyarrow as pa

from recbench.core.errors import InputError
from recbench.core.notes import SENT, WARNING
from recbench.core.options import Choice
from recbench.core.registry import Registry
from recbench.data.files import FileDataset
from recbench.data.own import OwnFiles
from recbench.data.table import Dataset, Interactions
from recbench.readers.formats.files import files_at


def choose_dataset(choice: Choice, frames: dict[str, pd.DataFrame], registry: Registry) -> Dataset:
    """`frames` stand in for the options `path` and `items`."""
    plugin = registry.get("dataset", choice.name or _recognised(choice, registry))
    dataset: Dataset = plugin(plugin.Options.parse(choice.options, "dataset"))
    if frames:
        if not isinstance(dataset, FileDataset):
            raise InputError(f"The data set {dataset.name} takes no DataFrame.")
        dataset.frames = dict(frames)
    return dataset


def own_rows_warning(dataset: Dataset, endpoint_url: str) -> str | None:
    """What to say before rows are sent, unless they are surely those of a public data set."""
    is_public = type(dataset).__module__.startswith("recbench_plugins.")
    if isinstance(dataset, FileDataset):
        is_public &= not (dataset.frames or dataset.options.path or dataset.options.items)
    if is_public:
        return None
    return (
        f"{WARNING}: {SENT}, with their ids and titles, go to {endpoint_url}. "
        "Whoever runs that server can read and keep them."
    )


def load_dataset(dataset: Dataset) -> Interactions:
    data = dataset.load()
    # Arrow would keep the memory of the text that it read, several times the table's.
    pa.default_memory_pool().release_unused()
    data.notes += [note for account in dataset.accounts for note in account.notes()]
    return data


def _recognised(choice: Choice, registry: Registry) -> str:
    path = choice.options.get("path")
    names = {file.name for file in files_at(path)} if isinstance(path, str) else set()
    plugins = registry.of_kind("dataset")
    of_files = (name for name in plugins if issubclass(plugins[name], FileDataset))
    found = [name for name in of_files if plugins[name].recognises(names)]
    if len(found) > 1:
        raise InputError(f"{path} holds {', '.join(found)}. Name one's folder, or add --dataset.")
    return found[0] if found else OwnFiles.name
