"""The publishers' files. Counts are from their own READMEs and from the papers."""

import gzip
import json
import shutil

import pytest

from recbench import InputError
from support.files import described, load, rows, save


@pytest.mark.parametrize(
    ("folder", "dataset", "counts", "file_rows", "missing"),
    [
        ("ml-100k", "ml-100k", (100_000, 943, 1682), [100_000, 1682], None),
        ("ml-1m", "ml-1m", (366_301, 2187, 3564), [366_301, 3883], "not the whole"),
        ("ml-1m-no-timestamps", "ml-1m", (1_000_209, 6040, 3706), [1_000_209], "timestamps are"),
        ("ml-latest-small", "ml-latest", (100_836, 610, 9724), [100_836, 9742], None),
        ("hetrec2011-lastfm-2k", "lastfm", (92_834, 1892, 17_632), [92_834, 17_632], None),
        ("mind-small", "mind", (7542, 4637, 1916), [5000, 2000], None),
        ("gowalla", "gowalla", (10_000, 48, 6541), [10_000], None),
        ("epinions-tang", "epinions", (922_267, 22_164, 296_277), [922_267], "not Massa"),
        (
            "amazon-beauty-2014",
            "amazon-beauty",
            (198_502, 22_363, 12_101),
            [198_502, 12_101],
            "overall",
        ),
        ("amazon-sports-2014", "amazon-sports", (296_337, 35_598, 18_357), [35_598], "times and"),
        ("amazon-books-2014", "amazon-book", (1000, 996, 12), [1000, 1000], None),
        ("amazon-books-kaggle", "file", (1423 - 313, 1070, 122), [1110], "Left out 313"),
    ],
)
def test_each_folder_has_its_counts(shared_data, folder, dataset, counts, file_rows, missing):
    document = described(shared_data / folder)
    assert document["dataset"] == dataset
    assert (document["rows"], document["users"], document["items"]) == counts
    assert [file["rows"] for file in document["files"]] == file_rows
    assert missing in " ".join(document["notes"]) if missing else document["notes"] == []


def test_their_quirks_are_read_right(shared_data):
    assert load(shared_data / "ml-1m").titles["3845"].startswith("And God Created Woman (Et Dieu…")
    assert load(shared_data / "ml-100k").titles["543"] == "Misérables, Les (1995)"
    assert load(shared_data / "ml-latest-small").titles["7789"].startswith("11'09\"01 - September")
    assert described(shared_data / "epinions-tang")["duplicates"] == 9826
    beauty = load(shared_data / "amazon-beauty-2014/ratings_Beauty.csv")
    assert rows(beauty)[0] == ("A39HTATAQ9V7YF", "0205616461", 5, 1369699200)
    assert (len(beauty.events), beauty.events.item_id.isin(beauty.titles).sum()) == (29_997, 6591)


def test_a_folder_a_zip_and_a_gzip_read_alike(shared_data, tmp_path):
    folder = shared_data / "ml-latest-small"
    archive = shutil.make_archive(tmp_path / "ml", "zip", shared_data, "ml-latest-small")
    for file in folder.glob("*.csv"):
        save(tmp_path, gzip.compress(file.read_bytes(), 1), f"packed/{file.name}.gz")
    assert load(folder).key == load(archive).key == load(tmp_path / "packed").key


def test_item_rate_under_the_collm_protocol(run, shared_data):
    document = run("item-rate", data=shared_data / "ml-1m", split="collm").to_dict()
    assert document["rows"] == {"train": 33_891, "valid": 10_401, "test": 7331}
    auc, uauc = (result for result in document["results"] if result["slice"] == "all")
    assert (round(auc["clean"], 3), round(uauc["clean"], 3), uauc["users"]) == (0.708, 0.677, 224)


def test_the_memorization_papers_split(shared_data):
    ratings, titles = shared_data / "ml-1m-no-timestamps", str(shared_data / "ml-1m")
    document = described(ratings, items=titles, split={"name": "file-order"})
    assert [part["rows"] for part in document["split"]["parts"].values()] == [797_758, 0, 202_451]
    assert document["untitled_items"] == 0
    with pytest.raises(InputError, match="has no timestamps"):
        described(ratings, items=titles, split={"name": "global-time"})


# No publisher's file of the later editions may be shipped, so these follow its documentation.
USER, BOOK = "A1B2C3D4E5F6G7", "000255478X"
REVIEW = {"overall": 5.0, "reviewTime": "07 14, 2017", "reviewerID": USER, "asin": BOOK}
REVIEW |= {"summary": "Great", "unixReviewTime": 1500000000}
REVIEW_2023 = {"rating": 5.0, "title": "Great", "text": "…", "asin": "B0VARIANT1"}
REVIEW_2023 |= {"parent_asin": BOOK, "user_id": USER, "timestamp": 1500000000000}
META = {"category": ["Books"], "title": "Salt &amp; Sea", "asin": BOOK}
META_2023 = {"title": "Salt & Sea", "store": None, "details": {"Pages": 9}, "parent_asin": BOOK}


@pytest.mark.parametrize(
    ("name", "content", "metadata"),
    [
        ("ratings_Books.csv", f"{USER},{BOOK},5.0,1500000000", repr(META)),
        ("reviews_Books_5.json", json.dumps(REVIEW), repr(META)),
        ("Books.csv", f"{BOOK},{USER},5.0,1500000000", json.dumps(META)),
        ("Books_5.json", json.dumps(REVIEW), json.dumps(META)),
        (
            "Books.csv",
            f"user_id,parent_asin,rating,timestamp\n{USER},{BOOK},5.0,1500000000000",
            None,
        ),
        ("Books.jsonl", json.dumps(REVIEW_2023), None),
    ],
    ids=["2014 csv", "2014 reviews", "2018 csv", "2018 reviews", "2023 csv", "2023 reviews"],
)
def test_every_edition_of_amazon_gives_the_same_row(tmp_path, name, content, metadata):
    save(tmp_path, metadata or json.dumps(META_2023), f"meta_Books.json{'l' * (not metadata)}")
    path = save(tmp_path, gzip.compress(content.encode()), f"{name}.gz")
    for data in (load(tmp_path), load(path, name="amazon-book")):
        assert rows(data) == [(USER, BOOK, 5, 1500000000)]
        assert data.titles == {BOOK: "Salt & Sea"}
    assert rows(load(save(tmp_path, content, "renamed/export"))) == [(USER, BOOK, 5, 1500000000)]


def test_the_edition_orders_columns_whose_ids_do_not_tell(tmp_path):
    for name, pair in {"ratings_Books.csv": ("p", "q"), "Books.csv": ("q", "p")}.items():
        assert (
            rows(load(save(tmp_path, "p,q,5,1500000000\n", name), name="amazon-book"))[0][:2]
            == pair
        )
    with pytest.raises(InputError, match="could be in more than one column"):
        load(tmp_path / "Books.csv")


def test_a_folder_without_the_ratings_says_what_is_missing(tmp_path):
    save(tmp_path, "1::Heat::Crime\n", "movies.dat")
    with pytest.raises(InputError, match=r"has no ratings\.dat or ml-1m\.inter"):
        load(tmp_path, name="ml-1m")


def test_an_unknown_edition_is_answered_with_the_known_ones(tmp_path):
    with pytest.raises(InputError, match=r"'latest' for dataset\.edition.* 2014, 2018 or 2023"):
        load(tmp_path, name="amazon-book", edition="latest")


def test_sequences_take_the_titles_that_are_named(tmp_path):
    sequences = save(tmp_path, "1 7 8\n", "user_sequence.txt")
    assert rows(load(sequences)) == [("1", "7"), ("1", "8")]
    titles = save(tmp_path, "item,title\n7,Tent\n")
    assert load(sequences, items=str(titles)).titles == {"7": "Tent"}
