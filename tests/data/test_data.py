from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recbench import InputError
from recbench.data import Interactions
from recbench.data.histories import liked_before, users_after
from recbench.data.options import HistoryMode, HistoryOptions
from recbench.data.rows import PARTS, known_parts
from recbench.settings import resolve_settings
from recbench.tasks.like import Like
from recbench.tasks.options import TaskOptions
from recbench_plugins.datasets.movielens import MovieLens100K
from support.ratings import TITLES, generate, prepare, rows_of

SPLITS = ["user-time", "global-time", "file-order", "random"]


@pytest.fixture(scope="module")
def bundled():
    return MovieLens100K(MovieLens100K.Options()).load()


def test_the_bundled_data_has_the_published_counts(bundled):
    events = bundled.events
    assert (len(events), events.user_id.nunique(), events.item_id.nunique()) == (100_000, 943, 1682)
    assert bundled.titles["543"] == "Misérables, Les"


def test_the_bundled_data_is_the_publishers(bundled, shared_data):
    columns = ["user_id", "item_id", "rating", "timestamp"]
    text = {"user_id": str, "item_id": str}
    published = pd.read_csv(shared_data / "ml-100k/u.data", sep="\t", names=columns, dtype=text)
    assert Interactions(published, bundled.titles).fingerprint == bundled.fingerprint


def test_the_quick_slice_is_fixed_and_blind_to_ratings(bundled):
    rows = prepare(bundled, resolve_settings(None, {}, {}))
    assert rows.counts() == {"train": 3300, "valid": 1200, "test": 1500}
    mirrored = Interactions(bundled.events.assign(rating=6 - bundled.events.rating), bundled.titles)
    other = prepare(mirrored, resolve_settings(None, {"seed": 5}, {}))
    columns = ["user_id", "item_id", "part"]
    pd.testing.assert_frame_equal(rows.table[columns], other.table[columns])


def test_each_user_is_cut_by_time():
    table = rows_of(options={"split.valid": 0.1, "split.test": 0.2}).table
    for _, own in table.groupby("user_id"):
        parts = own.sort_values("timestamp").part.tolist()
        assert parts == ["train"] * 14 + ["valid"] * 2 + ["test"] * 4


def test_shares_are_not_lost_to_floating_point():
    events = pd.concat([generate(1, 25, seed) for seed in range(4)])
    assert rows_of(events, {"split.test": 0.29, "split.repeats": "keep"}).counts()["test"] == 29


def test_file_order_changes_neither_split_nor_fingerprint_even_with_ties():
    events = generate().assign(timestamp=lambda rows: rows.timestamp // 7)
    shuffled = events.sample(frac=1, random_state=1)
    pd.testing.assert_frame_equal(rows_of(events).table, rows_of(shuffled).table)
    assert Interactions(events, TITLES).fingerprint == Interactions(shuffled, TITLES).fingerprint


def test_titles_change_the_key_but_not_the_fingerprint():
    first, second = Interactions(generate(), TITLES), Interactions(generate(), TITLES | {"0": "X"})
    assert first.fingerprint == second.fingerprint
    assert first.key != second.key


def histories_of(rows, options):
    kinds = {"user_id": "category", "item_id": "category", "part": pd.CategoricalDtype(PARTS)}
    events = rows.astype(kinds)
    titles = events.item_id.cat.categories.str.upper().to_numpy()
    return liked_before(events, rows.label.to_numpy() == 1, options, titles)


def random_rows(seed):
    """By user, with repeated items, and with parts in no order."""
    random = np.random.default_rng(seed)
    values = {"user_id": list("uvw"), "item_id": list("abcdef"), "part": PARTS, "label": [0, 1, 1]}
    rows = pd.DataFrame({name: random.choice(own, 40).tolist() for name, own in values.items()})
    rows = rows.assign(title=rows.item_id.str.upper(), timestamp=random.random(40))
    return rows.sort_values("user_id", ignore_index=True)


@given(st.integers(0, 999), st.sampled_from(get_args(HistoryMode)), st.integers(0, 4))
def test_histories_are_those_that_a_loop_finds(seed, mode, length):
    rows = list(random_rows(seed).itertuples())
    items, titles = histories_of(random_rows(seed), HistoryOptions(mode=mode, length=length))
    for at, row in enumerate(rows):
        own = [r for r in rows[:at] if r.user_id == row.user_id and r.item_id != row.item_id]
        own = [r for r in own if r.label and r.part in known_parts(row.part, mode)]
        last = own[::-1][:length][::-1]
        assert items[at] == tuple(each.item_id for each in last)
        assert titles[at] == tuple(each.title for each in last)


@given(st.integers(0, 999), st.integers(0, 12))
def test_a_user_is_asked_about_as_after_their_last_known_row(seed, length):
    known = random_rows(seed).sample(frac=1, random_state=seed)
    for user in users_after(known, ["v", "new", "u"], length).itertuples():
        own = known[known.user_id == user.user_id]
        last = own[own.label == 1].tail(length)
        assert (user.history, user.history_titles) == (tuple(last.item_id), tuple(last.title))
        assert user.timestamp == (own if len(own) else known).timestamp.max()


def test_the_key_of_a_fit_covers_its_rows_and_no_test_row():
    rows = rows_of(generate())

    def key_with(part, column, value):
        table = rows.table.copy()
        table.at[table.index[table.part == part][3], column] = value
        return replace(rows, table=table).fitting_key

    changes = {"user_id": "x", "item_id": "x", "title": "x", "timestamp": 0.5, "label": 2}
    changes |= {"history": ("x",), "history_titles": ("x",)}
    keys = [key_with(part, *change) for part in ("train", "valid") for change in changes.items()]
    keys += [key_with("train", "part", "valid"), rows.fitting_key]
    assert len(set(keys)) == len(keys)
    assert key_with("test", "label", 2) == rows.fitting_key


def test_frozen_and_rolling_histories_in_a_worked_example():
    parts = ["train"] * 4 + ["valid", "test", "test"]
    rows = pd.DataFrame({"item_id": list("abcdefg"), "label": [1, 1, 0, 1, 1, 1, 0], "part": parts})

    def histories(mode):
        found, _ = histories_of(rows.assign(user_id="u"), HistoryOptions(mode=mode, length=2))
        return ["".join(history) for history in found]

    assert histories("frozen") == ["", "a", "ab", "ab", "bd", "bd", "bd"]
    assert histories("rolling") == ["", "a", "ab", "ab", "bd", "de", "ef"]


@given(st.integers(0, 1000), st.sampled_from(["frozen", "rolling"]), st.sampled_from(SPLITS))
def test_no_history_holds_its_own_target_or_a_later_event(seed, mode, split):
    # Two draws for the same users give repeated pairs and tied times.
    events = pd.concat([generate(6, 15, seed), generate(6, 15, seed + 1)])
    options = {
        "history.mode": mode,
        "history.length": 5,
        "split": {"name": split, "repeats": "keep"},
    }
    table = rows_of(events, options).table
    usable = table[(table.label == 1) & ((table.part == "train") | (mode == "rolling"))]
    likes = list(usable.itertuples())
    for row in table.itertuples():
        earlier = (like for like in likes if like.user_id == row.user_id and like.Index < row.Index)
        assert row.item_id not in row.history
        assert set(row.history) <= {e.item_id for e in earlier if e.timestamp <= row.timestamp}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task.threshold": 6}, "No train row counts as a like"),
        ({"split.test": 0.01}, "no test rows"),
        ({"sample": {"users": 99, "items": 30, "rows_per_user": 5}}, "the data has 24"),
    ],
)
def test_rows_that_cannot_be_used_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        rows_of(options=options)


def test_implicit_feedback_is_refused_by_the_like_task():
    with pytest.raises(InputError, match=r"needs ratings.*--task topn"):
        rows_of(generate().drop(columns="rating"))


def test_the_rating_that_counts_as_a_like_is_an_option():
    events = generate()
    table = rows_of(events.assign(rating=events.rating // 5), {"task.threshold": 1}).table
    assert table.label.tolist() == rows_of(events).table.label.tolist()


@pytest.mark.parametrize("split", ["file-order", "random"])
def test_no_fitted_row_knows_a_held_out_like_even_with_rolling_histories(split):
    events = generate().sample(frac=1, random_state=0)
    rows = rows_of(events, {"split": split, "history.mode": "rolling", "history.length": 20})
    fitted, choosing = rows.for_choosing()

    def known(table):
        return {(row.user_id, item) for row in table.itertuples() for item in row.history}

    for table, later in (
        (fitted, choosing),
        (fitted, rows.to_score()),
        (choosing, rows.to_score()),
    ):
        assert known(table).isdisjoint(zip(later.user_id, later.item_id, strict=True))
    assert len(known(fitted)) > 100


def test_a_user_with_few_rows_still_gives_one_to_choose_on():
    assert len(rows_of(generate(per_user=6), {"split": "file-order"}).for_choosing()[1]) == 24


def test_a_task_that_asks_otherwise_has_other_queries():
    task = Like(rows_of(generate()), TaskOptions())
    assert task.queries() != task.asking(task.asked.assign(title="Another")).queries()
    assert task.queries() == task.asking(task.asked).queries()
