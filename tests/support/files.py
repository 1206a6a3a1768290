"""Loading files as the commands do."""

from recbench.core.registry import Registry
from recbench.data.loading import choose_dataset, load_dataset
from recbench.interop.description import describe_data
from recbench.settings import resolve_settings

REGISTRY = Registry()


def settings_for(path, options):
    named = {f"dataset.{key}": value for key, value in options.items() if key != "split"}
    return resolve_settings(
        None, {"dataset.path": path}, named | {"split": options.get("split", {})}
    )


def load(path, **options):
    return load_dataset(choose_dataset(settings_for(path, options).dataset, {}, REGISTRY))


def described(path, **options):
    return describe_data(settings_for(path, options), REGISTRY).to_dict()


def rows(data):
    return list(data.events.itertuples(index=False, name=None))


def save(folder, content, name="data.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
