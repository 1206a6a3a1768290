"""A model given as a class, and the rows that it gets."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import recbench
from recbench import InputError
from recbench.core.registry import Registry
from support.ratings import TITLES, generate
from support.reports import skip_figures


class ItemParity(recbench.Model):
    def fit(self, train, valid):
        pass

    def score(self, rows):
        return -(rows["item_id"].astype(int) % 2)


def test_a_class_needs_no_registering_and_leaves_no_name_behind(run):
    evaluation = run(ItemParity)
    rows = evaluation.predictions
    expected = roc_auc_score(rows.label, rows.item_id.astype(int) % 2 == 0)
    assert evaluation.results.clean[0] == pytest.approx(expected)
    assert evaluation.to_dict()["model"] == "item-parity"
    assert "item-parity" not in Registry().of_kind("model")


def test_a_class_that_is_defined_again_is_run_again(run):
    def defined(sign):
        class Signed(ItemParity):
            def score(self, rows):
                return sign * super().score(rows)

        return Signed

    first, second = (run(defined(sign)) for sign in (1, -1))
    assert first.results.clean[0] == pytest.approx(1 - second.results.clean[0])
    assert first.results.clean[0] > 0.7
    assert first.to_dict()["model"] == "signed"


def test_a_built_in_class_keeps_its_name_and_lends_it_to_no_subclass():
    built_in = (registry := Registry()).get("model", "mostpop")
    assert registry.adopt("model", built_in) == "mostpop"
    assert registry.adopt("model", type("MyLLMRanker2", (built_in,), {})) == "my-llm-ranker2"
    assert built_in.name == "mostpop"


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (type("MF", (ItemParity,), {}), "would be called 'mf'"),
        (dict, "must subclass recbench.Model"),
        (ItemParity(None, None), "name or its class, not a ItemParity"),
    ],
)
def test_a_class_that_cannot_run_is_explained(model, words, run):
    with pytest.raises(InputError, match=words):
        run(model)


@pytest.mark.parametrize("asked", [{}, {"task": "topn", "split": "leave-one-out"}])
def test_load_data_gives_the_rows_that_a_model_gets(asked, run, ratings):
    got = {}

    class Spy(ItemParity):
        def fit(self, train, valid):
            got.update(train=train, valid=valid)

    evaluation = run(Spy, **asked)
    parts = recbench.load_data(ratings, **asked)
    for name, rows in got.items():
        pd.testing.assert_frame_equal(getattr(parts, name), rows)
    assert list(got) == ["train", "valid"]
    pairs = ["user_id", "item_id", "label"]
    assert parts.test[pairs].equals(evaluation.predictions[pairs])
    assert recbench.load_data(config=evaluation.folder / "config.yaml").test.equals(parts.test)


def test_load_data_takes_a_frame_and_says_what_is_unused(capsys):
    events = generate().assign(title=lambda rows: rows.item_id.map(TITLES))
    parts = recbench.load_data(events, split="leave-one-out", options={"bootstrap_draws": 100})
    assert list(map(len, parts)) == [24 * 18, 24, 24]
    last = events.groupby("user_id").last()
    assert parts.test.set_index("user_id").title.to_dict() == last.title.to_dict()
    assert "bootstrap_draws is unused" in capsys.readouterr().err


def test_load_data_takes_a_data_sets_name():
    assert sum(map(len, recbench.load_data("ml-100k", progress=False))) == 100_000


def test_load_data_takes_a_models_own_defaults(ratings):
    assert set(recbench.load_data(ratings).test.label) == {0, 1}
    assert set(recbench.load_data(ratings, model="d3").test.label) == {1}
    with pytest.raises(InputError, match="Unknown model 'd4'"):
        recbench.load_data(ratings, model="d4")


def test_a_class_with_its_own_score_gets_no_calibration(small_run, workspace, monkeypatch):
    class Doubled(Registry().get("model", "icl")):
        def score(self, rows):
            return 2 * super().score(rows)

    skip_figures(monkeypatch)
    runs = [small_run(model, "in-domain") for model in (Doubled, "icl")]
    report = recbench.build_report(*runs, workspace=workspace, progress=False)
    assert list(report.tables["calibration"].model) == ["icl"]
