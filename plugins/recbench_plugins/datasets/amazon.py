"""Amazon reviews, by the McAuley lab, in the editions of 2014, 2018 and 2023."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

import recbench
from recbench.data import Download, FileDataset, Interactions

_FOLDERS = {
    2014: "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles/",
    2018: "https://mcauleylab.ucsd.edu/public_datasets/data/amazon_v2/",
    2023: "https://mcauleylab.ucsd.edu/public_datasets/data/amazon_2023/",
}
# In each edition's folder, a category's interactions and its metadata.
_DOWNLOADS = {
    2014: ("reviews_{}_5.json.gz", "meta_{}.json.gz"),
    2018: ("categoryFilesSmall/{}_5.json.gz", "metaFiles2/meta_{}.json.gz"),
    2023: ("benchmark/0core/rating_only/{}.csv.gz", "raw/meta_categories/meta_{}.jsonl.gz"),
}
_INTERACTIONS = {
    2014: ("reviews_{}_5.json", "reviews_{}.json", "ratings_{}.csv"),
    2018: ("{}_5.json", "{}.json", "{}.csv"),
    2023: ("{}.jsonl", "{}.csv"),
}
_SEQUENCES = "user_sequence.txt"


class Amazon(FileDataset):
    categories: ClassVar[Mapping[int, str]]
    """The category's name in each edition that has it. The first edition is the default."""
    md5_2023: ClassVar[str]
    unofficial_files: ClassVar[tuple[str, ...]] = ()
    licence = "The publisher states none, and asks to be cited."
    citation = (
        "2014: McAuley et al., Image-based Recommendations on Styles and Substitutes. 2018: Ni, Li "
        "and McAuley, Justifying Recommendations using Distantly-Labeled Reviews and Fine-Grained "
        "Aspects. 2023: Hou et al., Bridging Language and Items for Retrieval and Recommendation."
    )

    class Options(FileDataset.Options):
        edition: Literal[2014, 2018, 2023] | None = None
        """2014, 2018 or 2023. With --data, the files' names tell."""

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self.edition = options.edition or next(iter(self.categories))
        if self.edition not in self.categories:
            raise recbench.InputError(f"The {self.edition} edition has no {self.name}.")
        editions = [options.edition] if options.edition else list(self.categories)
        self.interaction_files = self._interaction_names(editions)
        self.title_files = [
            f"meta_{self.categories[edition]}.json{'l' * (edition == 2023)}" for edition in editions
        ]

    @classmethod
    def recognises(cls, names: set[str]) -> bool:
        """Not by a bare Books.csv, which is as likely a user's own list of titles."""
        known = {name.lower() for name in cls._interaction_names(list(cls.categories))}
        has_metadata = any(name.startswith("meta_") for name in names)
        return any("_" in name or has_metadata for name in names & known)

    @classmethod
    def _interaction_names(cls, editions: list[int]) -> list[str]:
        names = (name.format(cls.categories[e]) for e in editions for name in _INTERACTIONS[e])
        return [*dict.fromkeys(names), *cls.unofficial_files]

    def home(self) -> Path:
        return super().home() / str(self.edition)

    def downloads(self) -> list[Download]:
        folder, category = _FOLDERS[self.edition], self.categories[self.edition]
        reviews, meta = (folder + path.format(category) for path in _DOWNLOADS[self.edition])
        md5 = self.md5_2023 if self.edition == 2023 else None
        return [Download(Path(reviews).name, reviews, md5), Download(Path(meta).name, meta)]

    def positions(self, file_name: str) -> Mapping[str, int | Literal[False]]:
        """The 2018 edition alone puts the item first."""
        named_2018 = file_name == f"{self.categories.get(2018)}.csv".lower()
        item_first = self.options.edition == 2018 or (named_2018 and not self.options.edition)
        return {**super().positions(file_name), **({"item": 1, "user": 2} if item_first else {})}

    def load(self) -> Interactions:
        data = super().load()
        # Some titles of the 2018 edition are a product page's script.
        data.titles = {item: text for item, text in data.titles.items() if "getTime" not in text}
        if "rating" not in data.events and self.options.columns.rating is None:
            data.notes.append("The ratings are missing: these reviews have no field `overall`.")
        read = {account.source for account in self.accounts}
        others = (self.find(name) for name in self.interaction_files)
        if unread := [str(file) for file in others if file and str(file) not in read]:
            data.notes.append(f"{unread[0]} is there too. To read it instead, name it with --data.")
        return data


@recbench.register("dataset", "amazon-book")
class AmazonBook(Amazon):
    """Amazon's book reviews; by default the 2018 edition, which CoLLM used."""

    public_name = "Amazon Books"
    categories: ClassVar = dict.fromkeys((2018, 2014, 2023), "Books")
    md5_2023 = "9d5d693dae385efa9053961675e1f14a"


@recbench.register("dataset", "amazon-beauty")
class AmazonBeauty(Amazon):
    """Amazon's beauty reviews, an out-of-domain source."""

    public_name = "Amazon Beauty"
    categories: ClassVar = {2014: "Beauty", 2023: "Beauty_and_Personal_Care"}
    md5_2023 = "6b9dfce7fca70dd05e1bcf77c1953c40"


@recbench.register("dataset", "amazon-sports")
class AmazonSports(Amazon):
    """Amazon's sports reviews, an out-of-domain source."""

    public_name = "Amazon Sports and Outdoors"
    categories: ClassVar = dict.fromkeys((2014, 2018, 2023), "Sports_and_Outdoors")
    md5_2023 = "75e1dfbb3b3014fab914832b734922e6"
    unofficial_files = (_SEQUENCES,)

    def load(self) -> Interactions:
        """Some papers pass it on as a line for each user: the id, then the items in order."""
        main = self.find(*self.interaction_files)
        if main is None or main.name != _SEQUENCES:
            return super().load()
        # The publisher's metadata may lie beside it, but gives these lists no titles unasked.
        unread = {"rating": False} | ({} if self.options.items or self.frames else {"title": False})
        columns = self.options.columns.model_copy(update=unread)
        self.options = self.options.model_copy(update={"row": "sequence", "columns": columns})
        data = super().load()
        missing = "ratings and times" if data.titles else "ratings, times and titles"
        data.notes.append(
            f"{_SEQUENCES} is taken for Amazon-Sports, but is not the publisher's file: {missing} "
            "are missing."
        )
        return data
