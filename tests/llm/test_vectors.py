"""Prompts in which trained vectors stand for tokens."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from recbench import Context, RunError
from recbench.backbones.encoding import SLOT
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.backbones.prompt import VECTOR
from recbench.llm import IdVectors, LLMRecommender, MappedVectors, SharedVectors, Slots, Tuning
from recbench.llm.prompts import like_prompts
from recbench.llm.rows import with_negatives
from recbench.llm.scorer import VectorSource, YesNoScorer
from recbench.training import Training
from support.backbones import identify
from support.commands import trained
from support.ratings import rows_of

ROWS = rows_of().labelled("train")
CONTEXT = Context(0, "cpu", sorted(set(ROWS.user_id)), sorted(set(ROWS.item_id)), stages=None)
ROW = pd.DataFrame(
    [{"user_id": "u1", "item_id": "2", "history_titles": ("Fargo", "Heat"), "title": "Alien"}]
)


def features(slots):
    return lambda rows: np.random.default_rng(0).normal(size=(len(rows), slots, 3))


def batch_of(vectors, rows):
    """Through a model, which words the prompts."""
    rows = rows.assign(label=1, timestamp=0.0)
    model = LLMRecommender(LLMRecommender.Options(), replace(CONTEXT, backbone=object()))
    model._tuning = Tuning("t", Training(), vectors=vectors)
    return model._LLMRecommender__batch(rows, rows)


KINDS = {
    "Question:@@@ Liked {}.@@@ Enjoy {}? Yes or No:": SharedVectors(),
    "Question: User @, item @. Liked {}. Enjoy {}? Yes or No:": MappedVectors(features(2), "first"),
    "Question: Liked {}. User @. Enjoy {}, item @? Yes or No:": IdVectors(),
    "Question: Item @. Liked {}. Enjoy {}? Yes or No:": MappedVectors(features(1), "first"),
    "Question: Liked {}. Enjoy {}, item @? Yes or No:": MappedVectors(features(1)),
}


@pytest.mark.parametrize("golden", KINDS)
def test_the_prompts(golden):
    text = batch_of(KINDS[golden], ROW).prompts[0].text()
    assert text.replace(VECTOR, "@") == golden.format('"Fargo", "Heat"', '"Alien"')


def test_a_prompt_with_vectors_scores_as_its_embeddings_do_alone_in_any_batch(any_backbone):
    backbone = identify(any_backbone)
    encoder, network = load_encoder(backbone), load_network(backbone, "cpu")
    for kind in KINDS.values():
        batch = batch_of(kind, ROWS[::17])
        source = VectorSource(batch.shape, network, 0).requires_grad_(False)
        for weight in source.parameters():
            weight.normal_(std=0.3)
        scorer, alone = YesNoScorer(batch, encoder, network, source), []
        for question, inputs in zip(scorer.questions, batch.inputs, strict=True):
            tokens = torch.tensor(question.tokens)
            embedded = network.model.get_input_embeddings()(tokens.clamp(min=0))
            embedded[tokens == SLOT] = source(torch.tensor(inputs))
            logits = network.model(inputs_embeds=embedded[None]).logits[0, -1]
            alone.append(logits[[question.yes, question.no]].tolist())
        assert len({len(question.tokens) for question in scorer.questions}) > 1
        np.testing.assert_allclose(scorer.read(), alone, rtol=0, atol=1e-4)
        np.testing.assert_allclose(scorer.logits(range(len(alone))), alone, rtol=0, atol=1e-4)


def test_neither_a_title_nor_a_cut_history_changes_the_slots(any_backbone):
    odd = ROW.assign(title=f"A {VECTOR}", history_titles=[(VECTOR, "Red River") * 40])
    encoder = load_encoder(identify(any_backbone, max_tokens=80))
    question = encoder.questions(batch_of(IdVectors("inline"), odd).prompts)[0]
    assert (question.tokens.count(SLOT), question.dropped > 0) == (2, True)
    assert SLOT not in encoder.questions(like_prompts(odd, Slots([VECTOR], ["1"])))[0].tokens


def test_features_of_another_shape_are_named():
    with pytest.raises(RunError, match=r"shape \(1, 3, 3\)"):
        MappedVectors(features(3)).fill(ROW, CONTEXT)


def stage_folders(evaluation, name):
    return [stage.folder for stage in evaluation._stages if stage.name == name]


@pytest.mark.parametrize(
    ("model", "source", "second"),
    [("personprompt", None, "ids"), ("collm-mf", "mf", "mapping"), ("collm-din", "din", "mapping")],
)
def test_stage_two_moves_its_vectors_alone_and_shares_all_before_it(
    run, main_run, mlflow_client, model, source, second
):
    options = {f"model.{second}.epochs": 1, f"model.{second}.batch_size": 64, "cases": 0}
    if source:
        run(source, options={"model.training.epochs": 3})
        options[f"model.{source}.training.epochs"] = 3
    evaluation = run(model, "mixed", options)
    assert trained(evaluation) == ["tuning", "scores"] * 2
    text, vectors = stage_folders(evaluation, "tuning")[:2]
    assert text == stage_folders(main_run, "tuning")[0]
    adapters = (load_file(folder / "adapter_model.safetensors") for folder in (text, vectors))
    torch.testing.assert_close(*adapters, rtol=0, atol=0)
    assert all(weight.any() for weight in load_file(vectors / "vectors.safetensors").values())
    logged = mlflow_client.get_run(evaluation.to_dict()["mlflow"]["dirty"]).data.metrics
    assert logged["text/best_valid_auc"] != logged[f"{second}/best_valid_auc"]


def test_prompt4nr_moves_its_six_vectors_and_its_adapter_together(small_run):
    (folder,) = stage_folders(small_run("prompt4nr"), "tuning")
    vectors = load_file(folder / "vectors.safetensors")["own.weight"]
    assert vectors.shape == (6, 32)
    assert len(vectors.unique(dim=0)) == 6
    assert all(weight.any() for weight in load_file(folder / "adapter_model.safetensors").values())


def test_icl_trains_nothing_and_reads_the_dirty_backbone(run, main_run):
    evaluation = run("icl", "mixed")
    assert trained(evaluation) == ["scores", "scores"]
    assert (evaluation.predictions.clean != evaluation.predictions.dirty).all()


def test_validation_picks_the_step_and_stops_early(run, mlflow_client):
    options = {"model.ids.epochs": 50, "model.validate_every": 4, "model.patience": 2}
    evaluation = run("personprompt", options=options | {"score_on": "valid"})
    run_id = evaluation.to_dict()["mlflow"]["clean"]
    curve = {m.step: m.value for m in mlflow_client.get_metric_history(run_id, "ids/valid_auc")}
    best = max(curve, key=curve.get)
    assert sorted(curve) == list(range(4, best + 9, 4))
    assert evaluation.results.clean[0] == pytest.approx(curve[best])


def test_a_negative_is_a_training_item_that_the_user_has_not_met():
    valid = rows_of().labelled("valid")
    negatives = with_negatives(valid, ROWS, CONTEXT.items, 0)[len(valid) :]
    assert negatives.history.tolist() == valid[valid.label == 1].history.tolist()
    assert set(negatives.label) == {0}
    assert negatives.merge(pd.concat([ROWS, valid]), on=["user_id", "item_id"]).empty
    assert set(zip(negatives.item_id, negatives.title, strict=True)) <= set(
        zip(ROWS.item_id, ROWS.title, strict=True)
    )


def test_a_leaked_row_changes_at_most_one_negative():
    valid, leaked = rows_of().labelled("valid"), rows_of().labelled("test")[::5]
    clean, dirty = (
        with_negatives(valid, train, CONTEXT.items, 0)[["user_id", "item_id"]]
        for train in (ROWS, pd.concat([ROWS, leaked]))
    )
    kept = clean.merge(dirty).groupby("user_id").size()
    assert (clean.groupby("user_id").size() - kept).max() == 1
