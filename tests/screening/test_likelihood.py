import json
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import recbench
from recbench.cli import app
from recbench.core.registry import Registry
from recbench.metrics.measure import resolve_metrics
from recbench.results.screen import ScreenResult
from recbench.screening.checks.flagging import fewest_known, flag_rows, lacking
from recbench.screening.checks.texts import unlabelled_texts
from recbench.screening.measuring import Scorer
from recbench.screening.non_members import unix_seconds
from support.ratings import generate, rows_of, write_ratings

PAIR = ["user_id", "item_id"]
BAD_TIMES = "May", 2023, "20230930", 1.7e12, "9999-12-31"


def world(seed, rows=1500, exposed=0.0):
    """A model that is right about exposed rows, and a detector that favours its right answers
    wherever it is let: it rates likes, and popular items, far above the rest."""
    random = np.random.default_rng(seed)
    label, popularity = random.integers(2, size=rows), random.integers(100, size=rows)
    known = random.random(rows) < 0.3
    leaked = ~known & (random.random(rows) < exposed)
    sign = 2 * label - 1
    return pd.DataFrame(
        {
            "user_id": random.integers(60, size=rows).astype(str),
            "label": label,
            "popularity": popularity,
            "known": known,
            "leaked": leaked,
            "score": sign * (popularity / 100 + 9 * leaked) + random.normal(size=rows),
            "suspicion": 3 * label + popularity / 25 + 8 * leaked + random.normal(size=rows),
        }
    )


def flags_of(rows, rate=0.05):
    columns = (rows[name].to_numpy() for name in ("suspicion", "label", "popularity", "known"))
    return flag_rows(*columns, rate)


def auc_of(rows):
    return roc_auc_score(rows["label"], rows["score"])


def test_with_no_leak_the_rate_holds_in_every_label_and_alarms_are_rare():
    found = [(rows, flags_of(rows)) for rows in map(world, range(300))]
    screened = pd.concat(rows.assign(flagged=f.flagged)[~rows["known"]] for rows, f in found)
    rates = screened.groupby(["label", screened["popularity"] // 20])["flagged"].mean()
    assert rates.between(0.03, 0.05).all()
    assert sum(f.expected for _, f in found) == pytest.approx(screened["flagged"].sum(), rel=0.04)
    assert 1 <= sum(f.count > f.most_by_chance for _, f in found) <= 15
    assert 5 <= sum(f.p <= 0.05 for _, f in found) <= 24


def test_a_detector_that_follows_label_and_popularity_leaves_the_auc_alone():
    within, pooled = [], []
    for rows in map(world, range(40)):
        within.append(auc_of(rows[~flags_of(rows, 0.2).flagged]) - auc_of(rows))
        threshold = rows.loc[rows["known"], "suspicion"].quantile(0.8)
        pooled.append(auc_of(rows[rows["known"] | (rows["suspicion"] <= threshold)]) - auc_of(rows))
    assert abs(np.mean(within)) < 0.002
    assert np.mean(pooled) < -0.01


@pytest.mark.parametrize("exposed", [0.2, 1])
def test_a_leak_is_flagged_and_the_rest_scores_as_the_unexposed_rows_do(exposed):
    rows = world(0, exposed=exposed)
    flags, truth = flags_of(rows), auc_of(rows[~rows["leaked"]])
    assert flags.p < 0.001
    assert flags.flagged[rows["leaked"]].all()
    assert auc_of(rows) - truth > 0.04
    assert auc_of(rows[~flags.flagged]) == pytest.approx(truth, abs=0.01)


def test_the_threshold_and_the_count_by_chance_match_a_sum_by_hand():
    # Against 19 known rows, both of two others lie on top with a chance of 2/21 × 1/20 = 0.5%,
    # and at least one does with 2/21 = 9.5%.
    rows = pd.DataFrame({"suspicion": [*range(19), 18, 18.5], "label": 1, "popularity": 3})
    flags = flags_of(rows.assign(known=rows.index < 19))
    assert np.flatnonzero(flags.flagged).tolist() == [20]
    assert (flags.expected, flags.most_by_chance) == (pytest.approx(2 / 20), 1)
    assert flags.p == pytest.approx(2 / 21)


@given(st.integers(0, 999), st.sampled_from([0.02, 0.05, 0.29, 0.5]), st.integers(1, 100))
def test_flags_follow_ranks_alone_and_spare_known_rows(seed, rate, coarseness):
    rows = world(seed, 500, 0.2).round({"suspicion": 0})
    rows["popularity"] //= coarseness
    flags = flags_of(rows, rate)
    assert not flags.flagged[rows["known"]].any()
    assert flags.expected <= rate * (~rows["known"]).sum() + 1e-6
    assert rows["known"].groupby(flags.strata).sum().min() >= fewest_known(rate)
    other = rows.assign(suspicion=np.exp(rows["suspicion"]) - 99 * rows["label"]).iloc[::-1]
    assert (flags_of(other, rate).flagged[::-1] == flags.flagged).all()


@pytest.mark.parametrize(
    ("dislikes", "likes", "reason"),
    [
        (19, 19, None),
        (18, 50, "50 liked and 18 disliked rows, and 5% false positives need 19 of each"),
        (0, 0, "--after or --non-members"),
        (50, 50, "every scored row is a known non-member"),
    ],
)
def test_it_lacks_a_threshold_without_enough_known_rows_of_each_label(dislikes, likes, reason):
    known = np.concatenate([np.arange(50) < dislikes, np.arange(50) < likes])
    found = lacking(np.repeat([0, 1], 50), known, 0.05)
    assert reason in found if reason else found is None


def test_each_slice_is_measured_on_its_own_rows():
    rows = world(1, exposed=0.3)
    rows["flagged"] = flags_of(rows).flagged
    metrics = resolve_metrics(["auc", "uauc"], Registry())
    scorer = Scorer(rows.assign(item_id=""), np.ones(len(rows), bool), metrics[0], 200, 0)
    slices = {"unflagged": ~rows["flagged"].to_numpy(), "known": rows["known"].to_numpy()}
    measured = scorer.slices(rows[["score"]].to_numpy(), slices, metrics)
    found = {(each.metric, each.slice): each for each in measured}
    kept = rows[~rows["flagged"]]
    for name, own in {"all": rows, "unflagged": kept, "known": rows[rows["known"]]}.items():
        result = found["auc", name]
        assert (result.n, result.score) == (len(own), pytest.approx(auc_of(own)))
        assert result.ci[0] < result.score < result.ci[1]
    assert found["auc", "unflagged"].delta == pytest.approx(auc_of(kept) - auc_of(rows))
    assert found["auc", "unflagged"].delta_ci[1] < 0
    by_user = np.mean([auc_of(own) for _, own in kept.groupby("user_id")])
    assert found["uauc", "unflagged"].score == pytest.approx(by_user)


def with_lines(events, form):
    rows = rows_of(events, {"history.length": 2})
    table = rows.table.merge(events[[*PAIR, "rating"]], on=PAIR)
    lines = [form.format(**row) for row in table.to_dict("records")]
    return replace(rows, lines=lambda labels: [lines[label] for label in labels])


@pytest.mark.parametrize("template", ["labelled", "next-item", "raw"])
def test_flipping_the_test_labels_changes_no_text(template):
    events = generate()
    flipped = events.assign(
        rating=events["rating"].mask(events["timestamp"] >= 15, 7 - events["rating"])
    )
    one, other = (
        with_lines(each, "{user_id}::{item_id}::{rating}::9") for each in (events, flipped)
    )
    assert (one.to_score()["label"] != other.to_score()["label"]).all()
    assert unlabelled_texts(one, template) == unlabelled_texts(other, template)


@pytest.mark.parametrize(
    ("template", "form", "context", "text"),
    [
        ("labelled", "", 'Question: Liked "{0}", "{1}". Enjoy "', '{title}"?'),
        ("next-item", "", 'History: "{0}", "{1}". Next item:', " {title}"),
        ("raw", "{user_id}::{item_id}::{rating}::9", "{user_id}::", "{item_id}::"),
        ("raw", "{item_id},{user_id},-{rating}", "{item_id},", "{user_id},"),
        ("raw", '"{user_id}","{item_id}",{rating}', '"{user_id}","', "{item_id}"),
    ],
)
def test_only_the_item_is_scored(template, form, context, text):
    rows = with_lines(generate(), form)
    row = rows.to_score().iloc[0]
    expected = tuple(each.format(*row["history_titles"], **row) for each in (context, text))
    assert unlabelled_texts(rows, template)[0] == expected


@pytest.mark.parametrize("form", ["{rating},{user_id},{item_id}", "{user_id},{rating},{item_id}"])
def test_a_raw_line_with_its_rating_before_the_item_is_refused(form):
    with pytest.raises(recbench.InputError, match="so that the rating can be cut off"):
        unlabelled_texts(with_lines(generate(), form), "raw")


@pytest.mark.parametrize(
    ("moment", "seconds"),
    [
        ("1970-01-02", 2 * 86_400),
        (date(1970, 1, 2), 2 * 86_400),
        ("1970-01-02T00:00", 86_400),
        ("1970-01-02T01:00+01:00", 86_400),
        (datetime(1970, 1, 2), 86_400),
        ("893286638", 893_286_638),
        (np.int64(17), 17),
    ],
)
def test_a_day_ends_at_midnight_and_a_time_is_in_utc(moment, seconds):
    assert unix_seconds(moment) == pytest.approx(seconds, abs=1e-3)
    assert unix_seconds(moment) <= seconds


@pytest.fixture(scope="module")
def common(tmp_path_factory, workspace):
    data = write_ratings(tmp_path_factory.mktemp("screened"), generate(users=40))
    options = {"bootstrap_draws": 100, "history.length": 2}
    return {"data": data, "workspace": workspace, "options": options, "progress": False}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"after": bad}, "--after takes a day") for bad in BAD_TIMES),
        ({"false_positives": 5.0}, "Bad value 5.0 for false_positives"),
        ({"detector": "mink"}, "Did you mean 'min-k'"),
        ({"detector": "ratio"}, "needs a reference model"),
        ({"options": {"detector.shar": 0.1}}, "Did you mean 'detector.share'"),
        ({"options": {"detector": "loss"}}, "with --detector"),
        ({"options": {"task.metrics": "ndcg@5"}}, "ndcg"),
        ({"model": None}, "Name a model"),
        ({"predictions": "answers.csv"}, "take the place of a model"),
        ({"references": ["tallrec"]}, "must be a classic model"),
        ({"references": ["sasrek"]}, "Did you mean 'sasrec'"),
        ({"coins": 20}, "Add --key"),
        ({"export": "nowhere"}, "has no export.json"),
        ({"options": {"leak": "mixed"}}, "no leak or mitigation"),
        ({"options": {"endpoint.model": "served"}}, "no server is named"),
        ({"options": {"trials": 3}}, "does not search"),
        ({"non_members": "missing.csv"}, "missing.csv"),
        ({"non_members": pd.DataFrame({"user_id": ["u1"]})}, "no column item_id"),
        ({"non_members": pd.DataFrame({"user_id": ["x"], "item_id": ["1"]})}, "No pair in"),
        ({"data": generate().drop(columns="timestamp"), "split": "random", "after": 3}, "times"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(arguments, message, common, neox, tmp_path):
    asked = common | {"model": "icl", "backbone": neox, "workspace": tmp_path} | arguments
    with pytest.raises(recbench.InputError, match=message):
        recbench.screen(**asked)
    assert not list(tmp_path.iterdir())


def test_with_no_known_rows_it_flags_none_and_scores_as_eval_does(common, neox):
    screening = recbench.screen("icl", neox, references=["successor"], **common)
    evaluation = recbench.evaluate("icl", backbone=neox, **common)
    assert screening.checks["status"].tolist() == ["not-detected", *["not-run"] * 4]
    assert not screening.rows["flagged"].any()
    assert screening.rows["score"].tolist() == evaluation.predictions["clean"].tolist()


OWN_PLUGINS = """
import recbench

@recbench.register("detector", "length")
class Length(recbench.Detector):
    class Options(recbench.Options):
        unit: int = 1

    def score(self, pairs, model, reference):
        if not self.options.unit:
            raise self.Unavailable("it has no unit.")
        return [self.options.unit * len(text) for _, text in pairs]

@recbench.register("metric", "mean-score")
class MeanScore(recbench.Metric):
    needs = "scores"

    def compute(self, rows, weights):
        own = weights[:, rows["user"]]
        return own @ rows["score"] / own.sum(axis=1)

@recbench.register("metric", "drift")
class Drift(MeanScore):
    def compute(self, rows, weights):
        return super().compute(rows, weights) - super().compute(self.clean_rows(), weights)
"""


def test_a_users_detector_and_metric_work_in_a_screen(common, neox, tmp_path):
    def screen(**options):
        asked = {"template": "raw", "after": 17, "false_positives": 0.1, "plugins": tmp_path}
        asked["references"] = ["successor"]
        own = common | {"options": common["options"] | options}
        return recbench.screen("icl", neox, detector="length", **asked, **own)

    (tmp_path / "own.py").write_text(OWN_PLUGINS)
    screening = screen(detector={"unit": 3}, task={"metrics": "mean-score"})
    rows, asked = screening.rows, screening.to_dict()["screen"]
    assert list(rows["suspicion"]) == [3 * len(f"{item}\t") for item in rows["item_id"]]
    assert (asked["detector"], asked["detector_options"]) == ("length", {"unit": 3})
    means = screening.results.query("metric == 'mean-score'").set_index("slice")["score"]
    assert means["known"] == pytest.approx(rows.loc[rows["known"], "score"].mean())
    assert ScreenResult.read(screening.folder / "screening.json").to_dict() == screening.to_dict()
    with pytest.raises(recbench.InputError, match="length cannot run: it has no unit"):
        screen(detector={"unit": 0})
    with pytest.raises(recbench.InputError, match=r"drift .* compares two arms"):
        screen(task={"metrics": "drift"})


def pretrain(base, lines, folder):
    """All weights learn whole lines, with none of recbench's own training."""
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base, pad_token="<|endoftext|>")
    batch = tokenizer(lines, padding=True, return_tensors="pt")
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    # Importing RecBole's SINE turns this on for good, which is slow.
    with torch.autograd.set_detect_anomaly(False):
        for _ in range(80):
            model(batch["input_ids"], labels=batch["input_ids"]).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def test_a_planted_leak_is_detected_and_its_clean_backbone_is_not(common, neox, tmp_path):
    from mlflow import MlflowClient

    # The test rows have the times 15 to 19.
    leaked = generate(users=40).query("15 <= timestamp <= 17").astype(str)
    pretrain(neox, leaked.agg("\t".join, axis=1).tolist(), tmp_path / "dirty")
    asked = {"template": "raw", "false_positives": 0.1, "references": ["successor"], **common}
    dirty = recbench.screen("icl", tmp_path / "dirty", after=17, run_name="mine", **asked)
    document, rows = dirty.to_dict(), dirty.rows

    assert document["status"] == document["checks"][2]["status"] == "detected"
    assert "not what a clean backbone would score" in dirty.verdict
    flagged = rows["flagged"].sum()
    assert document["counts"] == {"scored": 200, "known": 80, "screened": 120, "flagged": flagged}
    assert document["shares"]["flagged"] == flagged / 120 > 2 * document["shares"]["most_by_chance"]
    assert json.loads((dirty.folder / "screening.json").read_bytes()) == document
    pd.testing.assert_frame_equal(pd.read_parquet(document["screened_rows"]), rows)
    client = MlflowClient(f"sqlite:///{common['workspace']}/mlruns/mlflow.db")
    run = client.get_run(document["mlflow_run"])
    assert run.info.status == "FINISHED"
    assert run.info.run_name == document["run_name"] == "mine"
    assert run.inputs.dataset_inputs[0].dataset.digest == document["fingerprint"][:8]
    assert run.data.metrics["Headline/auc"] == pytest.approx(auc_of(rows))
    assert run.data.metrics["auc_unflagged"] == pytest.approx(auc_of(rows[~rows["flagged"]]))

    named = tmp_path / "later.csv"
    named.write_text(rows.loc[rows["known"], PAIR].to_csv(index=False) + "nobody,1\n")
    flags = {"model": "icl", "backbone": neox, "non-members": named, "template": "raw"}
    flags |= {"reference": "successor"}
    flags |= {"false-positives": 0.1, "data": common["data"], "workspace": common["workspace"]}
    words = ["screen", *(f"--{name}={value}" for name, value in flags.items())]
    words += ["--set", "history.length=2", "--set", "bootstrap_draws=100"]
    clean = json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)
    assert (clean["status"], clean["counts"]["known"]) == ("not-detected", 80)
    assert "1 of the named pairs are no test rows, and are unused." in clean["notes"]
    shown = CliRunner().invoke(app, words).stdout
    assert "Exposure was not detected" in shown
    assert f"{clean['results'][0]['score']:.3f}" in shown
