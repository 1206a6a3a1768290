"""MovieLens, by GroupLens: Harper and Konstan, *The MovieLens Datasets: History and Context*."""

from importlib.metadata import distribution
from pathlib import Path

import recbench
from recbench.data import Interactions, read_atomic

_PUBLISHED = "eaa3753c087080a3550a9501a8c7205333dfea713de2b73247e34038c5121a40"


@recbench.register("dataset", "ml-100k")
class MovieLens100K(recbench.Dataset):
    """MovieLens-100K, from the copy that RecBole's package carries."""

    class Options(recbench.Options):
        path: str | None = None
        """A folder with ml-100k.inter and ml-100k.item, to read in place of RecBole's copy."""

    def load(self) -> Interactions:
        folder = self._folder()
        events = read_atomic(
            folder / "ml-100k.inter",
            {"user_id": str, "item_id": str, "rating": float, "timestamp": float},
        )
        items = read_atomic(folder / "ml-100k.item", {"item_id": str, "movie_title": str})
        items = items.drop_duplicates()
        if len(repeated := items.loc[items["item_id"].duplicated(), "item_id"]):
            raise recbench.InputError(
                f"{folder / 'ml-100k.item'} gives item {repeated.iloc[0]} more than one title."
            )
        data = Interactions(events, dict(zip(items["item_id"], items["movie_title"], strict=True)))
        if data.fingerprint != _PUBLISHED:
            data.notes.append(
                f"These {len(events):,} ratings are not the published MovieLens-100K."
            )
        return data

    def _folder(self) -> Path:
        if self.options.path is None:
            return Path(str(distribution("recbole").locate_file("recbole/dataset_example/ml-100k")))
        folder = Path(self.options.path).expanduser()
        if not (folder / "ml-100k.inter").is_file():
            raise recbench.InputError(
                f"{folder} is not a folder with ml-100k.inter and ml-100k.item, the RecBole "
                "atomic files that the data set ml-100k reads."
            )
        return folder
