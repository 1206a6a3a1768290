"""The classic models, against their formulas, and RecBole's other models by name."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity

from recbench import Context, InputError, evaluate
from recbench.cache.stages import StageCache
from support.commands import trained
from support.files import REGISTRY, save
from support.ratings import generate, rows_of

ROWS = rows_of(generate(users=60))
TRAIN, VALID, TEST = map(ROWS.labelled, ("train", "valid", "test"))
LIKES = pd.crosstab(TRAIN.user_id, TRAIN.item_id, TRAIN.label, aggfunc="sum").fillna(0)


@pytest.fixture
def fitted(tmp_path):
    def fit(name, train=TRAIN, **options):
        plugin = REGISTRY.get("model", name)
        context = Context(0, "cpu", list(LIKES.index), list(LIKES.columns), StageCache(tmp_path))
        model = plugin(plugin.Options.parse(options), context)
        model.fit(train, VALID)
        return model

    return fit


def assert_scores(model, expected):
    users = TEST.drop_duplicates("user_id").sort_values("user_id")
    np.testing.assert_allclose(model.score_catalogue(users), expected, atol=1e-4)
    np.testing.assert_allclose(
        model.score(TEST), expected[model.context.positions(TEST)], atol=1e-4
    )


def to_others(vectors):
    return cosine_similarity(vectors) * (1 - np.eye(len(vectors)))


def test_the_neighbour_models_sum_cosines(fitted):
    likes = LIKES.to_numpy()
    assert_scores(fitted("userknn", k=1000), to_others(likes) @ likes)
    assert_scores(fitted("itemknn", k=1000), likes @ to_others(likes.T))


def test_userknn_takes_the_users_own_nearest_neighbours(fitted):
    nearest = np.sort(to_others(LIKES.to_numpy()), axis=1)[:, -3:]
    weights = fitted("userknn", k=3)._recommender.network.factors[0].sum(axis=1).A1[1:]
    np.testing.assert_allclose(weights, nearest.sum(axis=1), atol=1e-4)


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(fitted):
    ridge = Ridge(7.0, fit_intercept=False)
    others = {item: LIKES.drop(columns=item) for item in LIKES}
    columns = [ridge.fit(rest, LIKES[item]).predict(rest) for item, rest in others.items()]
    assert_scores(fitted("ease", reg_weight=7.0), np.column_stack(columns))


def test_lightgcn_has_the_scores_and_gradients_of_recboles_own(fitted):
    from recbole.model.general_recommender import LightGCN

    from recbench.classic.contained import building

    recommender = fitted("lightgcn", training={"epochs": 2})._recommender
    with building():
        theirs = LightGCN(recommender.config, recommender.data)
    theirs.load_state_dict(recommender.network.state_dict())
    found = []
    for network in (recommender.network, theirs):
        scores = network.predict(recommender.fields(TEST))
        found.append([scores, *torch.autograd.grad(scores.square().sum(), network.parameters())])
    torch.testing.assert_close(*found)


def test_lightgcns_product_for_gpus_equals_that_for_the_cpu(fitted):
    from recbench_plugins.models._recbole_networks import _product_by_rows

    network = fitted("lightgcn", training={"epochs": 2})._recommender.network
    graph, vectors = network.norm_adj_matrix, network.get_ego_embeddings().detach()
    assert 0 in graph.crow_indices().diff()
    assert _product_by_rows(graph, vectors).allclose(graph.to_dense() @ vectors, atol=1e-6)


def test_lightgcn_ranks_with_its_best_epoch_and_not_its_last(run, mlflow_client):
    options = {"score_on": "valid", "model.patience": 3}
    evaluation = run("lightgcn", options=options, task="topn")
    logged = mlflow_client.get_run(evaluation.to_dict()["mlflow"]["clean"]).data.metrics
    assert logged["ndcg_at_10_all"] == pytest.approx(logged["training/best_valid_ndcg_at_10"])
    assert logged["ndcg_at_10_all"] > logged["training/valid_ndcg_at_10"]


def test_din_takes_a_last_batch_of_one_row_and_reads_the_user(fitted):
    model = fitted("din", training={"epochs": 1, "batch_size": len(TRAIN) - 1})
    assert len(set(model.score(TEST.iloc[[0, 0]].assign(user_id=["u0", "u1"])))) == 2


def test_sasrec_reads_the_history_in_its_order(fitted):
    histories = [(), ("0",), ("0", "1"), ("1", "0")]
    rows = TEST.iloc[[0] * 4].assign(history=histories)
    assert len(set(fitted("sasrec", training={"epochs": 1}).score(rows))) == 4


def test_another_of_recboles_models_runs_by_name_with_its_parameters(run):
    options = {"model.training.epochs": 1, "model.parameters.mf_embedding_size": 5}
    evaluation = run("recbole:NeuMF", "none", options, task="topn")
    assert evaluation.to_dict()["model"] == "recbole:NeuMF"
    assert set(evaluation.results.delta.dropna()) == {0}
    stage = next(stage for stage in evaluation._stages if stage.name == "recbole")
    assert torch.load(stage.folder / "weights.pt")["user_mf_embedding.weight"].shape == (25, 5)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("recbole:neumf", {}, "Did you mean 'recbole:NeuMF'"),
        ("recbole", {}, "recbole:GRU4Rec"),
        ("recbole:Pop", {}, "counts wrongly. Use --model mostpop"),
        ("recbole:S3Rec", {}, "own trainer"),
        ("recbole:NeuMF", {"model.parameters.size": 3}, "no parameter 'size'. It has: mf_emb"),
        ("recbole:NeuMF", {"model.parameters.dropout_prob": "1/2"}, "parameters.dropout_prob"),
        ("recbole:NeuMF", {"model.parameters.mlp_hidden_size": 64}, "failed with .*mlp_hidden"),
        ("sasrec", {"history.length": 0}, "reads histories"),
    ],
)
def test_what_cannot_run_is_refused_with_the_cause(run, model, options, message):
    with pytest.raises(InputError, match=message):
        run(model, options=options)


@pytest.mark.parametrize("name", REGISTRY.of_kind("model")["recbole"].variants)
def test_a_row_reaches_every_recbole_model_without_being_in_a_history(fitted, name):
    """As a leaked row must."""
    plugin = REGISTRY.get("model", f"recbole:{name}")
    options = {"training": {"epochs": 1}} if "training" in plugin.Options.model_fields else {}
    train = TRAIN[:120].assign(label=1)
    other = train.assign(item_id=train.item_id.array[::-1])
    scores = (fitted(plugin.name, rows, **options).score(TEST[:40]) for rows in (train, other))
    assert not np.array_equal(*scores)


def test_two_subclasses_of_a_sharing_model_keep_their_own_weights(run, tmp_path):
    source = "import recbench\nfrom recbench_plugins.models.classic import MF\n"
    for name in ("one", "two"):
        source += f"@recbench.register('model', '{name}')\nclass {name}(MF): ...\n"
    plugins, options = save(tmp_path, source, "twins.py").parent, {"model.training.epochs": 1}
    for name in ("one", "two"):
        assert "recbole" in trained(run(name, options=options, plugins=plugins))


def test_both_arms_validate_on_the_clean_histories(run, monkeypatch):
    from recbench.classic.adapter import Recommender

    asked, score = [], Recommender.score_catalogue

    def watched(self, users):
        asked.append(dict(zip(users.user_id, users.history, strict=True)))
        return score(self, users)

    monkeypatch.setattr(Recommender, "score_catalogue", watched)
    run("sasrec", "in-domain", {"model.training.epochs": 1, "leak.in_domain": 0.3}, task="topn")
    clean_valid, clean_test, dirty_valid, dirty_test = asked
    assert dirty_valid.items() <= clean_valid.items()
    assert clean_valid == clean_test == dirty_test


def test_ease_is_refused_with_its_size_before_anything_is_written(tmp_path, monkeypatch):
    rows = np.arange(20_000)
    data = pd.DataFrame({"user_id": rows // 20, "item_id": rows, "timestamp": 10**9 + rows})
    monkeypatch.setattr("distributed.system.memory_limit", lambda: 8 * 10**9)
    with pytest.raises(InputError, match=r"about 12\.4 GB for 1,000 users and 20,000 items.* 8\.0"):
        evaluate("ease", task="topn", data=data, workspace=tmp_path, progress=False)
    assert not list(tmp_path.iterdir())


def test_itemknn_has_recboles_scores_without_its_table_of_all(fitted):
    from recbole.model.general_recommender import ItemKNN

    model = fitted("itemknn", k=5, shrink=2.0)
    theirs = ItemKNN(model._recommender.config, model._recommender.data)
    assert_scores(model, theirs.pred_mat.toarray()[1:, 1:])


@pytest.mark.parametrize(("k", "shrink", "most"), [(5, 0.0, 1), (20, 10.0, 9), (500, 0.0, 1)])
def test_the_nearest_items_are_exactly_recboles(k, shrink, most):
    from recbole.model.general_recommender.itemknn import ComputeSimilarity
    from scipy.sparse import csr_matrix

    from recbench_plugins.models._recbole_networks import nearest

    random = np.random.default_rng(0)
    likes = csr_matrix(random.integers(most + 1, size=(90, 300)) * (random.random((90, 300)) < 0.2))
    _, theirs = ComputeSimilarity(likes, k, shrink).compute_similarity("item")
    assert np.array_equal(nearest(likes.T.tocsr(), k, shrink).T.toarray(), theirs.toarray())
