"""The four out-of-domain sources of *Benchmark Leakage Trap* that are not Amazon's."""

import pandas as pd

import recbench
from recbench.data import Download, FileDataset, Interactions

_CITE_ONLY = "The publisher states none, and asks to be cited."


class _BareQuotes(FileDataset.Options):
    quoting: bool = False
    """Whether quotes around a cell are dropped. The publisher's quotes are part of the text."""


@recbench.register("dataset", "epinions")
class Epinions(FileDataset):
    """Epinions product ratings, with no titles or times; an out-of-domain source."""

    public_name = "Epinions"
    interaction_files = ("ratings_data.txt",)
    licence = _CITE_ONLY
    citation = "Massa and Avesani, Trust-aware Recommender Systems, RecSys 2007."

    def downloads(self) -> list[Download]:
        """The publisher's own address is dead; this is the Cornac project's mirror."""
        address = "https://static.preferred.ai/cornac/datasets/epinions/ratings_data.zip"
        return [Download("ratings_data.zip", address)]

    def load(self) -> Interactions:
        data = super().load()
        if len(data.events) != 664_824:
            data.notes.append("This is not Massa and Avesani's crawl, which has 664,824 ratings.")
        return data


@recbench.register("dataset", "lastfm")
class LastFM(FileDataset):
    """The artists whom Last.fm users played (HetRec 2011); an out-of-domain source."""

    public_name = "HetRec 2011 Last.fm"
    interaction_files = ("user_artists.dat",)
    title_files = ("artists.dat",)
    licence = "Non-commercial use; readme.txt in the archive has the terms."
    citation = (
        "Cantador, Brusilovsky and Kuflik, Second Workshop on Information Heterogeneity and Fusion "
        "in Recommender Systems (HetRec 2011); and Last.fm."
    )
    Options = _BareQuotes

    def downloads(self) -> list[Download]:
        name = "hetrec2011-lastfm-2k.zip"
        address = f"https://files.grouplens.org/datasets/hetrec2011/{name}"
        return [Download(name, address, "296d61afe4e8632b173fc2dd3be20ce2")]


@recbench.register("dataset", "gowalla")
class Gowalla(FileDataset):
    """Gowalla check-ins, with coordinates but no place names; an out-of-domain source."""

    public_name = "Gowalla"
    interaction_files = ("loc-gowalla_totalCheckins.txt", "Gowalla_totalCheckins.txt")
    licence = _CITE_ONLY
    citation = (
        "Cho, Myers and Leskovec, Friendship and Mobility: User Movement in Location-Based Social "
        "Networks, KDD 2011."
    )

    def downloads(self) -> list[Download]:
        name = "loc-gowalla_totalCheckins.txt.gz"
        address = f"https://snap.stanford.edu/data/{name}"
        return [Download(name, address, "8ebd5ed2dd376d8982987c49429cb9f9")]

    def positions(self, file_name: str) -> dict[str, int]:
        return {"user": 1, "time": 2, "item": 5, "rating": False}


@recbench.register("dataset", "mind")
class Mind(FileDataset):
    """The clicks in MIND's news impressions; an out-of-domain source."""

    public_name = "MIND"
    interaction_files = ("behaviors.tsv",)
    licence = "Microsoft Research License Terms: non-commercial research, no distribution."
    citation = "Wu et al., MIND: A Large-scale Dataset for News Recommendation, ACL 2020."
    Options = _BareQuotes

    def downloads(self) -> list[Download]:
        page, md5 = "https://msnews.github.io/#Download", "bd6ae77fa15949653f39829e946d327c"
        return [Download("MINDsmall_train.zip", page, md5, by_hand=True)]

    def load(self) -> Interactions:
        if self.options.items or self.frames:
            raise recbench.InputError("MIND is read from its own behaviors.tsv and news.tsv alone.")
        clicks, news = self.clicks(), self.news()
        notes = ["news.tsv is missing, so no item has a title."] if news.empty else []
        return Interactions(clicks, news["title"].to_dict(), notes=notes)

    def clicks(self) -> pd.DataFrame:
        """`user_id, item_id, timestamp`, and the `history` that the user had at that time."""
        shown = self.read(*self.interaction_files, user=2, time=3, history=4, impressions=5)
        if shown is None:
            raise recbench.InputError("MIND is read from a file that is named behaviors.tsv.")
        shown = shown.astype(object).fillna("")
        times = pd.to_datetime(shown["time"], format="%m/%d/%Y %I:%M:%S %p", errors="coerce")
        faults = {
            "the time is not written like 11/12/2019 2:14:46 PM": times.isna(),
            "the impressions have no labels": ~shown["impressions"].str.contains(r"-[01]\b"),
        }
        for fault, lines in faults.items():
            if lines.any():
                raise recbench.InputError(f"behaviors.tsv, line {lines.idxmax()}: {fault}.")
        clicks = {
            "user_id": shown["user"],
            "item_id": shown["impressions"].str.findall(r"(\S+)-1\b"),
            "timestamp": (times - pd.Timestamp(0)).dt.total_seconds(),
            "history": shown["history"],
        }
        return pd.DataFrame(clicks).explode("item_id").dropna().reset_index(drop=True)

    def news(self) -> pd.DataFrame:
        """`category` and `title`, by id."""
        news = self.read("news.tsv", item=1, category=2, title=4)
        if news is None:
            news = pd.DataFrame(columns=["item", "category", "title"])
        return news.astype(object).fillna("").drop_duplicates("item").set_index("item")
