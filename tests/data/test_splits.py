import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recbench import InputError
from recbench.data import Interactions, order
from recbench.data.options import SplitOptions
from recbench.data.splits import split_events
from support.files import described, load, save
from support.ratings import generate, rows_of


def split(events, dataset=None, **options):
    return split_events(Interactions(events), SplitOptions(**options), None, dataset)


def parts(events, **options):
    """The first letter of each row's part, in file order; a dot for a row that is left out."""
    letters = split(events, **options).events.part.map({"train": "T", "valid": "v", "test": "x"})
    return "".join(letters.astype(object).reindex(range(len(events)), fill_value="."))


def table(users, times, items=None):
    items = list(items or map(str, range(len(times))))
    return pd.DataFrame({"user_id": list(users), "item_id": items, "rating": 4, "timestamp": times})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"name": "user-time", "valid": 0.2, "test": 0.3}, "xxvTTTTTTT"),
        ({"name": "global-time"}, "xvvTTTTTTT"),
        ({"name": "global-time", "valid": 0.0, "test": 0.8}, "xxxxxxTTxx"),
        ({"name": "leave-one-out"}, "xvTTTTTTTT"),
        ({"name": "file-order"}, "TTTTTTxxTx"),
    ],
)
def test_each_split_in_a_worked_example(options, expected):
    assert parts(table("aaaaaaaabb", [20, 19, 18, 17, 16, 15, 1, 2, 3, 4]), **options) == expected


def test_items_without_a_title_are_left_out_before_the_split():
    events, options = (
        table("aaaaa", [1, 2, 3, 4, 5]),
        SplitOptions(name="leave-one-out", titled=True),
    )
    found = split_events(Interactions(events, {"0": "A", "2": "B", "3": "C"}), options, None, None)
    assert list(found.events.item_id) == ["0", "2", "3"]
    assert list(found.events.part) == ["train", "valid", "test"]
    assert "2 of items without a title" in found.notes()[0]
    with pytest.raises(InputError, match="all are of items without a title"):
        split_events(Interactions(events), options, None, None)


@pytest.mark.parametrize(("repeats", "kept"), [("first", ".TT"), ("last", "TT."), ("keep", "TTT")])
def test_the_policy_for_repeated_pairs(repeats, kept):
    assert parts(table("aaa", [9, 5, 1], "xyx"), repeats=repeats) == kept


def test_a_pair_that_recurs_after_training_is_pointed_out():
    events = table("aaa", [1, 2, 3], "xyx")
    assert "In 1 of the held-out" in split(events, name="leave-one-out", repeats="keep").notes()[0]
    assert "1 repeating a user and item" in split(events).notes()[0]


def test_the_core_is_filtered_until_nothing_changes():
    # z has one rating. Without it c has one, then w, then d.
    assert parts(table("aabbccdd", range(8), "xyxywzwx"), core=2) == "TTTT...."
    with pytest.raises(InputError, match="all are outside the 3-core"):
        parts(table("aabb", range(4), "xyxy"), core=3)


def test_the_collm_protocol_for_books():
    november, december = (pd.Timestamp(day).timestamp() for day in ("2017-11-30", "2017-12-01"))
    users, items = (grid.ravel() for grid in np.mgrid[:21, :21])
    times = np.where(items < 19, november, december + users + 100 * items)
    events = table(users.astype(str), times, list(items.astype(str)))
    # This user has 21 ratings, but only 20 in 2017.
    sparse = table(["few"] * 21, [november] * 20 + [december + 31 * 86400])
    found = parts(pd.concat([events, sparse]), dataset="amazon-book", name="collm")
    assert found == ("T" * 19 + "vx") * 21 + "." * 21


@pytest.mark.parametrize("name", ["user-time", "global-time", "leave-one-out", "random"])
@pytest.mark.parametrize("repeats", ["first", "keep"])
def test_shuffling_a_file_changes_no_split_even_with_ties(name, repeats):
    events = pd.concat([generate(seed=0), generate(seed=1)])
    events = events.assign(timestamp=events.timestamp // 7)
    first, second = (
        split(each, name=name, repeats=repeats).events.reset_index(drop=True)
        for each in (events, events.sample(frac=1, random_state=1))
    )
    pd.testing.assert_frame_equal(first, second)


def test_the_random_split_keeps_its_shares_and_has_its_own_seed():
    first, second = (parts(generate(), name="random", seed=seed) for seed in (0, 1))
    assert first != second
    assert sorted(first[:20]) == sorted(second[20:40]) == sorted("T" * 14 + "vvxxxx")
    in_runs = (rows_of(options={"split": "random", "seed": seed}).table for seed in (0, 1))
    pd.testing.assert_frame_equal(*in_runs)


@given(st.integers(0, 999), st.sampled_from([1, 0.001, 2.0**55]), st.booleans())
def test_the_quick_sort_is_a_plain_sort_by_user_time_and_hash(seed, step, by_user):
    events = generate(6, 12, seed)
    times = np.random.default_rng(seed).choice([-1, 0, 1, 2, 60], len(events)) * step
    events = Interactions(events.assign(timestamp=times)).events
    keys = ["user_id"] * by_user + ["timestamp", "tie"]
    plain = events.assign(tie=order._pair_hashes(events)).sort_values(keys)
    assert order.time_order(events, by_user).tolist() == plain.index.tolist()


def test_events_one_second_apart_keep_their_order_for_every_model():
    events = generate().assign(timestamp=lambda rows: rows.timestamp + 1_700_000_000)
    given_to_models = rows_of(events.sample(frac=1, random_state=0)).table
    for user, own in events.groupby("user_id"):
        seen = given_to_models[given_to_models.user_id == user]
        assert seen.item_id.tolist() == own.item_id.tolist()
        assert seen.timestamp.tolist() == own.timestamp.tolist()


def test_warm_and_cold_rows_are_counted():
    events = table("abbaacc", range(7), "xyxyzxw").assign(part=["train"] * 3 + ["test"] * 4)
    expected = {"rows": 4, "warm": 1, "cold": 3, "cold_user": 2, "cold_item": 2}
    assert split(events).warmth["test"] == expected
    assert split(events).warmth["train"]["warm"] == 3


def test_a_model_that_needs_ids_is_warned_of_cold_rows(run):
    events = generate().assign(timestamp=range(480))
    options = {"split": "global-time", "model.training.epochs": 1}
    cold = run("binllm-hash", data=events, options=options).to_dict()
    assert (cold["warmth"]["test"]["cold"], cold["rows"]["test"]) == (48, 48)
    assert "100% of the scored rows are cold" in cold["notes"][0]
    by_item = run("item-rate", data=events, split="global-time").to_dict()
    assert "cold" not in " ".join(by_item["notes"])


@pytest.mark.parametrize(
    ("dropped", "options", "message"),
    [
        (["timestamp"], {}, "has no timestamps. Use --split leave-one-out or"),
        (["timestamp"], {"name": "global-time"}, "has no timestamps"),
        ([], {"name": "collm"}, "split.protocol=ml-1m"),
        ([], {"name": "collm", "protocol": "ml-1m"}, "outside the months from 2001-06"),
        ([], {"name": "leave-one-out", "test": 0.5}, "takes no shares"),
        ([], {"name": "given"}, "train and test files"),
        ([], {"test": 0.9}, "add up to less than 1"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(dropped, options, message):
    with pytest.raises(InputError, match=message):
        split(generate().drop(columns=dropped), **options)


def test_ready_files_are_taken_as_they_are(run, tmp_path):
    events = generate()
    ready = {"train": events[events.timestamp >= 8], "val": events[events.timestamp < 3]}
    ready["test"] = pd.concat([events[events.timestamp.between(3, 7)], ready["train"][:1]])
    for name, rows in ready.items():
        save(tmp_path, rows.to_csv(index=False), f"mine_{name}.csv")
    save(tmp_path, "id,title\n1,Heat\n", "items.csv")
    evaluation = run("item-rate", data=tmp_path)
    document = evaluation.to_dict()
    assert (document["split"], list(document["rows"].values())) == ("given", [288, 72, 121])
    pairs = (
        set(zip(t.user_id, t.item_id, strict=True)) for t in (evaluation.predictions, ready["test"])
    )
    assert next(pairs) == next(pairs)
    assert "In 1 of the held-out rows" in document["notes"][0]
    assert load(tmp_path).titles == {"1": "Heat"}

    (tmp_path / "mine_val.csv").unlink()
    assert described(tmp_path)["split"]["parts"]["valid"]["rows"] == 0
    (tmp_path / "mine_test.csv").unlink()
    with pytest.raises(InputError, match="has a train file, but no test file"):
        load(tmp_path)


SPY = """
import recbench

@recbench.register("model", "spy")
class Spy(recbench.Model):
    def fit(self, train, valid):
        self.seen = len(train) + valid.timestamp.min() / 100
    def score(self, rows):
        return [self.seen] * len(rows)

@recbench.register("model", "spy-again")
class SpyAgain(Spy):
    def fit(self, train, valid):
        self.stages = self.context.stages
        self.refit(train)
    def refit(self, train):
        self.seen = self.stages.build("count", lambda folder: {"n": len(train)}).facts["n"]
"""


def test_with_no_validation_part_a_model_is_tuned_on_the_last_tenth_and_refitted(run, tmp_path):
    save(tmp_path, SPY, "spy.py")
    once, again = (run(m, split="file-order", plugins=tmp_path) for m in ("spy", "spy-again"))
    assert once.to_dict()["rows"] == {"train": 24 * 16, "valid": 0, "test": 24 * 4}
    assert set(once.predictions.clean) == {24 * 15 + 0.15}
    assert "has no refit method" in " ".join(once.to_dict()["notes"])
    assert set(again.predictions.clean) == {24 * 16}


@pytest.mark.parametrize(
    ("model", "stage", "options"),
    [("bpr", "training", "model.training"), ("binllm", "codes", "model.codes")],
)
def test_a_refit_trains_for_the_epochs_that_were_best(run, mlflow_client, model, stage, options):
    settings = {f"{options}.epochs": 4, f"{options}.batch_size": 1000}
    if model == "binllm":
        settings |= {"model.text.batch_size": 1000, "model.hash.training.epochs": 2, "cases": 0}
    evaluation = run(model, "in-domain", settings, data=generate(users=8), split="file-order")
    logged = mlflow_client.get_run(evaluation.to_dict()["mlflow"]["clean"]).data.metrics
    assert logged[f"{stage}/steps"] == logged[f"{stage}/best_epoch"]
    built = [each["name"] for each in evaluation.to_dict()["stages"]]
    assert built.count({"bpr": "recbole", "binllm": "hash"}[model]) == 4
