"""The six real out-of-domain sources, on small files in their publishers' formats."""

import json
from collections import Counter

import pytest

from recbench import InputError
from recbench_plugins.scenarios._sources import draw
from support.files import save


def reviews(*rated):
    keys = ("reviewerID", "asin", "overall", "unixReviewTime")
    return "\n".join(json.dumps(dict(zip(keys, ("u", *each), strict=True))) for each in rated)


FILES = {
    "ratings_data.txt": " 1 30 5\n 1 10 2\n 2 10 4\n",
    "fm/user_artists.dat": "userID\tartistID\tweight\n2\t51\t90\n2\t52\t10\n3\t51\t5\n",
    "fm/artists.dat": 'id\tname\turl\n51\t"Heroes"\tx\n52\tBjörk\tx\n',
    "fm/tags.dat": "tagID\ttagValue\r\n1\trock\r\n2\télectro\r\n".encode("latin-1"),
    "fm/user_taggedartists.dat": "userID\tartistID\ttagID\n2\t51\t1\n2\t52\t1\n"
    "3\t52\t2\n4\t52\t2\n",
    "behaviors.tsv": "1\tU1\t11/12/2019 2:14:46 PM\tN1 N9\tN2-1 N1-0\n"
    "2\tU2\t11/13/2019 5:53:12 AM\t\tN1-1\n",
    "news.tsv": 'N1\tsports\tgolf\t"Ace" wins\tx\nN2\tnews\tworld\tRain &amp; wind\t\n',
    "reviews_Sports_and_Outdoors_5.json": reviews(("C", 1, 3), ("A", 5, 1), ("B", 2, 2)),
    "meta_Sports_and_Outdoors.json": "{'asin': 'A', 'title': 'Tent', 'brand': 'Peak', "
    "'price': 9.5, 'categories': [['Sports', 'Camping']]}\n"
    "{'asin': 'B', 'title': 'Rod', 'brand': 'Disliked'}\n{'asin': 'C', 'title': 'Stove'}\n",
    "ratings_Beauty.csv": "u,X,5.0,1400000000\nu,Y,3.0,1400000001\n",
    "loc-gowalla_totalCheckins.txt": "0\t2010-10-19T23:55:27Z\t30.2359\t-97.7951\t22\n"
    "0\t2010-10-18T22:17:43Z\t30.2691\t-97.7493\t42\n",
}
SPORTS = "Liked products: brand Peak category Camping price 9.5. Next product: "


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    for name, content in FILES.items():
        save(folder, content, name)
    return str(folder)


@pytest.mark.parametrize(
    ("name", "texts", "remark"),
    [
        ("epinions", ["Reviewed: item 30. Next item: item 10"], " (id-only records)"),
        (
            "lastfm",
            ['Tags: électro / rock. Another artist: "Heroes"', "Tags: rock. Another artist: Björk"],
            "",
        ),
        ("mind", ['Read: sports ""Ace" wins". Next story: Rain & wind'], ""),
        ("amazon-sports", [SPORTS + "Rod", SPORTS + "Stove"], ""),
        (
            "amazon-beauty",
            ["Liked products: product X. Next product: product Y"],
            " (id-only records)",
        ),
        (
            "gowalla",
            ["Check-ins: place 42 at 30.26 -97.74. Next place: place 22"],
            " (1 of 1 targets id-only)",
        ),
    ],
)
def test_each_sources_text(folder, name, texts, remark):
    records, said = draw(name, folder, len(texts), 2, seed=0)
    assert sorted(record.prompt.text() + record.target for record in records) == sorted(texts)
    assert said == name + remark


def test_a_short_source_is_resampled_evenly_and_says_so(folder):
    records, said = draw("lastfm", folder, 7, 2, seed=0)
    assert sorted(Counter(records).values()) == [3, 4]
    assert said == "lastfm (resampled from 2 records)"
    assert draw("lastfm", folder, 3, 2, seed=0)[0] == records[:3]


def test_a_missing_source_is_never_replaced(tmp_path):
    with pytest.raises(InputError, match=r"has no behaviors\.tsv.*recbench data mind"):
        draw("mind", str(tmp_path), 1, 2, seed=0)


def test_the_real_sources_take_the_place_of_the_stand_ins(run, shared_data):
    evaluation = run("tallrec", "mixed", {"leak.sources": shared_data})
    document = evaluation.to_dict()
    sources = [
        "in-domain",
        "epinions",
        "lastfm",
        "mind",
        "amazon-sports",
        "amazon-beauty",
        "gowalla",
    ]
    assert document["leak_records"] == dict.fromkeys(sources, 48)
    notes = " ".join(document["notes"])
    assert "amazon-sports (id-only records)" in notes
    assert "stand-in" not in notes
    assert "is a positive control" not in notes


def test_last_fms_context_is_the_most_played_other_artist(tmp_path):
    for name in [name for name in FILES if name.startswith("fm/")]:
        save(tmp_path, FILES[name], name)
    for plays, tags in (((9, 10), "électro / rock"), ((10, 9), "rock")):
        rows = "userID\tartistID\tweight\n2\t51\t{}\n2\t52\t{}\n2\t53\t1\n".format(*plays)
        save(tmp_path, rows, "fm/user_artists.dat")
        contexts = {r.target: r.prompt.history for r in draw("lastfm", str(tmp_path), 3, 1, 0)[0]}
        assert contexts[" artist 53"] == (tags,)
