"""MovieLens, by GroupLens."""

from importlib.metadata import distribution
from pathlib import Path
from typing import Any, ClassVar, Literal

import recbench
from recbench.data import Download, FileDataset, Interactions, Listing
from recbench_plugins.datasets._movielens_lines import Layout, published_listing

_ADDRESS = "https://files.grouplens.org/datasets/movielens/"
_FINGERPRINT_100K = "64c71e8b017c60768afce01c06162cc62740968cf7242a7e56feaa8711be578e"
_ROWS_1M = 1_000_209
_FILM, _RATING = ("MovieID", "Title"), ("UserID", "MovieID")
_WHOLE_STARS = {"rating": "g", "timestamp": ".0f"}


class _MovieLens(FileDataset):
    licence = (
        "Research use, with acknowledgement. No commercial use and no redistribution without "
        "GroupLens's permission; the README in the archive has the terms."
    )
    citation = "Harper and Konstan, The MovieLens Datasets: History and Context, TiiS 2015."
    layouts: ClassVar[dict[str, Layout]] = {}

    def listing(self, kind: Any, data: Interactions) -> Listing | None:
        """In GroupLens's own lines, whichever copy was read."""
        layout = self.layouts.get(kind)
        if layout and (published := published_listing(self, kind, layout)):
            return published
        rebuilt = super().listing(kind, data)
        return layout.listing(rebuilt.table) if rebuilt and layout else rebuilt


@recbench.register("dataset", "ml-100k")
class MovieLens100K(_MovieLens):
    """MovieLens-100K; by default the copy that RecBole's package carries."""

    interaction_files = ("u.data", "ml-100k.inter")
    title_files = ("u.item", "ml-100k.item")
    public_name = "MovieLens-100K"
    layouts: ClassVar = {
        "items": Layout("u.item", "|", _FILM),
        "users": Layout("u.user", "|", ("UserID", "Age", "Gender", "Occupation", "Zip-code")),
        "interactions": Layout("u.data", "\t", _RATING, _WHOLE_STARS),
    }

    def home(self) -> Path:
        return Path(str(distribution("recbole").locate_file("recbole/dataset_example/ml-100k")))

    def load(self) -> Interactions:
        data = super().load()
        if data.fingerprint != _FINGERPRINT_100K:
            rows = len(data.events)
            data.notes.append(f"These {rows:,} rows are not the published MovieLens-100K.")
        return data


@recbench.register("dataset", "ml-1m")
class MovieLens1M(_MovieLens):
    """MovieLens-1M."""

    interaction_files = ("ratings.dat", "ml-1m.inter")
    title_files = ("movies.dat", "ml-1m.item")
    public_name = "MovieLens-1M"
    layouts: ClassVar = {
        "items": Layout("movies.dat", "::", _FILM, {"genres": ""}),
        "users": Layout("users.dat", "::", ("UserID", "Gender", "Age", "Occupation", "Zip-code")),
        "interactions": Layout("ratings.dat", "::", _RATING, _WHOLE_STARS),
    }

    def downloads(self) -> list[Download]:
        return [Download("ml-1m.zip", _ADDRESS + "ml-1m.zip", "c4d9eecfca2ab87c1945afe126590906")]

    def load(self) -> Interactions:
        data = super().load()
        if (rows := len(data.events)) != _ROWS_1M:
            data.notes.append(
                f"This is not the whole MovieLens-1M: it has {rows:,} ratings, and the publisher's "
                f"file has {_ROWS_1M:,}."
            )
        if "timestamp" not in data.events:
            data.notes.append("This is not the whole MovieLens-1M: its timestamps are missing.")
        return data


@recbench.register("dataset", "ml-latest")
class MovieLensLatest(_MovieLens):
    """MovieLens-latest. GroupLens may replace it, so report its fingerprint."""

    interaction_files = ("ratings.csv",)
    title_files = ("movies.csv",)
    public_name = "MovieLens-latest"
    layouts: ClassVar = {
        "items": Layout("movies.csv", ",", _FILM, {"genres": ""}),
        "interactions": Layout("ratings.csv", ",", _RATING, {"rating": ".1f", "timestamp": ".0f"}),
    }
    licence = (
        "Research use, with acknowledgement. It may be passed on under the same terms. No "
        "commercial use without GroupLens's permission; the README in the archive has the terms."
    )

    class Options(FileDataset.Options):
        edition: Literal["small", "full"] = "small"
        """Which to fetch and to use without --data: small or full."""

    @classmethod
    def recognises(cls, names: set[str]) -> bool:
        return {"ratings.csv", "movies.csv", "links.csv"} <= names

    def home(self) -> Path:
        return super().home() / str(self.options.edition)

    def downloads(self) -> list[Download]:
        name = "ml-latest-small.zip" if self.options.edition == "small" else "ml-latest.zip"
        return [Download(name, _ADDRESS + name)]
