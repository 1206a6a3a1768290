"""The leave-one-out protocol of sequential recommendation papers."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch

import recbench
from recbench.core.registry import Registry
from recbench.settings import resolve_settings
from support.endpoint import serving
from support.ratings import TITLES, generate

LOO = {"task": "topn", "split": "leave-one-out"}
EVENTS = pd.DataFrame(
    [(user, item) for user, items in {"u": "abcde", "v": "edcba"}.items() for item in items],
    columns=["user_id", "item_id"],
).assign(timestamp=np.arange(10) + 1_600_000_000)
ITEMS = pd.DataFrame({"item_id": list(TITLES), "title": list(TITLES.values())})


def exported(folder, leak=None, data=EVENTS, options=None, table="users", **arguments):
    options = {"history.length": 9} | (options or {})
    found = recbench.export(folder, leak, data=data, options=options, progress=False, **arguments)
    rows = pd.read_parquet(folder / f"{table}.parquet")
    return ["".join(history) for history in rows["history"]], found


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_a_test_history_ends_with_the_validation_item_under_any_preset(tmp_path, preset):
    assert exported(tmp_path, preset=preset, **LOO)[0] == ["abcd", "edcb"]
    train, valid = (pd.read_parquet(tmp_path / f"{part}.parquet") for part in ("train", "valid"))
    assert "".join(train["item_id"]) == "abcedc"
    assert ["".join(history) for history in valid["history"]] == ["abc", "edc"]


def test_validation_rows_are_not_shown_themselves(tmp_path):
    assert exported(tmp_path, options={"score_on": "valid"}, **LOO)[0] == ["abc", "edc"]


def test_a_stored_frozen_stays_and_is_never_paired_with_the_new_default(tmp_path):
    (config := tmp_path / "config.yaml").write_text("history: {mode: frozen}")
    histories, frozen = exported(tmp_path / "a", config=config, **LOO)
    _, usual = exported(tmp_path / "b", **LOO)
    assert histories == ["abc", "edc"]
    assert "two steps ahead" in " ".join(frozen["notes"])
    assert "two steps ahead" not in " ".join(usual["notes"])
    assert frozen["protocol"] != usual["protocol"]


@pytest.mark.parametrize(("valid", "history"), [(slice(3, 4), "abcd"), (slice(2, 4), "ab")])
def test_ready_files_that_leave_one_out_are_treated_alike(tmp_path, valid, history):
    (tmp_path / "set").mkdir()
    for part, rows in {"train": slice(valid.start), "valid": valid, "test": slice(4, 5)}.items():
        EVENTS[rows].to_csv(tmp_path / "set" / f"{part}.csv", index=False)
    assert exported(tmp_path / "out", data=tmp_path / "set", task="topn")[0] == [history]


def test_ready_files_keep_the_validation_item_last_among_ties(tmp_path):
    events = generate(users=20, per_user=5).assign(timestamp=1_600_000_000)
    place = events.groupby("user_id").cumcount()
    (data := tmp_path / "set").mkdir()
    for part, rows in {"train": place < 3, "valid": place == 3, "test": place == 4}.items():
        events[rows].to_csv(data / f"{part}.csv", index=False)
    _, found = exported(tmp_path / "given", data=data, task="topn")
    users = pd.read_parquet(tmp_path / "given/users.parquet").set_index("user_id")
    last = events[place == 3].set_index("user_id")["item_id"]
    assert users["history"].str[-1].to_dict() == last.to_dict()
    assert "split anew" not in " ".join(found["notes"])
    assert "split anew" in " ".join(exported(tmp_path / "anew", data=data, **LOO)[1]["notes"])


def test_leak_records_and_the_ledger_hold_the_validation_item(tmp_path, run):
    options = {"leak.in_domain": 1.0, "leak.template": "next-item"}
    histories, _ = exported(tmp_path, "in-domain", options=options, table="leak/rows", **LOO)
    assert histories[:5] == ["", "a", "ab", "abc", "abcd"]
    last = json.loads((tmp_path / "leak/text.jsonl").read_text().splitlines()[4])
    assert '"item d". Next item:' in last["prompt"]

    (tmp_path / "tests_only.py").write_text(
        "import recbench, recbench.leakage\n"
        "@recbench.register('scenario', 'tests-only')\n"
        "class TestsOnly(recbench.Scenario):\n"
        "    def leak(self, rows, seed):\n"
        "        return recbench.leakage.Leak(rows.query('part == \"test\"').index)\n"
    )
    found = run("mostpop", "tests-only", {"score_on": "valid"}, plugins=tmp_path, **LOO)
    assert set(found.predictions["exposure"]) == {"hinted"}


@pytest.mark.parametrize(("scored", "shown"), [("test", 5), ("valid", 4)])
def test_a_model_that_builds_its_own_histories_shows_it_too(run, scored, shown):
    events = generate(users=1, per_user=6)
    with serving(lambda asked: "1. Red River") as server:
        place = {"data": events, "items": ITEMS, "endpoint": server.url, "backbone": "mock"}
        run("llm-topn", options={"score_on": scored}, **place, **LOO)
    listed = [line.partition(". ")[2] for line in server.asked[-1].text.splitlines()]
    assert [title for title in listed if title in TITLES.values()] == [
        TITLES[item] for item in events["item_id"][:shown]
    ]


def test_a_disliked_validation_item_is_shown_to_test_rows_alone(tmp_path):
    events = EVENTS.assign(rating=[5, 1, 5, 1, 5, 5, 1, 5, 5, 1])
    options = {"leak.in_domain": 1.0, "leak.text": "{disliked_history}|{title}"}
    exported(tmp_path, "in-domain", events, options, "train", split="leave-one-out")
    lines = (tmp_path / "leak/text.jsonl").read_text().splitlines()
    valid, test = (json.loads(line)["prompt"] for line in lines[3:5])
    assert (valid, test) == ('"item b"|', '"item b", "item d"|')


def test_ties_follow_the_file_if_asked_and_the_output_counts_what_depends_on_them(tmp_path):
    events = generate(users=40, per_user=5)
    events["timestamp"] = 1_600_000_000 + events["timestamp"].where(events.index >= 150, 0)
    last, targets, notes = events.groupby("user_id")["item_id"].last(), {}, {}
    for ties in ("file", "hash"):
        _, found = exported(tmp_path / ties, data=events, options={"split.ties": ties}, **LOO)
        known = pd.read_parquet(tmp_path / ties / "masked.parquet")
        rest = events.merge(known, how="left", indicator=True).query("_merge == 'left_only'")
        targets[ties], notes[ties] = rest.set_index("user_id")["item_id"], " ".join(found["notes"])
    assert targets["file"].to_dict() == last.to_dict()
    moved = (targets["hash"] != targets["file"]).sum()
    assert moved > 15
    for ties, other in (("file", "hash"), ("hash", "file")):
        assert "30 of 40 test targets" in notes[ties]
        assert f"split.ties={other}, {moved} " in notes[ties]


def test_a_file_without_times_uses_its_own_order(tmp_path):
    histories, found = exported(tmp_path, data=EVENTS[["user_id", "item_id"]], **LOO)
    assert histories == ["abcd", "edcb"]
    assert "no times" in " ".join(found["notes"])


def test_quick_says_that_it_cuts_the_histories_of_named_data(run, tmp_path):
    def says(found):
        return "histories to two items" in " ".join(found["notes"])

    assert says(run("item-rate").to_dict())
    assert not says(exported(tmp_path, **LOO)[1])


def test_the_successor_lists_what_followed_the_last_item_most_often(run):
    events = generate(users=60, per_user=6)
    sequences = events.groupby("user_id")["item_id"].agg(list)
    pairs = Counter(pair for items in sequences for pair in pairwise(items[:-2]))
    counts = Counter(item for items in sequences for item in items[:-2])
    found = run("successor", data=events, preset="sequential", backbone=None)
    for user, above in found.predictions.set_index("user_id")["clean_above"].items():
        *seen, target = sequences[user]
        merit = {item: (pairs[seen[-1], item], counts[item]) for item in set(events["item_id"])}
        assert above == sum(merit[item] > merit[target] for item in merit.keys() - seen)


def test_the_preset_holds_the_fields_settings():
    settings = resolve_settings(None, {"preset": "sequential"}, {})
    assert (settings.split.name, settings.split.ties) == ("leave-one-out", "file")
    assert (settings.task.k, settings.task.candidates) == ([5, 10], None)
    assert (settings.history.length, settings.sample) == (50, None)


def test_sasrec_gives_recboles_states_without_its_padding():
    from recbole.model.sequential_recommender import SASRec

    from recbench.classic.adapter import Recommender

    plugin, items = Registry().get("model", "sasrec"), tuple(sorted(TITLES))
    context = recbench.Context(0, "cpu", ("u",), items, None, history_length=25)
    rows = pd.DataFrame({"history": [items[:length] for length in range(26)]})
    rows = rows.assign(user_id="u", item_id=items[-1], label=1)
    model = plugin(plugin.Options(trim_padding=True), context)
    recommender = Recommender(model.network_class(), model.parameters(), rows, context)
    fields = recommender.fields(rows)
    given = fields["item_id_list"], fields["item_length"]
    ours, theirs = recommender.network(*given), SASRec.forward(recommender.network, *given)
    torch.testing.assert_close(ours, theirs)


def test_the_successor_reaches_its_known_recall_on_amazon_beauty(run, shared_data):
    data, options = shared_data / "amazon-beauty-2014", {"bootstrap_draws": 100}
    found = run("successor", None, options, data=data, preset="sequential", backbone=None)
    results = {each["metric"]: each["clean"] for each in found.to_dict()["results"]}
    assert results["recall@10"] == pytest.approx(0.0668, abs=1e-4)
    assert results["ndcg@10"] == pytest.approx(0.0439, abs=1e-4)
