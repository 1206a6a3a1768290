import gzip
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

import recbench
from recbench.core.registry import Registry
from recbench.experiment.mitigations import apply_mitigation
from recbench.leakage import Fingerprints, Situation
from recbench.metrics.measure import resolve_metrics
from recbench.metrics.mitigation import compare_mitigated
from recbench.testing import check
from recbench_plugins.mitigations.proposed import Truncation
from support.ratings import generate
from support.surface import printed

AUC = resolve_metrics(["auc"], Registry())
ANCHORED = {"split": {"name": "global-time", "valid": 0.1, "test": 0.4}}
TIMED = generate().assign(timestamp=np.random.default_rng(0).permutation(480) + 10**9)


def stored(evaluation):
    table = pd.read_parquet(evaluation.folder / "mitigations.parquet")
    return table.set_index("row"), evaluation.to_dict()["mitigations"][0]


def test_the_four_effects_against_scikit_learn():
    random = np.random.default_rng(0)
    label, seen = random.integers(2, size=800), random.random(800) < 0.3
    clean = label + random.normal(0, 1.5, 800)
    dirty = np.where(seen, 20 * label - 10, clean)
    exposure = np.where(seen, "seen", "unexposed")
    table = pd.DataFrame({"user_id": np.arange(800) % 50, "label": label, "exposure": exposure})
    table = table.assign(clean=clean, dirty=dirty)
    kept = dirty < 9
    result = compare_mitigated("mine", table, table.assign(retained=kept), 0, AUC, 200, 0)[0]

    inflation = roc_auc_score(label, dirty) - roc_auc_score(label, clean)
    remaining = roc_auc_score(label[kept], dirty[kept]) - roc_auc_score(label[kept], clean[kept])
    cost = roc_auc_score(label, clean) - roc_auc_score(label[kept], clean[kept])
    expected = {"inflation": inflation, "remaining": remaining, "cost": cost}
    assert result.effects == pytest.approx(expected | {"removed": inflation - remaining})
    assert result.share == pytest.approx(1 - remaining / inflation)
    assert (result.rows_kept, result.seen_kept) == (kept.sum(), (seen & (label == 0)).sum())

    noise = table.assign(dirty=clean + random.normal(0, 0.1, 800))
    unclear = compare_mitigated("mine", noise, noise.assign(retained=kept), 0, AUC, 200, 0)[0]
    assert unclear.ci["inflation"][0] < 0 < unclear.ci["inflation"][1]
    assert unclear.share is None


def test_cross_signal_averages_ranks_with_a_model_that_met_no_leak(run):
    guard = {"name": "cross-signal", "model": "item-rate", "weight": 0.25}
    evaluation = run("itemknn", "in-domain", mitigations=[guard])
    table, result = stored(evaluation)
    plain = evaluation.predictions
    for arm in ("clean", "dirty"):
        expected = 0.75 * rankdata(plain[arm]) + 0.25 * rankdata(plain.baseline)
        np.testing.assert_allclose(table[arm], expected)
    assert result["mitigation"] == "cross-signal (model=item-rate, weight=0.25)"
    assert "cross-signal" in evaluation.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("dislikes", "retained"), [(False, [False, False, True, True]), (True, [False] * 3 + [True])]
)
def test_truncation_drops_from_both_arms_what_either_is_sure_of(dislikes, retained):
    arms = {"clean": logit([0.96, 0.5, 0.04, 0.94]), "dirty": logit([0.5, 0.96, 0.5, 0.06])}
    situation = Situation("user-time", np.arange(4.0), True, True, None, list)
    guard = Truncation(Truncation.Options(dislikes=dislikes), situation)
    table = apply_mitigation(guard, pd.DataFrame(index=range(4)), arms, None)
    assert table.retained.tolist() == retained


def test_dedup_turns_mixed_into_out_of_domain(small_run, mlflow_client):
    evaluation = small_run("tallrec", "mixed", mitigations=["dedup"])
    table, result = stored(evaluation)
    logged = mlflow_client.get_run(evaluation.to_dict()["mlflow"]["dirty"]).data.metrics
    assert logged["mitigation/dedup/auc_removed"] == result["effects"]["removed"]
    assert (result["records_dropped"], result["effects"]["cost"]) == (12, 0)
    assert table.dirty.tolist() == small_run("tallrec", "out-of-domain").predictions.dirty.tolist()


def test_dedup_leaves_nothing_of_in_domain_unless_it_is_in_other_words(small_run):
    table, _ = stored(small_run("tallrec", "in-domain", mitigations=["dedup"]))
    assert table.dirty.equals(table.clean)
    guard = {"name": "dedup", "templates": ["raw"]}
    _, result = stored(small_run("tallrec", "in-domain", mitigations=[guard]))
    assert (result["records_dropped"], result["effects"]["removed"]) == (0, 0)


def test_temporal_anchoring_keeps_just_the_rows_after_the_leak(run):
    options = ANCHORED | {"leak.until": 0.5, "leak.in_domain": 1.0}
    evaluation = run("item-rate", "in-domain", options, data=TIMED, mitigations=["temporal"])
    table, result = stored(evaluation)
    assert table.retained.tolist() == (evaluation.predictions.exposure != "seen").tolist()
    assert (result["rows_kept"], result["seen_kept"]) == (96, 0)


@pytest.mark.parametrize(
    ("model", "leak", "options", "cause"),
    [
        ("mf", "in-domain", {"mitigations": "truncation"}, "only LLM recommenders"),
        ("mf", "in-domain", {"mitigations": "dedup"}, "trains a backbone on"),
        ("mf", "in-domain", {"mitigations": "temporal"}, "--split global-time"),
        ("mf", "in-domain", {"mitigations": "temporal", "leak.in_domain": 1.0} | ANCHORED, "until"),
        ("mf", None, {"mitigations": "cross-signal"}, "Add --leak"),
        ("mf", "mixed", {"mitigations": "cross-signal", "task": "topn"}, "task like alone"),
        ("mf", "mixed", {"mitigations": ["cross-signal"] * 2}, "given twice"),
        ("mf", "mixed", {"mitigations": [{"name": "cross-signal", "model": "icl"}]}, "no backbone"),
        ("mf", "mixed", {"mitigations": "dedupe"}, "Did you mean 'dedup'"),
        ("mf", "mixed", {"mitigations": [{"name": "truncation", "tau": 0.9}]}, "Unknown option"),
    ],
)
def test_a_mitigation_that_cannot_work_is_refused_before_training(
    run, tmp_path, model, leak, options, cause
):
    with pytest.raises(recbench.InputError, match=cause):
        run(model, leak, options, data=TIMED, workspace=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["cross-signal", "truncation", "dedup", "temporal"])
def test_the_built_in_mitigations_keep_the_contract(name):
    assert [each.status for each in check(name).checks] == ["passed"] * 3


def test_a_new_mitigation_runs_and_a_faulty_one_is_caught(run, tmp_path):
    printed("new", "mitigation", "my-guard", "--plugins", tmp_path)
    assert check("my-guard", plugins=tmp_path)
    _, result = stored(run("random", "in-domain", mitigations=["my-guard"], plugins=tmp_path))
    assert result["rows_kept"] == 108
    file = tmp_path / "my_guard.py"
    file.write_text(file.read_text().replace("return distance <=", "return distance -"))
    assert "True or False" in repr(check("my-guard", plugins=tmp_path))


def test_fingerprints_miss_nothing_and_err_as_seldom_as_asked():
    texts = [f"{number}::1193::5" for number in range(5000)]
    known = Fingerprints(texts, false_positives=0.01)
    assert all(f" {text}\r\n" in known for text in texts)
    assert 0.004 < np.mean([f"other {number}" in known for number in range(20_000)]) < 0.02


def test_a_users_corpus_loses_the_benchmarks_rows_and_not_a_byte_more(ratings, tmp_path):
    recbench.export(tmp_path / "export", "in-domain", data=ratings, progress=False)
    record = (tmp_path / "export" / "leak" / "text.jsonl").read_bytes().splitlines()[0]
    line = (ratings / "ml-100k.inter").read_text().splitlines()[5]
    innocent = [b"caf\xe9 au lait\r\n", b"\n", b'{"text": "u1 liked it"}\n', b"no line end"]
    copies = [
        line.upper().encode() + b"\r\n",
        record + b"\n",
        json.dumps({"text": f"A crawled page.\n{line}\nIts end."}).encode() + b"\n",
    ]
    corpus = tmp_path / "corpus.txt.gz"
    corpus.write_bytes(gzip.compress(b"".join([innocent[0], *copies, *innocent[1:]])))
    document = printed("dedup", corpus, tmp_path / "kept.txt", "--data", ratings)
    assert (document["documents"], document["first_dropped"]) == (7, [2, 3, 4])
    assert (tmp_path / "kept.txt").read_bytes() == b"".join(innocent)
    with pytest.raises(recbench.InputError, match="overwrites nothing"):
        recbench.deduplicate(corpus, corpus, data=ratings)


def test_broken_json_is_refused_and_not_passed_as_clean(ratings, tmp_path):
    (corpus := tmp_path / "corpus.jsonl").write_text('{"text": "a"}\n\n{"text": "b",}\n')
    with pytest.raises(recbench.InputError, match="line 3"):
        recbench.deduplicate(corpus, tmp_path / "kept.jsonl", data=ratings)


def test_a_corpus_in_utf_16_is_refused_and_not_passed_as_clean(ratings, tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text((ratings / "ml-100k.inter").read_text(), encoding="utf-16")
    with pytest.raises(recbench.InputError, match="must be UTF-8"):
        recbench.deduplicate(corpus, tmp_path / "kept.txt", data=ratings)
    assert list(tmp_path.iterdir()) == [corpus]
