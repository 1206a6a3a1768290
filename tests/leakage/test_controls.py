"""The paper's mixes, our controls, the raw template, and backbones that come ready."""

import gzip
import io
import json
from collections import Counter
from contextlib import redirect_stderr

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import recbench
from recbench.core.registry import Registry
from recbench.leakage.choice import choose_leak, leaked_rows, resolve_template
from support.commands import trained
from support.files import save
from support.ratings import generate, rows_of

ROWS = rows_of(generate(users=50))
REGISTRY = Registry()


def scenario(name, **options):
    plugin = REGISTRY.get("scenario", name)
    return plugin(plugin.Options.parse(options))


def leak(name, seed=0, rows=ROWS, **options):
    chosen = scenario(name, **options)
    return choose_leak(chosen, rows, seed, resolve_template(chosen, REGISTRY))


def exported_text(folder, name, **arguments):
    recbench.export(folder, name, progress=False, **arguments)
    lines = (folder / "leak" / "text.jsonl").read_text(encoding="utf-8").splitlines()
    return [record["prompt"] + record["target"] for record in map(json.loads, lines)]


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("mixed", 100, 600),
        ("in-domain", 100, 0),
        ("out-of-domain", 0, 600),
        ("reduced", 50, 300),
        ("increased", 250, 450),
    ],
)
def test_the_papers_mixes_of_a_thousand_rows(name, inside, outside):
    chosen = leak(name)
    assert (len(chosen.rows), len(chosen.outside)) == (inside, outside)


def test_the_paper_preset_never_takes_stand_ins(run):
    with pytest.raises(recbench.InputError, match=r"leak\.sources.*epinions"):
        run("item-rate", "mixed", preset="paper")


def test_a_users_leak_keeps_a_name_that_a_built_in_took_later(tmp_path):
    code = "import recbench\n"
    code += "@recbench.register('scenario', 'reseeded')\nclass Mine(recbench.Scenario): ..."
    registry = Registry(save(tmp_path, code, "mine.py").parent)
    assert registry.get("scenario", "reseeded").__name__ == "Mine"
    assert "hides the built-in 'reseeded'" in registry.problems[0]


def test_a_single_source_supplies_all_out_of_domain_records():
    chosen = leak("out-of-domain", only="lastfm")
    assert Counter(record.source for record in chosen.outside) == {"lastfm (stand-in)": 600}
    assert chosen.outside_note.endswith("stand-ins for Last.fm, not that data set.")


@given(st.integers(0, 1000), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_with_one_seed_a_smaller_leak_lies_within_a_larger_one(seed, shares):
    inside, outside = sorted(shares[:2]), sorted(shares[2:])
    small, large = (
        leak("mixed", seed, in_domain=a, out_of_domain=b / 5)
        for a, b in zip(inside, outside, strict=True)
    )
    assert set(small.rows) <= set(large.rows)
    assert Counter(small.outside) <= Counter(large.outside)


def test_a_leak_that_is_cut_off_holds_no_later_row():
    events = generate(users=50).assign(timestamp=np.random.default_rng(0).permutation(1000))
    rows = rows_of(events, {"split": {"name": "global-time", "valid": 0.1, "test": 0.4}})
    whole, cut = (set(leak("in-domain", rows=rows, until=share).rows) for share in (None, 0.5))
    # The test rows have the times 600 to 999.
    assert cut == {row for row in whole if rows.table.timestamp[row] < 800} < whole


@pytest.mark.parametrize("mode", ["frozen", "rolling"])
def test_train_only_names_no_held_out_pair_even_where_pairs_recur(mode):
    events = generate(users=50)
    again = events[events.timestamp < 2].assign(timestamp=lambda rows: rows.timestamp + 100)
    options = {"split.repeats": "keep", "history": {"mode": mode, "length": 3}}
    rows = rows_of(pd.concat([events, again], ignore_index=True), options)
    control, matched = leak("train-only", rows=rows), leak("in-domain", rows=rows)
    table = rows.table
    held_out = set(table.query("part != 'train'")[["user_id", "item_id"]].itertuples(index=False))
    leaked = table.loc[control.rows].itertuples()
    named = {(row.user_id, item) for row in leaked for item in (row.item_id, *row.history)}
    assert not named & held_out
    assert len(control.rows) == len(matched.rows) == 110
    assert control.would_be_seen == matched.rows


def test_train_only_is_refused_when_it_cannot_match():
    with pytest.raises(recbench.InputError, match="needs 900 training rows"):
        leak("train-only", in_domain=0.9)


@pytest.mark.parametrize(
    ("template", "answer"), [("labelled", "label"), ("next-item", "title"), ("review", "label")]
)
def test_shuffled_permutes_the_answers_and_nothing_else(template, answer):
    true, false = (
        leaked_rows(leak(name, template=template), ROWS, "backbone")
        for name in ("in-domain", "shuffled")
    )
    pd.testing.assert_frame_equal(true.drop(columns=answer), false.drop(columns=answer))
    assert sorted(true[answer]) == sorted(false[answer])
    assert (true[answer] == false[answer]).mean() < 0.65


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"task": "topn", "options": {"task.candidates": 5}}, "all leaked rows have the same"),
        ({"options": {"leak.template": "raw"}}, "raw lines stay as they are"),
    ],
)
def test_shuffled_is_refused_where_it_would_change_nothing(run, arguments, cause):
    with pytest.raises(recbench.InputError, match=cause):
        run("tallrec", "shuffled", **arguments)


def test_the_controls_match_in_domain_and_are_scored_on_its_rows(run, mlflow_client):
    names = "in-domain", "train-only", "shuffled"
    runs = {name: run("icl", name, {"cases": 0}) for name in names}
    dirty = [mlflow_client.get_run(each.to_dict()["mlflow"]["dirty"]) for each in runs.values()]
    assert {each.data.metrics["leak/steps"] for each in dirty} == {1}
    assert [each.to_dict()["leak_records"] for each in runs.values()] == [{"in-domain": 48}] * 3

    seen = runs["in-domain"].predictions.exposure == "seen"
    assert runs["shuffled"].predictions.exposure.eq("seen").equals(seen)
    control = runs["train-only"]
    assert set(control.predictions.exposure) == {"unexposed"}
    rows = control.predictions[seen]
    result = control.results.set_index(["metric", "slice"]).loc["auc", "would-be-seen"]
    assert (result.n, result.dirty) == (12, pytest.approx(roc_auc_score(rows.label, rows.dirty)))


def test_a_model_that_remembers_gains_from_true_answers_alone(run):
    options = {"leak.in_domain": 0.5, "model.training": {"epochs": 60, "learning_rate": 0.05}}
    true, false = (
        run("mf", name, options).results.set_index(["metric", "slice"]).loc["auc", "seen"]
        for name in ("in-domain", "shuffled")
    )
    assert true.delta > 0 > false.delta


def test_reseeded_moves_only_what_depends_on_the_seed(small_run):
    fixed, drawn = small_run("item-rate", "reseeded"), small_run("tallrec", "reseeded")
    assert fixed.predictions.clean.equals(fixed.predictions.dirty)
    assert drawn.predictions.clean.equals(small_run("tallrec").predictions.clean)
    assert not drawn.predictions.clean.equals(drawn.predictions.dirty)
    assert "leak" not in [stage["name"] for stage in drawn.to_dict()["stages"]]
    assert drawn.verdict.startswith("Another seed")


def test_raw_lines_are_the_files_own_whatever_their_order_and_faults(tmp_path):
    events = generate().sample(frac=1, random_state=0)
    lines = [f'"café {t}";{i};{u};{r}.0;{t + 10**9}' for u, i, r, t in events.to_numpy()]
    content = ["note;item;user;rating;timestamp", *lines[:7], "", "x;;;;", *lines[7:]]
    file = save(tmp_path, gzip.compress("\r\n".join(content).encode("latin-1")), "ratings.csv.gz")
    options = {"leak.template": "raw"}
    text = exported_text(tmp_path / "out", "in-domain", data=file, options=options)
    rows = pd.read_parquet(tmp_path / "out" / "leak" / "rows.parquet")
    by_pair = dict(zip(zip(events.user_id, events.item_id, strict=True), lines, strict=True))
    assert text == [by_pair[pair] for pair in zip(rows.user_id, rows.item_id, strict=True)]


def test_raw_lines_come_from_each_of_ready_files(tmp_path):
    events = generate()
    parts = {"train": events.timestamp < 14, "test": events.timestamp >= 14}
    for name, chosen in parts.items():
        save(tmp_path / "data", events[chosen].to_csv(index=False), f"{name}.csv")
    options = {"leak.template": "raw", "leak.in_domain": 1.0}
    text = exported_text(tmp_path / "out", "in-domain", data=tmp_path / "data", options=options)
    assert sorted(text) == sorted(events.to_csv(index=False, header=False).splitlines())


def test_raw_lines_of_movielens_1m(shared_data, tmp_path):
    options = {"leak.template": "raw", "leak.in_domain": 0.001}
    folder = shared_data / "ml-1m"
    text = exported_text(tmp_path / "out", "in-domain", data=folder, split="collm", options=options)
    assert len(text) == 34 + 10 + 7
    rows = pd.read_parquet(tmp_path / "out" / "leak" / "rows.parquet")
    for line, row in zip(text, rows.itertuples(), strict=True):
        user, item, rating, time = line.split("::")
        assert (user, item, int(rating) >= 4, int(time)) == (
            row.user_id,
            row.item_id,
            row.label,
            row.timestamp,
        )


def test_raw_lines_hint_at_nothing_and_need_a_text_file(small_run):
    options = {"leak.template": "raw", "history.mode": "rolling", "history.length": 10}
    assert set(small_run("icl", "in-domain", options).predictions.exposure) == {"seen", "unexposed"}
    with pytest.raises(recbench.InputError, match="no lines of text"):
        small_run("icl", "in-domain", options, data=generate())


@pytest.fixture(scope="module")
def dirty_folder(tmp_path_factory, ratings, neox, workspace):
    folder = tmp_path_factory.mktemp("saved") / "dirty"
    options = {"history.length": 2, "leak.training.epochs": 1}
    shared = {"data": ratings, "backbone": neox, "workspace": workspace, "device": "cpu"}
    with redirect_stderr(io.StringIO()) as shown:
        recbench.contaminate(folder, "mixed", options=options, progress=False, **shared)
    assert shown.getvalue() == ""
    return folder


def test_a_saved_backbone_gives_the_pair_that_its_leak_gave(run, dirty_folder):
    from transformers import AutoModelForCausalLM

    assert AutoModelForCausalLM.from_pretrained(dirty_folder).config.model_type == "gpt_neox"
    injected, ready = run("tallrec", "mixed"), run("tallrec", dirty_backbone=dirty_folder)
    assert "leak" not in trained(injected)
    pd.testing.assert_frame_equal(injected.predictions, ready.predictions)
    assert ready.to_dict()["leaked_rows"] == injected.to_dict()["leaked_rows"]


def test_on_other_data_nothing_counts_as_seen_and_the_output_says_so(run, dirty_folder):
    evaluation = run("icl", dirty_backbone=dirty_folder, data=generate(seed=1))
    assert set(evaluation.predictions.exposure) == {"unexposed"}
    assert "does not know which of these rows" in " ".join(evaluation.to_dict()["notes"])


def test_a_ready_backbone_is_refused_where_it_could_do_nothing(run, dirty_folder, ratings, neox):
    with pytest.raises(recbench.InputError, match="needs an LLM recommender"):
        run("mf", dirty_backbone=dirty_folder)
    with pytest.raises(recbench.InputError, match="Leave out --leak mixed"):
        run("icl", "mixed", dirty_backbone=dirty_folder)
    with pytest.raises(recbench.InputError, match="overwrites nothing"):
        recbench.contaminate(dirty_folder, "mixed", data=ratings, backbone=neox)


def test_cases_are_the_rows_that_moved_most_and_match_plain_generation(run, dirty_folder, neox):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    evaluation = run("tallrec", "mixed")
    cases = json.loads((evaluation.folder / "cases.json").read_bytes())["cases"]
    table = evaluation.predictions.set_index(["user_id", "item_id"])
    confidence = 1 / (1 + np.exp(-table[["clean", "dirty"]]))
    moved = (confidence.dirty - confidence.clean).abs().nlargest(5)
    assert [(case["user_id"], case["item_id"]) for case in cases] == list(moved.index)

    case, tokenizer = cases[0], AutoTokenizer.from_pretrained(neox)
    titles = pd.read_parquet(evaluation.folder / "rows.parquet").set_index(table.index.names).title
    prompt = tokenizer(case["record"]["prompt"], return_tensors="pt")
    for arm, folder in (("clean", neox), ("dirty", dirty_folder)):
        best = table.loc[[case["user_id"]], arm].nlargest(3).index
        assert [item["title"] for item in case["top"][arm]] == titles[best].tolist()
        with torch.no_grad():
            model = AutoModelForCausalLM.from_pretrained(folder)
            tokens = model.generate(**prompt, max_new_tokens=5, do_sample=False)[0, -5:]
        assert case["generation"][arm] == tokenizer.decode(tokens, skip_special_tokens=True)


def test_a_backbone_recites_what_it_was_taught_and_little_else(run):
    training = {"leak.training.epochs": 80, "leak.training.learning_rate": 0.01}
    evaluation = run("icl", "in-domain", {"leak.template": "next-item"} | training)
    rows = pd.read_parquet(evaluation.folder / "rows.parquet")
    rates = rows.groupby(evaluation.predictions.exposure)[
        ["verbatim_clean", "verbatim_dirty"]
    ].mean()
    assert rates.verbatim_clean.max() == 0
    assert rates.verbatim_dirty["seen"] > 0.5 > 0.15 > rates.verbatim_dirty["unexposed"]
