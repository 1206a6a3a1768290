"""Rows that hold sequences give each event once and in order, whichever form they have."""

import csv
import io
import json
import random
import re

import numpy as np
import pandas as pd
import pytest

from recbench import InputError
from recbench.data.options import SplitOptions
from recbench.data.splits import split_events
from support.files import load, save

USERS = {
    str(user): random.Random(user).sample(range(1, 60), length)
    for user, length in enumerate([5, 9, 6, 12, 7, 8], 1)
}
RECBOLE = "user_id:token item_id_list:token_seq item_id:token"
DAY = 86_400


def table(header, rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header.split(), *rows] if header else rows)
    return text.getvalue()


def spaced(items, separator=" "):
    return separator.join(map(str, items))


def lines(users, after_user=" ", separator=" "):
    return "".join(f"{user}{after_user}{spaced(own, separator)}\n" for user, own in users.items())


def cut(users, start, end):
    return {user: items[start:end] for user, items in users.items()}


def windows(users, header, row, width=3, name="{}.csv", separator=",", order=list):
    """Ready files with a row for each event but a user's first. `row` also gets its place."""
    parts = {"train": [], "valid": [], "test": []}
    for user, items in users.items():
        for at in range(1, len(items)):
            part = {1: "test", 2: "valid"}.get(len(items) - at, "train")
            parts[part].append(row(user, items[max(0, at - width) : at], items[at], at))
    return {name.format(part): table(header, order(own), separator) for part, own in parts.items()}


def plain_row(user, history, item, at):
    return user, history, item


def recbole(users, **how):
    def row(user, history, item, at):
        return user, spaced(history), item

    return windows(users, RECBOLE, row, name="Kites.{}.inter", separator="\t", **how)


def d3(users, **how):
    """Three events share each day."""
    header = (
        "user_id history_item_id item_id history_item_title item_title history_rating rating "
        "history_timestamp timestamp"
    )

    def row(user, history, item, at):
        *times, time = (1_500_000_000 + own // 3 * DAY for own in range(at - len(history), at + 1))
        *titles, title = (f"Kite {own}, Ann's" for own in [*history, item])
        return user, history, item, titles, title, [4.0] * len(history), 4.0, times, time

    return windows(users, header, row, name="{}/Kites_5_2020-2021.csv", **how)


def padded(users, pad):
    return windows(users, "user_id seq next", lambda u, history, item, _: (u, pad(history), item))


def shuffled(rows):
    return random.Random(0).sample(rows, len(rows))


def newest_first(rows):
    return rows[::-1]


FORMS = {
    "P5": lambda users: {"sequential_data.txt": lines(users), "datamaps.json": "{}"},
    "a tab, then commas": lambda users: {"users.txt": lines(users, "\t", ",")},
    "a colon, then commas": lambda users: {"users.txt": lines(users, ":", ",")},
    "LightGCN": lambda users: {
        "train.txt": lines(cut(users, 0, -1)),
        "test.txt": lines(cut(users, -1, None)),
    },
    "each part repeats the one before": lambda users: {
        f"{part}.txt": lines(cut(users, 0, end))
        for part, end in {"train": -2, "valid": -1, "test": None}.items()
    },
    "LC-Rec": lambda users: {"Kites.inter.json": json.dumps(users), "Kites.index.json": "{}"},
    "JSON lines": lambda users: {
        "users.jsonl": spaced((json.dumps({"user": u, "items": i}) for u, i in users.items()), "\n")
    },
    "a list in the item cell": lambda users: {"lists.csv": table("user item", users.items())},
    "NumPy's lists": lambda users: {
        "lists.csv": table("user item", [(u, np.array(items)) for u, items in users.items()])
    },
    "bare lists": lambda users: {
        "lists.csv": table("user item", [(u, spaced(items, "^")) for u, items in users.items()])
    },
    "Parquet": lambda users: {
        "lists.parquet": pd.DataFrame(users.items(), columns=["user", "item"]).to_parquet()
    },
    "one time for a whole list": lambda users: {
        "lists.csv": table("user item_ids timestamp", [(*own, 10**9) for own in users.items()])
    },
    "windows that end with their target": lambda users: windows(
        users, "user_id item_ids timestamp", lambda u, past, i, at: (u, [*past, i], 10**9 + at // 2)
    ),
    "RecBole": lambda users: recbole(users, width=50),
    "RecBole, cut and newest first": lambda users: recbole(users, order=newest_first),
    "RecBole, cut and shuffled": lambda users: recbole(users, order=shuffled),
    "D3": d3,
    "D3, shuffled": lambda users: d3(users, order=shuffled),
    "a history and one time": lambda users: windows(
        users, "user prev_items item timestamp", lambda u, past, i, at: (u, past, i, 10**9 + at)
    ),
    "histories that begin with the newest": lambda users: windows(
        users, "user history item", lambda u, history, item, _: (u, history[::-1], item)
    ),
    "targets that became floats": lambda users: windows(
        users, "user history item", lambda u, history, item, _: (u, history, float(item))
    ),
    "zeros in front": lambda users: padded(users, lambda own: [0] * (3 - len(own)) + own),
    "one zero in front": lambda users: padded(users, lambda own: [0, *own]),
    "zeros up to a least length": lambda users: windows(
        users, "user history item", lambda u, own, i, at: (u, [0] * (3 - len(own)) + own, i), 50
    ),
    "padding that never repeats": lambda users: windows(
        users, "user history item", lambda u, own, i, at: (u, [60, *own][-2:], i), 2
    ),
    "a history of an unknown name": lambda users: windows(users, "user context item", plain_row),
    "a history called item": lambda users: windows(users, "user item target", plain_row),
    "JSON lists with the user first": lambda users: {
        "lists.json": json.dumps([[int(user), *items] for user, items in users.items()])
    },
    "tensors": lambda users: {
        "lists.csv": table("user item", [(u, f"tensor({items})") for u, items in users.items()])
    },
    "lists that NumPy wraps": lambda users: {
        "lists.csv": table(
            "user item", [(u, np.array2string(np.array(own), 12)) for u, own in users.items()]
        )
    },
    "the next id behind": lambda users: padded(users, lambda own: own + [60] * (3 - len(own))),
}


def read(folder, files, **options):
    for name, content in files.items():
        save(folder, content, name)
    return load(folder, **options)


def in_order(data):
    """Each user's items as histories and targets have them. The last must be the test item."""
    options = SplitOptions(name=None if "part" in data.events else "leave-one-out", repeats="keep")
    users = split_events(data, options, None, None).events.groupby("user_id", observed=True)
    assert all(
        (own.part == "test").tolist()[::-1] == [1] + [0] * (len(own) - 1) for _, own in users
    )
    return {user: own.item_id.astype(int).tolist() for user, own in users}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", FORMS)
def test_random_sequences_are_read_back_from_every_form(tmp_path, form, seed):
    """Items may repeat. Shuffled rows are then open to several orders, so those have none."""
    draw = random.Random(f"{form} {seed}")
    pick = draw.sample if "shuffled" in form else lambda items, k: draw.choices(items, k=k)
    lengths = enumerate(draw.sample(range(5, 16), 6), 1)
    users = {str(user): pick(range(1, 25), length) for user, length in lengths}
    assert in_order(read(tmp_path, FORMS[form](users))) == users


def test_a_history_brings_its_own_titles_ratings_and_times(tmp_path):
    data = read(tmp_path, d3({"u": [7, 8, 9, 10, 11]}))
    assert data.titles == {str(item): f"Kite {item}, Ann's" for item in range(7, 12)}
    assert data.events.iloc[0].tolist() == ["u", "7", 4, 1_500_000_000, "train"]


def test_lc_recs_titles_are_found_beside_its_lists(tmp_path):
    titles = json.dumps({item: {"title": f"Kite {item}", "brand": "B"} for item in range(60)})
    data = read(tmp_path, FORMS["LC-Rec"](USERS) | {"Kites.item.json": titles})
    assert data.titles == {str(item): f"Kite {item}" for own in USERS.values() for item in own}


def test_an_array_of_lists_numbers_its_users(tmp_path):
    data = read(tmp_path, {"lists.json": json.dumps(list(USERS.values()))})
    assert list(in_order(data).values()) == list(USERS.values())


def test_lists_that_do_not_overlap_are_sessions(tmp_path):
    rows = [(u, own[at : at + 4]) for u, own in USERS.items() for at in range(0, len(own), 4)]
    assert in_order(read(tmp_path, {"sessions.csv": table("user item_ids", rows)})) == USERS


def test_a_history_that_reaches_further_back_keeps_its_order(tmp_path):
    rows = [("u", [3], 4, 10**9), ("u", [1, 2, 3, 4], 5, 10**9 + DAY)]
    data = read(tmp_path, {"rows.csv": table("user history item timestamp", rows)})
    assert in_order(data) == {"u": [1, 2, 3, 4, 5]}


def test_training_never_gets_what_follows_a_held_out_row(tmp_path):
    rows = {"train": ("u", [1], 2), "valid": ("u", [1, 2], 3), "test": ("u", [1, 2, 3, 4], 5)}
    files = {f"{part}.csv": table("user history item", [row]) for part, row in rows.items()}
    data = read(tmp_path, files)
    assert in_order(data) == {"u": [1, 2, 3, 5]}
    assert "training must not see them" in data.notes[0]


@pytest.mark.parametrize(
    ("files", "advice", "options", "expected"),
    [
        ({"a.txt": lines(cut(USERS, 0, 4))}, "row=sequence", {"row": "sequence"}, cut(USERS, 0, 4)),
        (
            {"a.csv": table("user context item", [(u, s[:-1], s[-1]) for u, s in USERS.items()])},
            "columns.history=2",
            {"columns": {"history": 2}},
            USERS,
        ),
        (
            windows(USERS, "user seq bought", plain_row),
            "columns.item=3",
            {"columns": {"item": 3}},
            USERS,
        ),
        (
            windows(USERS, "user history item rating", lambda u, past, i, _: (u, past, i, 5)),
            "columns.rating=false",
            {"columns": {"rating": False}},
            USERS,
        ),
    ],
    ids=["lines of one length", "an unknown history", "an unknown target", "unrated histories"],
)
def test_a_doubt_names_the_option_that_settles_it(tmp_path, files, advice, options, expected):
    try:
        said = " ".join(read(tmp_path, files).notes)
    except InputError as refusal:
        said = str(refusal)
    assert f"dataset.{advice}" in said
    assert in_order(load(tmp_path, **options)) == expected


@pytest.mark.parametrize("save_as", ["to_parquet", "to_json"])
def test_an_unknown_history_is_pointed_out_in_any_format(tmp_path, save_as):
    frame = pd.DataFrame({"user": ["u"], "context": [[1, 2, 3]], "item": [4]})
    assert "columns.history=2" in read(tmp_path, {"rows": getattr(frame, save_as)()}).notes[0]


def test_lines_of_amazons_ids_are_not_cut_to_their_first_item(tmp_path):
    users = {f"A1B2C3D4E{n}": [f"B00000{n}00{at}" for at in range(4)] for n in range(3)}
    with pytest.raises(InputError, match="row=sequence"):
        read(tmp_path, {"a.txt": lines(users)})
    assert len(load(tmp_path, row="sequence").events) == 12


def test_lines_of_two_lengths_are_sequences_unless_they_may_hold_ratings(tmp_path):
    users = {"1": [21, 35, 12, 9], "2": [12, 40, 9], "3": [35, 21, 17, 40]}
    assert in_order(read(tmp_path, {"a.txt": lines(users)})) == users
    with pytest.raises(InputError, match="row=sequence"):
        read(tmp_path, {"a.txt": "1 21 5\n2 12\n3 35 4\n"})


def test_json_columns_of_unknown_names_are_not_two_users(tmp_path):
    with pytest.raises(InputError, match=r"columns\.user=NAME.*row=sequence"):
        read(tmp_path, {"a.json": json.dumps({"who": [1, 1, 2], "what": [7, 8, 7]})})
    assert load(tmp_path, row="sequence").events.user_id.tolist() == ["who"] * 3 + ["what"] * 3


def test_ids_of_several_parts_are_not_taken_for_sequences(tmp_path):
    ids = ["[4, 1, 0]", "[7, 2, 0]"] * 3
    rated = table("user item rating", [(at // 2, item, 5) for at, item in enumerate(ids)])
    assert read(tmp_path, {"a.csv": rated}).events.item_id.tolist() == ids
    with pytest.raises(InputError, match="row=event"):
        load(tmp_path, columns={"rating": False})


@pytest.mark.parametrize("text", ["u,7 8 9\nv,9 7 5\n", "u,oak|elm|ash\nv,ash|oak|fir\n"])
def test_bare_lists_of_one_length_are_lists_where_each_user_has_one(tmp_path, text):
    events = read(tmp_path, {"a.csv": "user,item\n" + text}).events
    assert events.item_id.tolist() == re.findall(r"\d|\w{3}", text)


def test_a_test_file_follows_its_training_file_in_taking_cells_for_ids(tmp_path):
    files = {
        "train.csv": "user,item\nu,1|2\nu,3|1\nv,2|1\n",
        "test.csv": "user,item\nu,2|1\nv,1|2\n",
    }
    assert read(tmp_path, files).events.item_id.tolist() == ["1|2", "3|1", "2|1", "2|1", "1|2"]


def test_a_row_that_is_saved_twice_does_not_become_the_last_event(tmp_path):
    rows = [("u", [1], 2), ("u", [1, 2], 3), ("u", [2, 3], 4), ("u", [1], 2)]
    data = read(tmp_path, {"a.csv": table("user history item", rows)})
    assert in_order(data) == {"u": [1, 2, 3, 4]}
    assert "count only once" in data.notes[0]


def test_a_column_of_previous_items_adds_no_event(tmp_path):
    rows = [("u", 0, 7), ("u", 7, 8), ("u", 8, 9), ("v", 0, 8), ("v", 8, 7), ("v", 7, 9)]
    data = read(tmp_path, {"a.csv": table("user prev_item_id item", rows)})
    assert in_order(data) == {"u": [7, 8, 9], "v": [8, 7, 9]}


def test_an_item_that_several_users_begin_with_is_no_padding(tmp_path):
    users = {"u": [0, 1, 2, 3], "v": [0, 2, 1, 4], "w": [3, 4, 1, 2]}
    rows = [(u, own[at - 2 : at], own[at]) for u, own in users.items() for at in (2, 3)]
    assert in_order(read(tmp_path, {"a.csv": table("user history item", rows)})) == users
    users = {"1": [0, 11, 12], "2": [0, 12, 13, 14], "3": [0, 11, 13, 14, 15]}
    assert in_order(read(tmp_path, {"a.csv": lines(users)})) == users


def test_newest_first_histories_of_very_few_items_are_recognized(tmp_path):
    users = {"u": [1, 2, 1, 2, 1, 3, 1, 2, 1], "v": [2, 1, 2, 1, 2, 3, 2, 1, 2]}
    files = windows(users, "user history item", lambda u, own, i, at: (u, own[::-1], i), 2)
    assert "newest item first" in read(tmp_path, files).notes[0]


def test_pairs_in_a_list_are_not_one_item(tmp_path):
    with pytest.raises(InputError, match="holds more than plain values"):
        read(tmp_path, {"a.csv": table("user item", [("u", [(7, 5), (8, 4)]), ("v", [(9, 3)])])})


def test_lines_that_may_have_no_user_are_pointed_out(tmp_path):
    data = read(tmp_path, {"a.txt": "5 2 9\n2 7 1 4\n9 5 3 8 6\n1 3\n"})
    assert "put a user in front of each" in data.notes[0]


@pytest.mark.parametrize("cell", ["[1, 2, 3", "[1 2 ... 8 9]", "[[1, 5], [2, 4]]"])
def test_a_list_that_is_not_whole_and_plain_is_refused(tmp_path, cell):
    with pytest.raises(InputError, match="line 3: the list is cut short"):
        read(tmp_path, {"lists.csv": table("user item", [("u", [4, 5, 6]), ("v", cell)])})


def test_real_windows_with_gaps_keep_every_target_and_the_order_of_its_window(shared_data):
    folder = shared_data / "amazon-books-2018-sequences"
    data = load(folder)
    events = split_events(data, SplitOptions(), None, None).events
    found = events.item_id.astype(str).groupby(events.user_id, observed=True).agg(" ".join)
    for part in ("train", "test"):
        rows = pd.read_csv(folder / f"{part}.csv", dtype=str)
        lists = rows.item_ids.str.replace(r"[\[\],]", "", regex=True)
        assert all(own in found[user] for user, own in zip(rows.user_id, lists, strict=True))
    assert (events.part == "test").sum() == 4383
    assert data.titles["10"].startswith("Krondor")
