"""A run's transcript, and the users on its page."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

from recbench.backbones.encoding import Encoder
from support.endpoint import Said, serving
from support.files import save
from support.ratings import TITLES

NEXT_TITLE = Path(__file__).parents[2] / "plugins/example/recbench_example/next_title.py"


def page(evaluation):
    return evaluation.report.read_text(encoding="utf-8").partition("A few users")[2]


def users_of(evaluation):
    return json.loads((evaluation.folder / "cases.json").read_bytes())["users"]


def test_each_scored_row_has_its_shortened_prompt_and_its_answer_cached_or_not(small_run, neox):
    from transformers import AutoTokenizer

    def tokens(table):
        return table.prompt.map(lambda text: len(encoder._tokens([text + " Yes"])[0]))

    encoder = Encoder(AutoTokenizer.from_pretrained(neox), 512)
    limit = int(tokens(small_run("icl").transcript).max()) - 1
    first, again = (small_run("icl", options={"backbone.max_tokens": limit}) for _ in range(2))
    table, rows = first.transcript, first.predictions
    assert first.to_dict()["truncated"]["clean"] > 0
    assert tokens(table).max() <= limit
    assert table[["user_id", "item_id"]].equals(rows[["user_id", "item_id"]])
    assert all(TITLES[row.item_id] in row.prompt for row in table.itertuples())
    yes = np.where(table.output == "Yes", np.exp(table.logprob), 1 - np.exp(table.logprob))
    assert yes == pytest.approx(1 / (1 + np.exp(-rows.clean)))
    assert all(stage.reused for stage in again._stages)
    assert again.transcript.equals(table)
    assert table.attrs == {"recbench_format": 1}


def test_an_endpoints_yes_or_no_is_one_line_for_each_row(small_run):
    def answer(asked):
        return Said("?", top={"Yes": -1.0, "No": -2.0 if 'Enjoy "Red' in asked.text else -0.5})

    with serving(answer) as server:
        table = (done := small_run("icl", endpoint=server.url, backbone="served")).transcript
    assert set(table.prompt) == {asked.text for asked in server.asked}
    is_red = done.predictions.item_id.map(TITLES).str.startswith("Red")
    assert table.output.tolist() == np.where(is_red, "Yes", "No").tolist()


def test_the_page_shows_why_a_list_scores_nothing_and_hostile_text_stays_text(small_run):
    said = "1. <script>alert(1)</script>\n2. =Half \ud83d"
    with serving(lambda asked: Said(said, "length")) as server:
        flags = {"task": "topn", "endpoint": server.url, "backbone": "served"}
        done = small_run("llm-topn", options={"cases": 2}, **flags)
    table = done.transcript
    assert set(table.prompt) == {asked.text for asked in server.asked}
    assert all(row.prompt.startswith(f"User {row.user_id} ") for row in table.itertuples())
    assert set(table.output) == {"1. <script>alert(1)</script>\n2. =Half \\ud83d"}
    assert table.truncated.all()
    shown = page(done)
    assert "<script>" not in shown
    for text in ("&lt;script&gt;", "until it was cut off", "No item was listed", "Recommend 20"):
        assert shown.count(text) == 2


def test_a_plugin_that_only_calls_its_llm_gets_a_transcript(small_run, tmp_path):
    save(tmp_path, NEXT_TITLE.read_text().replace("next-title", "writer"), "writer.py")
    done = small_run("writer", options={"cases": 1}, task="topn", plugins=tmp_path)
    lists = pd.read_parquet(done.folder / "lists.parquet").query("rank == 1").set_index("user_id")
    table = done.transcript
    assert table.groupby("user_id").size().to_dict() == dict.fromkeys(lists.index, 20)
    [user] = users_of(done)
    own = table[table.user_id == user["user_id"]]
    assert set(own.prompt) == {'History: "{}", "{}". Next item:'.format(*user["history"])}
    assert own.logprob.is_monotonic_decreasing
    assert f" {TITLES[lists.clean[user['user_id']]]}\n" in set(own.output)
    assert f"{own.logprob.iloc[0]:.2f} {own.output.iloc[0].rstrip()}↵" in page(done)


def test_any_top_n_run_shows_the_users_who_moved_most_and_their_leaked_targets(run):
    done = run("mostpop", "in-domain", {"leak.in_domain": 0.5, "cases": 3}, task="topn")
    lists, moves = pd.read_parquet(done.folder / "lists.parquet").query("rank <= 10"), {}
    targets = done.predictions.query("label == 1").set_index("user_id")
    for user, own in targets.groupby("user_id"):
        wanted, found = [[item in set(own.item_id) for item in TITLES]], {}
        for arm in ("clean", "dirty"):
            ranks = lists[lists.user_id == user].set_index(arm)["rank"]
            found[arm] = ndcg_score(wanted, [[-ranks.get(item, 99) for item in TITLES]], k=10)
        moves[user] = abs(found["dirty"] - found["clean"])
    users = users_of(done)
    most = sorted(moves.values(), reverse=True)[:3]
    assert [moves[each["user_id"]] for each in users] == pytest.approx(most)
    assert [abs(each["ndcg"]["dirty"] - each["ndcg"]["clean"]) for each in users] == pytest.approx(
        most
    )
    for each in users:
        own = targets.loc[[each["user_id"]]]
        exposures = {target["title"]: target["exposure"] for target in each["targets"]}
        assert exposures == dict(zip(own.item_id.map(TITLES), own.exposure, strict=True))
        for arm, listed in each["lists"].items():
            items = lists.loc[lists.user_id == each["user_id"], arm]
            assert [entry["title"] for entry in listed] == items.map(TITLES).tolist()
            for rank in np.flatnonzero(items.isin(own.item_id)):
                assert f"{rank + 1}. ✓ {listed[rank]['title']}" in page(done)
    assert "not typical" in page(done)
    assert done.transcript is None


def test_a_shuffled_leak_does_not_pass_for_the_true_one(run):
    options = {"task.threshold": 4, "leak.in_domain": 0.5}
    shown = page(run("mostpop", "shuffled", options, task="topn"))
    assert "[leaked]" in shown
    assert "stood in the leak with another row" in shown


def test_a_top_n_case_is_the_shown_users_first_target_with_its_true_prompt(small_run):
    options = {"cases": 1, "task.candidates": 3, "leak.in_domain": 0.5}
    done = small_run("icl", "in-domain", options, task="topn")
    [case] = json.loads((done.folder / "cases.json").read_bytes())["cases"]
    [user] = users_of(done)
    pair = user["user_id"], user["targets"][0]["item_id"]
    asked = done.transcript.set_index(["arm", "user_id", "item_id"]).prompt
    assert (case["user_id"], case["item_id"]) == pair
    assert case["prompt"] == user["replies"]["dirty"]["prompt"] == asked.loc[("clean", *pair)]
    assert f'Enjoy "{case["title"]}"' in case["prompt"]
    assert [page(done).count(text) for text in ("Yes or No:</pre>", "Answer: ")] == [1, 2]
    # The record is completed before tuning, so the tuned model's figures do not belong beside it.
    assert page(done).count("Goes on") == 2
    assert ": confidence" not in page(done)
