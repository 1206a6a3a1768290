"""Finding the public data sets, as the settings that name them."""

from pathlib import Path

from benchmarks.speed.timing import Unavailable
from recbench.core.options import Choice
from recbench.core.registry import Registry
from recbench.data.files import FileDataset
from recbench.data.loading import choose_dataset

# Where the tests find their copies.
_COPIES = Path(__file__).resolve().parents[3] / "shared" / "data"


def movielens_1m() -> dict[str, str]:
    return _found("ml-1m", _COPIES / "ml-1m-no-timestamps")


def titled_movielens_1m() -> dict[str, str]:
    """The tests' copy with titles and times holds only some of the ratings."""
    return _found("ml-1m", _COPIES / "ml-1m")


def beauty() -> dict[str, str]:
    return _found("amazon-beauty", _COPIES / "amazon-beauty-2014")


def _found(name: str, copy: Path) -> dict[str, str]:
    if copy.is_dir():
        return {"dataset.name": name, "dataset.path": str(copy)}
    dataset = choose_dataset(Choice(name=name), {}, Registry())
    assert isinstance(dataset, FileDataset)
    if not dataset.is_at_home():
        raise Unavailable(f"{name} is not in {dataset.home()}. Get it with `./run data {name}`.")
    return {"dataset.name": name}
