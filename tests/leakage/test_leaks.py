from collections import Counter

import pandas as pd
import pytest

from recbench.leakage.injection import exposure_ledger
from recbench_plugins.scenarios.mixes import InDomain, Mixed
from support.ratings import TITLES, generate, rows_of

TABLE = rows_of(generate(users=50)).table


def leak(scenario, seed=0, **options):
    return scenario(scenario.Options(**options)).leak(TABLE, seed)


def test_mixed_is_a_tenth_of_each_split_and_a_tenth_from_each_of_six_sources():
    mixed = leak(Mixed)
    assert len(TABLE) == 1000
    assert Counter(TABLE.part[list(mixed.rows)]) == {"train": 55, "valid": 20, "test": 25}
    sources = ["epinions", "lastfm", "mind", "amazon-sports", "amazon-beauty", "gowalla"]
    counts = Counter(record.source for record in mixed.outside)
    assert counts == {f"{source} (stand-in)": 100 for source in sources}
    assert "generated stand-ins" in mixed.outside_note


def test_stand_ins_hold_nothing_of_the_benchmark():
    text = " ".join(record.prompt.text() + record.target for record in leak(Mixed).outside)
    assert not [word for word in [*TITLES.values(), "Yes", "Liked"] if word in text]


def test_the_seed_alone_decides_which_rows_leak():
    assert leak(Mixed).rows == leak(InDomain).rows != leak(InDomain, seed=1).rows
    assert set(leak(InDomain, in_domain=0.05).rows) < set(leak(InDomain).rows)


def test_the_ledger_in_a_worked_example():
    test = pd.DataFrame({"user_id": ["ann", "ann", "ann", "bob"], "item_id": list("abca")})
    leaked = pd.DataFrame(
        {"user_id": ["ann", "ann"], "item_id": ["a", "z"], "history": [("y",), ("a", "b")]}
    )
    exposure = exposure_ledger(test, leaked).exposure.tolist()
    assert exposure == ["seen", "hinted", "unexposed", "unexposed"]


@pytest.mark.parametrize("count", [0, 5, 300])
def test_the_ledger_is_that_of_plain_sets(count):
    test, leaked = TABLE.sample(200, random_state=0), TABLE.sample(count, random_state=1)
    seen = set(zip(leaked.user_id, leaked.item_id, strict=True))
    hinted = {(row.user_id, item) for row in leaked.itertuples() for item in row.history}
    marks = dict.fromkeys(hinted, "hinted") | dict.fromkeys(seen, "seen")
    expected = [marks.get((row.user_id, row.item_id), "unexposed") for row in test.itertuples()]
    assert exposure_ledger(test, leaked).exposure.tolist() == expected


def test_leaked_held_out_rows_join_training_once():
    rows, chosen = rows_of(generate(users=50)), pd.Index(leak(InDomain).rows)
    joined = rows.with_training_copies(rows.table.loc[chosen])
    assert joined.counts() == {"train": 550 + 20 + 25, "valid": 200, "test": 250}
    assert not joined.labelled("train").duplicated(["user_id", "item_id"]).any()
    pd.testing.assert_frame_equal(joined.labelled("test"), rows.labelled("test"))


def test_only_rolling_histories_hint_and_only_at_likes(run):
    frozen = run("item-rate", "in-domain").predictions
    rolling = run("item-rate", "in-domain", {"history.mode": "rolling", "history.length": 10})
    assert set(frozen.exposure) == {"seen", "unexposed"}
    assert set(rolling.predictions.query("exposure == 'hinted'").label) == {1}
    assert "hinted" in set(rolling.results["slice"])


def test_history_that_was_cut_from_the_leak_hints_at_nothing(small_run):
    options = {"history.mode": "rolling", "history.length": 10, "leak.in_domain": 0.3}
    whole = small_run("tallrec", "in-domain", options)
    cut = small_run("tallrec", "in-domain", options | {"backbone.max_tokens": 16})
    hinted = [(each.predictions.exposure == "hinted").sum() for each in (whole, cut)]
    assert hinted[0] > hinted[1] == 0
    assert whole.to_dict()["truncated"] == {"clean": 0, "dirty": 0, "leak": 0}
    counts = cut.to_dict()["truncated"]
    assert 0 < counts["leak"] <= 36
    assert 0 < counts["clean"] == counts["dirty"] <= 120
    assert "lost their oldest history" in cut.report.read_text(encoding="utf-8")


def test_under_training_data_mixed_equals_in_domain_and_says_so(run):
    mixed, in_domain = run("item-rate", "mixed"), run("item-rate", "in-domain")
    pd.testing.assert_frame_equal(mixed.predictions, in_domain.predictions)
    assert mixed.to_dict()["channel"] == "training-data"
    assert "equals its in-domain part" in " ".join(mixed.to_dict()["notes"])


@pytest.mark.parametrize("model", ["item-rate", "binllm-hash"])
def test_a_backbone_leak_cannot_reach_a_classic_model(small_run, model):
    predictions = small_run(model, "in-domain", {"leak.channel": "backbone"}).predictions
    assert predictions.clean.equals(predictions.dirty)


def test_the_next_item_template_is_what_the_backbone_is_taught(small_run):
    evaluation = small_run("tallrec", "in-domain", {"leak.template": "next-item"})
    text = (evaluation.folder / "leak-sample.txt").read_text(encoding="utf-8")
    assert "Next item:" in text
    assert "Yes" not in text
    assert not evaluation.predictions.clean.equals(evaluation.predictions.dirty)
