"""The generative recommenders, on a toy backbone."""

import numpy as np
import pandas as pd
import pytest
import torch

import recbench
from recbench import RunError
from recbench.core.registry import Registry
from recbench.settings import resolve_settings
from recbench.testing import check
from recbench_plugins.models._semantic_ids import residual_codes
from support.commands import trained
from support.ratings import TITLES, generate, write_ratings

UNTUNED = {"model.training.epochs": 0}
BRISK = {"model.training": {"epochs": 12, "learning_rate": 1e-2}, "history.length": 1}


def settings_of(flags):
    return resolve_settings(None, flags, {}, Registry())


def ndcg(evaluation, rows="all"):
    return evaluation.results.set_index(["metric", "slice"]).loc["ndcg@10", rows]


@pytest.fixture(scope="module")
def circle(tmp_path_factory):
    """Every user goes on from an item to the next one, and all items are equally popular."""
    rows = [(f"u{u}", str((u + step) % 30), 5, step) for u in range(60) for step in range(6)]
    events = pd.DataFrame(rows, columns=["user_id", "item_id", "rating", "timestamp"])
    return {
        "data": write_ratings(tmp_path_factory.mktemp("circle"), events),
        "split": "leave-one-out",
    }


def test_the_class_has_its_own_task_and_template_which_the_user_can_override():
    own = settings_of({"model": "d3", "leak": "in-domain", "task.candidates": 5})
    assert (own.task.name, own.leak.options["template"]) == ("topn", "next-item")
    assert settings_of({"model": "lc-rec"}).leak.options == {}
    for name, wording in {"template": "raw", "text": "Then {title}"}.items():
        given = settings_of({"model": "bigrec", "leak": "mixed", f"leak.{name}": wording})
        assert given.leak.options == {name: wording}
    usual = settings_of({"model": "llm-topn", "leak": "in-domain"})
    assert (usual.task.name, usual.leak.options) == ("like", {})


OVERRIDING = """
import recbench

@recbench.register("model", "old")
class Old(recbench.Model):
    default_settings = {"seed": 7, "alpha": 0.5}
    def fit(self, train, valid): ...
    def score(self, rows): return rows["timestamp"]

@recbench.register("model", "misspelt")
class Misspelt(Old):
    preset_overrides = {"tsak": "topn"}
"""


def test_faulty_overrides_are_the_plugins_and_its_other_attributes_its_own(tmp_path):
    (tmp_path / "overriding.py").write_text(OVERRIDING)
    assert resolve_settings(None, {"model": "old"}, {}, Registry(tmp_path)).seed == 0
    with pytest.raises(recbench.InputError, match=r"preset_overrides of misspelt .*'tsak'"):
        resolve_settings(None, {"model": "misspelt"}, {}, Registry(tmp_path))
    assert not check("misspelt", plugins=tmp_path)


def test_an_export_has_the_task_and_wording_of_the_configured_model(ratings, tmp_path):
    (config := tmp_path / "d3.yaml").write_text("{model: d3, leak: in-domain}")
    exported = recbench.export(tmp_path / "out", data=ratings, config=config, progress=False)
    assert (exported["task"], exported["settings"]["leak"]["template"]) == ("topn", "next-item")


def test_bigrec_has_no_option_for_the_trie(run):
    with pytest.raises(recbench.InputError, match=r"Unknown option 'model\.exact_up_to'"):
        run("bigrec", options={"model.exact_up_to": 0})


def test_untuned_d3_scores_a_title_by_its_likelihood(run, circle, neox):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    evaluation = run("d3", options=UNTUNED | {"history.length": 1}, **circle)
    assert "next-item" not in trained(evaluation)
    model, tokenizer = (own.from_pretrained(neox) for own in (AutoModelForCausalLM, AutoTokenizer))
    for row in evaluation.predictions.head(5).itertuples():
        prompt = f'History: "{TITLES[str((int(row.item_id) - 1) % 30)]}". Next item:'
        tokens = torch.tensor([tokenizer.encode(f"{prompt} {TITLES[row.item_id]}\n")])
        labels, start = tokens.clone(), len(tokenizer.encode(prompt))
        labels[:, :start] = -100
        loss = model(tokens, labels=labels).loss.item() * (tokens.shape[1] - start)
        assert row.clean == pytest.approx(-loss, abs=1e-3)


@pytest.mark.parametrize("model", ["d3", "bigrec", "lc-rec"])
def test_each_learns_which_item_follows_which(run, circle, model):
    options = BRISK | ({"model.codebook_size": 4} if model == "lc-rec" else {})
    evaluation = run(model, options=options, **circle)
    # bigrec has only one guess, where the others rank by likelihood.
    assert ndcg(evaluation).clean > (0.3 if model == "bigrec" else 0.6)
    assert ndcg(evaluation).baseline < 0.2
    assert trained(evaluation).count("next-item") == (model != "bigrec"), "bigrec has d3's adapter"


def test_beams_skip_seen_items_and_fill_the_longest_list(run, ratings):
    options = UNTUNED | {"model.exact_up_to": 0, "model.beams": 2, "task.k": 11}
    evaluation = run("d3", options=options)
    assert "searched with 11 beams" in " ".join(evaluation.to_dict()["notes"])
    # Of a user's 15 unseen items, 11 are found, and the 5 targets are among those 15.
    lost = evaluation.predictions.query("clean == -1e9")
    assert len(lost)
    assert (lost.clean_above + 5 - lost.groupby("user_id").clean.transform("size") == 11).all()


def test_beams_reach_the_cut_off_of_an_added_metric(run):
    options = UNTUNED | {"model.exact_up_to": 0, "model.beams": 2, "task.metrics": "recall@15"}
    # No user has more than 15 unseen items.
    assert run("d3", options=options).predictions.clean.min() > -1e9


@pytest.mark.parametrize("model", ["d3", "bigrec"])
def test_equal_titles_tie_even_if_one_was_seen(run, tmp_path, model):
    data = write_ratings(tmp_path, titles={item: TITLES[str(int(item) % 2)] for item in TITLES})
    options = UNTUNED | {"model.exact_up_to": 0} if model == "d3" else UNTUNED
    scored = run(model, options=options, data=data).predictions
    scores = scored.groupby(["user_id", scored.item_id.astype(int) % 2]).clean
    assert (scores.nunique() == 1).all()
    assert scored.clean.min() > -1e9
    assert scored.clean_tied.mean() > 3


def test_the_transcript_has_each_users_prompt_with_the_latest_titles(run, circle):
    options = UNTUNED | {"history.length": 5, "model.history": 2}
    best = run("d3", options=options, **circle).transcript.query("rank == 1").set_index("user_id")
    # Both have the same rows, and so the same prompt.
    for user in ("u0", "u30"):
        assert best.prompt[user] == f'History: "{TITLES["3"]}", "{TITLES["4"]}". Next item:'
    assert set(best.output) <= {f" {title}\n" for title in TITLES.values()}


def test_bigrec_ranks_titles_by_their_distance_from_what_it_wrote(run, circle, neox):
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = (own.from_pretrained(neox) for own in (AutoModel, AutoTokenizer))
    evaluation = run("bigrec", options=BRISK, **circle)
    written = evaluation.transcript.query("rank == 1").set_index("user_id").output.str.strip()
    for row in evaluation.predictions.head(5).itertuples():
        texts = written[row.user_id], TITLES[row.item_id]
        own, title = (model(torch.tensor([tokenizer.encode(text)]))[0][0, -1] for text in texts)
        assert row.clean == pytest.approx(-(own - title).norm().item(), abs=1e-3)


def test_validation_rows_are_not_skipped_when_they_are_scored(run):
    assert run("d3", options=UNTUNED | {"score_on": "valid"}).predictions.clean.min() > -1e9


def test_sampled_candidates_get_the_scores_of_the_whole_catalogue(run):
    whole, sampled = (run("d3", options=UNTUNED | own) for own in ({}, {"task.candidates": 4}))
    np.testing.assert_allclose(sampled.predictions.clean, whole.predictions.clean, atol=1e-4)


def test_a_leak_raises_seen_rows_far_less_when_shuffled_and_not_when_empty(run, tmp_path):
    # Each user's history is their own, so that only memory can tell the target.
    random = np.random.default_rng(0)
    rows = [
        (f"u{u}", str(i), 5, t) for u in range(30) for t, i in enumerate(random.permutation(30)[:4])
    ]
    data = write_ratings(tmp_path, pd.DataFrame(rows))
    dose = {"leak.training.epochs": 150, "leak.training.learning_rate": 1e-2}

    def seen(leak):
        options = UNTUNED | dose | {"leak.in_domain": 0.5, "cases": 0}
        return ndcg(run("d3", leak, options, data=data, split="leave-one-out"), "seen")

    # Among so few items, a shuffled leak gains a little too: it names every seen target somewhere.
    true, shuffled = seen("in-domain"), seen("shuffled")
    assert true.ci[0] > 0.2
    assert shuffled.delta < true.delta / 2
    empty = run("lc-rec", "none", {"cases": 0}, data=data, split="leave-one-out").predictions
    assert empty.clean.equals(empty.dirty)


def test_lc_rec_reports_collisions_and_unused_codes(run, tmp_path, mlflow_client):
    # Three titles can use three of a level's five codes.
    data = write_ratings(tmp_path, titles={item: TITLES[str(int(item) % 3)] for item in TITLES})
    options = {"model.codebook_size": 5, "model.levels": 1, "model.align": False}
    evaluation = run("lc-rec", options=options, data=data)
    logged = mlflow_client.get_run(evaluation.to_dict()["mlflow"]["clean"]).data.metrics
    assert (logged["codes/collisions"], logged["codes/unused"]) == (30, 2)
    assert "30 of 30 items share" in " ".join(evaluation.to_dict()["notes"])
    # Barely tuned, two ids may still round to one score.
    assert evaluation.predictions.clean_tied.mean() < 0.1, "the last code tells them apart"


def test_lc_rec_shows_no_history_that_its_template_leaves_out(run):
    options = UNTUNED | {"model.prompt_template": "User {user_id}:", "model.align": False}
    asked = run("lc-rec", options=options).transcript
    assert asked.prompt.tolist() == [f"User {user}:" for user in asked.user_id]


OF_ITS_ROWS = """
import recbench
from recbench.llm import GenerativeRecommender

@recbench.register("model", "of-its-rows")
class OfItsRows(GenerativeRecommender):
    def fit(self, train, valid):
        self.rows = len(train)
        self.context.log.warnings += [f"It met {self.rows} rows.", "It is a toy."]
        super().fit(train, valid)

    def target(self, item):
        return f" {self.rows} {item}."
"""


def test_nothing_stays_of_the_fit_before_a_refit_and_a_warning_names_its_arm(run, tmp_path):
    (tmp_path / "of_its_rows.py").write_text(OF_ITS_ROWS)
    options = UNTUNED | {"leak.channel": "training-data", "leak.in_domain": 0.5}
    evaluation = run("of-its-rows", "in-domain", options, split="random", plugins=tmp_path)
    result, asked = evaluation.to_dict(), evaluation.transcript
    met = asked.output.str.split().str[0].groupby(asked.arm).agg(set)
    [clean], [dirty] = met["clean"], met["dirty"]
    assert int(clean) == result["rows"]["train"] < int(dirty)
    assert [note for note in result["notes"] if "It met" in note or "toy" in note] == [
        f"Clean arm: It met {clean} rows.",
        "It is a toy.",
        f"Dirty arm: It met {dirty} rows.",
    ]
    assert evaluation.predictions.dirty.min() > -1e9, "leaked rows are not skipped as seen"


@pytest.mark.parametrize("model", ["d3", "bigrec", "lc-rec"])
def test_odd_titles_and_a_user_with_no_likes_are_scored(run, tmp_path, model):
    odd = {"0": "<a_1>", "1": "<|endoftext|>", "2": "七人の侍", "3": "Солярис", "4": "a"}
    events = generate(users=4)
    events.loc[(events.user_id == "u0") & (events.timestamp < 18), "rating"] = 1
    events.loc[(events.user_id == "u0") & (events.timestamp >= 18), "rating"] = 5
    data = write_ratings(tmp_path, events, odd)
    evaluation = run(model, options={"model.samples": 8, "task.threshold": 4}, data=data)
    assert evaluation.predictions.clean.min() > -1e9
    assert "History: nothing." in evaluation.transcript.query("user_id == 'u0'").prompt.iloc[0]


def test_similar_titles_share_their_first_code():
    series = ("Star Trek", "Die Hard", "Toy Story")
    codes = residual_codes([f"{name} {part}" for name in series for part in "123"], 2, 3, seed=0)
    assert pd.factorize(codes[0])[0].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_a_faulty_decode_is_named(run, tmp_path):
    source = """
import recbench
from recbench.llm import GenerativeRecommender

@recbench.register("model", "by-title")
class ByTitle(GenerativeRecommender):
    def decode(self, prompts, candidates):
        return [{"Red River": 1.0} for _ in prompts]
"""
    (tmp_path / "by_title.py").write_text(source)
    with pytest.raises(RunError, match="decoded 'Red River', which is no candidate's id"):
        run("by-title", options=UNTUNED, plugins=tmp_path)
    with pytest.raises(recbench.InputError, match="title"):
        run("d3", options={"model.prompt_template": "After {history}, {title}"})
