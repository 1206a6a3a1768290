"""Reports on stored runs, whose predictions are planted so that the answers are known."""

import json
import os
import re
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import recbench
from recbench.analysis.published import paper
from recbench.core.options import merge
from recbench.reporting.figures.canvas import Canvas, figure_of
from recbench.reporting.figures.doses import tuning
from recbench.reporting.figures.marks import mark_amounts
from support.files import save
from support.latex import cells, faults, needs_pdflatex, spans
from support.ratings import TITLES
from support.reports import skip_figures
from support.surface import printed

USERS, EACH = 60, 12
HOSTILE = "<script>alert(1)</script> 100% $x_1$"


@pytest.fixture(scope="module")
def plant(main_run, tmp_path_factory):
    """Writes a run whose arms tell likes from dislikes by these distances."""
    document, root = main_run.to_dict(), tmp_path_factory.mktemp("planted")
    fixed = np.random.default_rng(0)
    rows = pd.DataFrame({"user_id": [f"u{n // EACH}" for n in range(USERS * EACH)]})
    rows["item_id"] = [str((n % EACH + n // EACH) % 50) for n in rows.index]
    rows["label"] = fixed.integers(2, size=len(rows))
    noise = fixed.normal(size=len(rows))

    def write(seed, clean=1.0, dirty=1.0, seen=1.0, settings=None, **keys):
        random = np.random.default_rng(seed)
        is_seen, sign = random.random(len(rows)) < 0.3, rows.label - 0.5
        is_seen &= keys.get("channel", "backbone") is not None
        table = rows.assign(
            exposure=np.where(is_seen, "seen", "unexposed"),
            baseline=0.5 * sign + noise,
            clean=clean * sign + noise + random.normal(0, 0.2, len(rows)),
            dirty=np.where(is_seen, seen, dirty) * sign + noise + random.normal(0, 0.2, len(rows)),
        )
        own = merge(document["settings"], settings or {})
        names = {"model": own["model"]["name"], "leak": own["leak"]["name"], "settings": own}
        folder = root / str(len(list(root.iterdir())))
        folder.mkdir()
        table.to_parquet(folder / "predictions.parquet")
        counts = {"item_train_rows": rows.item_id.astype(int), "user_train_rows": rows.index // 96}
        rows[["user_id", "item_id"]].assign(**counts).to_parquet(folder / "rows.parquet")
        (folder / "result.json").write_text(json.dumps(document | names | {"seed": seed} | keys))
        return folder

    return write


@pytest.fixture
def drawn_report(tmp_path):
    return partial(recbench.build_report, workspace=tmp_path, progress=False)


@pytest.fixture
def report(drawn_report, monkeypatch):
    skip_figures(monkeypatch)
    return drawn_report


def model(name):
    return {"model": {"name": name}}


def read(folder):
    tables = (pd.read_parquet(folder / f"{name}.parquet") for name in ("predictions", "rows"))
    return pd.merge(*tables)


def delta(folders, measure, query="label >= 0"):
    tables = (read(folder).query(query) for folder in folders)
    return np.mean([measure(t.label, t.dirty) - measure(t.label, t.clean) for t in tables])


@pytest.fixture(scope="module")
def contest(plant, tmp_path_factory):
    """Clean, the order is a, b, c, d. Dirty, b clearly passes a, and d passes c by a hair."""
    strengths = {"a": (2, 1.2), "b": (1.2, 2), "c": (0.52, 0.5), "d": (0.5, 0.52)}
    runs = {
        name: [plant(seed, clean, dirty, dirty, model(name)) for seed in range(5)]
        for name, (clean, dirty) in strengths.items()
    }
    folders = [folder for own in runs.values() for folder in own]
    workspace = tmp_path_factory.mktemp("contest")
    return runs, recbench.build_report(*folders, workspace=workspace, progress=False)


def test_every_slice_is_the_mean_over_seeds_of_scikit_learns_difference(contest):
    runs, report = contest
    effects = report.tables["effects"].query("model == 'b' and metric == 'auc'").set_index("slice")
    queries = {
        "all": "label >= 0",
        "seen": "exposure == 'seen'",
        "unseen": "exposure != 'seen'",
        "popular items": "item_train_rows >= 40",
        "other items": "item_train_rows < 40",
        "cold users": "user_train_rows == 0",
        "warm users": "user_train_rows > 0",
    }
    expected = {name: delta(runs["b"], roc_auc_score, query) for name, query in queries.items()}
    expected["exposure"] = expected["seen"] - expected["unseen"]
    assert effects.delta.to_dict() == pytest.approx(expected)
    assert list(effects.index[effects.small_slice]) == ["cold users"]


def test_holm_runs_across_a_table_and_null_results_say_what_could_be_found(contest):
    effects = contest[1].tables["effects"].query("metric == 'auc'")
    table = effects[effects.slice.isin(["all", "seen", "unseen", "exposure"])].sort_values("p")
    assert table.p_holm.tolist() == pytest.approx(
        np.minimum(np.maximum.accumulate(table.p * np.arange(16, 0, -1)), 1).tolist()
    )
    verdict = " ".join(contest[1].verdict)
    assert "first look" not in verdict
    assert re.search(r"on all rows fell for a \(.*; rose for b \(", verdict)
    assert re.search(r"did not clearly change for c .* where 0\.0\d+ could have been", verdict)


def test_a_swap_of_two_clear_leads_exceeds_noise(contest):
    tables = contest[1].tables
    board = tables["leaderboards"].set_index("model")
    assert (board.clean_rank.tolist(), board.dirty_rank.tolist()) == ([1, 2, 3, 4], [2, 1, 4, 3])
    assert board.kendall_tau.iloc[0] == pytest.approx((4 - 2) / 6)
    assert tables["swaps"].set_index(["leader", "overtaker"]).exceeds_noise["a", "b"]


def test_a_swap_within_noise_is_not_claimed(plant, report):
    runs = [plant(seed, settings=model(name)) for name in "ab" for seed in range(5)]
    for run in runs[5:]:
        table = pd.read_parquet(run / "predictions.parquet")
        table.assign(clean=table.dirty, dirty=table.clean).to_parquet(run / "predictions.parquet")
    found = report(*runs)
    assert found.tables["swaps"].exceeds_noise.tolist() == [False]
    assert found.verdict[0].endswith("clear in both arms, after Holm's correction.")


def test_the_interval_is_wider_than_that_of_seeds_alone_where_users_differ(plant, report):
    runs = [plant(seed, dirty=1.5, seen=1.5) for seed in range(5)]
    for run in runs:
        table = pd.read_parquet(run / "predictions.parquet")
        gains = table.user_id.str[1:].astype(int) % 2 * table.label
        table.assign(dirty=table.dirty + 2 * gains).to_parquet(run / "predictions.parquet")
    tables = report(*runs).tables
    effect, seeds = (
        tables[name].query("metric == 'auc' and slice == 'all'") for name in ("effects", "seeds")
    )
    alone = stats.ttest_1samp(seeds.delta, 0).confidence_interval()
    assert effect.ci_low.item() < alone.low < alone.high < effect.ci_high.item()


def test_runs_are_pooled_only_if_nothing_but_the_seed_differs(plant, report):
    unlike = [
        plant(1, settings={"leak": {"template": "next-item"}}),
        plant(2, channel="training-data", backbone=None, settings=model("mf")),
        plant(3, protocol="other rows"),
        plant(4, data_key="other titles"),
    ]
    os.utime((stale := plant(0, dirty=9)) / "result.json", (0, 0))
    found = report(plant(0), plant(1), stale, *unlike)
    effects = found.tables["effects"].query("metric == 'auc' and slice == 'all'")
    assert sorted(effects.seeds) == [1, 1, 1, 1, 2]
    assert not effects.duplicated(["model", "leak", "setting"]).any()
    assert effects.delta.abs().max() < 0.05
    assert found.tables["leaderboards"].empty
    assert found.verdict[0] == "This is a first look, from 1 seed. A claim needs 5."
    assert "Left out for a later one of the same settings: 1 run." in found.to_dict()["notes"]


def accuracy(labels, scores, sample_weight=None):
    return np.average((scores > 0) == labels, weights=sample_weight)


def test_all_files_name_what_is_unusual_about_a_leak(plant, report):
    found = report(plant(0, settings={"leak": {"name": "out-of-domain", "in_domain": 0.9}}))
    assert set(found.tables["effects"].leak) == {"out-of-domain (90% in, stand-ins, epochs 1)"}
    table = (found.folder / "tables" / "auc-by-exposure.tex").read_text(encoding="utf-8")
    for words in ("stand-ins", "Channel: backbone", "for a large model", "first look"):
        assert words in table


def test_ready_backbones_are_pooled_by_what_they_were_taught(plant, report):
    def ready(seed, revision, taught):
        given = {"revision": revision, "leak": taught and {"name": taught}}
        return plant(
            seed, settings={"leak": {"name": "ready"}}, ready_backbone=given, leak_records={}
        )

    runs = [
        (0, "a", "mixed"),
        (1, "b", "mixed"),
        (2, "c", "shuffled"),
        (3, "d", None),
        (4, "d", None),
    ]
    found = report(*(ready(*each) for each in runs))
    seeds = found.tables["effects"].groupby("leak").seeds.max().to_dict()
    assert seeds == {"ready (mixed)": 2, "ready (shuffled)": 1, "ready": 2}
    assert sum("seeds share a dirty backbone" in note for note in found.to_dict()["notes"]) == 1


def test_with_several_backbones_the_papers_others_are_listed_too(plant, report):
    found = report(*(plant(0, backbone=name) for name in ("Qwen/Qwen2-7B", "our/tiny")))
    published = pd.read_csv(found.folder / "csv" / "published.csv").query("metric == 'auc'")
    assert dict(zip(published.published_dirty, published.backbone.fillna(""), strict=True)) == {
        0.7761: "Qwen/Qwen2-7B",
        0.7823: "our/tiny",
        0.7363: "",
        0.7834: "",
    }


def test_an_outside_model_competes_with_built_in_ones(run, ratings, report, workspace, tmp_path):
    own = run("itemknn", "in-domain")
    recbench.export(tmp_path / "split", config=own.folder / "config.yaml", progress=False)
    arms = [own.predictions[["user_id", "item_id"]].assign(score=own.predictions.baseline)] * 2
    outside = recbench.score(
        tmp_path / "split", *arms, channel="training-data", workspace=workspace, progress=False
    )
    found = report(own, outside)
    board = found.tables["leaderboards"]
    assert set(board.model) == {"itemknn", "outside"}
    assert set(board.setting) == {"in-domain (training-data channel)"}
    assert "recbench score …/split" in found.page.read_text(encoding="utf-8")


def test_new_metrics_and_slices_come_from_saved_predictions(plant, report):
    runs = [plant(seed, seen=4) for seed in range(2)]
    early = {"early": lambda rows: rows.item_id.astype(int) < 20}
    own = report(*runs, metrics={"accuracy": accuracy}, slices=early).tables["effects"]
    assert own.query("metric == 'accuracy' and slice == 'early'").delta.item() == pytest.approx(
        delta(runs, accuracy, "item_train_rows < 20")
    )
    effects = report(*runs, metrics=["brier", "logloss"]).tables["effects"].query("slice == 'all'")
    for name, loss in (("brier", brier_score_loss), ("logloss", log_loss)):
        expected = delta(runs, lambda y, score, loss=loss: loss(y, 1 / (1 + np.exp(-score))))
        assert effects.set_index("metric").delta[name] == pytest.approx(expected)


def test_the_methods_give_the_draws_that_a_function_really_got(plant, report):
    found = report(plant(0), metrics={"accuracy": accuracy})
    draws = {e.metric: e.arms["clean"].shape[1] - 1 for e in found._analysis.effects if e.arms}
    assert (draws["auc"], draws["accuracy"]) == (1000, 200)
    assert "1,000 bootstrap draws (200 for accuracy)" in found.methods


def test_calibration_in_a_worked_example(plant, report):
    table = pd.read_parquet((run := plant(0)) / "predictions.parquet")
    # Always 90% sure of a like; and 75% sure of the right answer.
    table = table.assign(clean=np.log(9.5), dirty=np.log(3) * (2 * table.label - 1))
    table.to_parquet(run / "predictions.parquet")
    [found] = report(run).to_dict()["calibration"]
    assert found["ece_clean"] == pytest.approx(9.5 / 10.5 - table.label.mean())
    assert (found["ece_dirty"], found["sureness_dirty"]) == pytest.approx((0.25, 0.75))


def test_a_dose_curve_is_drawn_where_three_leaks_differ_in_one_number(plant, report, monkeypatch):
    runs = [plant(0, seen=1 + 9 * x, settings={"leak": {"in_domain": x}}) for x in (0.2, 0.05, 0.1)]
    assert not report(*runs[:2])._analysis.doses
    monkeypatch.undo()
    found = report(*runs)
    [curve] = found._analysis.doses
    doses, effects = zip(*curve.points["seen"].items(), strict=True)
    assert doses == (0.05, 0.1, 0.2)
    assert effects[0].delta.value < effects[1].delta.value < effects[2].delta.value
    assert (found.folder / "figures" / "doses.pdf").read_bytes().startswith(b"%PDF")
    [published] = found.tables["published"].query("metric == 'auc'").to_dict("records")
    assert (published["leak"], published["published_dirty"]) == (
        "mixed (10% in, stand-ins, epochs 1)",
        0.7823,
    )


def test_close_doses_have_labels_that_do_not_overlap():
    def draw(canvas):
        mark_amounts(canvas.panels(["", ""], 2, 3)[0], {x / 100: f"{x}%" for x in (0, 1, 20, 30)})

    (figure := figure_of(draw)).draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 4


def tuned(epochs, valid=False, leak=True, name="tallrec"):
    """What `plant` needs for a model of this many epochs."""
    settings = {"model": {"name": name, "text": {"epochs": epochs}}}
    keys = {"settings": settings}
    if valid:
        settings["score_on"], keys["protocol"] = "valid", "validation rows"
    if valid or not leak:
        settings["leak"], keys["channel"] = {"name": None}, None
    return keys


def clean_auc(folders):
    return np.mean([roc_auc_score(t.label, t.clean) for t in map(read, folders)])


def test_a_leak_is_followed_through_longer_tuning(plant, report):
    gains, strengths = {9: 0.5, 0: 3, 3: 1.5}, {0: 0.2, 3: 1.4, 9: 0.8}
    tests = {n: [plant(s, seen=1 + x, **tuned(n)) for s in range(3)] for n, x in gains.items()}
    valid = {n: [plant(0, x, **tuned(n, valid=True))] for n, x in strengths.items()}
    other = plant(0, 2, **tuned(1, leak=False, name="reference"))
    found = report(other, *(run for own in (*tests.values(), *valid.values()) for run in own))

    table = found.tables["tuning"].set_index("epochs")
    seen = {n: delta(own, roc_auc_score, "exposure == 'seen'") for n, own in tests.items()}
    assert list(table.index) == [0, 3, 9]
    assert table.seen_delta.to_dict() == pytest.approx(seen)
    assert table.seen_share_left.to_dict() == pytest.approx({n: seen[n] / seen[0] for n in seen})
    assert table.clean_test.to_dict() == pytest.approx({n: clean_auc(tests[n]) for n in tests})
    assert table.clean_valid.to_dict() == pytest.approx({n: clean_auc(valid[n]) for n in valid})
    first = read(tests[0][0])
    assert table.baseline_test[9] == pytest.approx(roc_auc_score(first.label, first.baseline))
    assert table.is_best.tolist() == [False, True, False]
    [said] = (each for each in found.verdict if each.startswith("Length of tuning, tallrec, test"))
    assert f"after 9, which is {seen[9] / seen[0]:.0%} as much" in said
    assert "best after 3 epochs" in said
    assert "converged" not in said
    assert found.tables["leaderboards"].empty
    assert set(found.tables["published"].model) == {"tallrec (text epochs 3)"}
    latex = (found.folder / "tables" / "by-length-of-tuning.tex").read_text(encoding="utf-8")
    assert f"reference &  &  &  &  & {clean_auc([other]):.3f} &  " in latex
    tuning(found._analysis.tunings, canvas := Canvas(narrow=False))
    effects, _, validation = canvas.figure.axes
    assert [label.get_text() for label in effects.get_xticklabels()] == ["0", "3", "9"]
    assert [*effects.lines[0].get_ydata()] == pytest.approx([seen[0], seen[3], seen[9]])
    assert [[*line.get_xdata()] for line in validation.lines if line.get_label() == "best"] == [[3]]


def test_validation_runs_alone_say_when_the_longest_tuning_is_best(plant, report):
    found = report(*(plant(0, 0.5 * n, **tuned(n, valid=True)) for n in (1, 3)))
    assert found.verdict[0].endswith("so it is not shown to have converged.")


def test_no_share_is_left_of_an_effect_that_was_never_clear(plant, report):
    found = report(*(plant(s, seen=x, **tuned(n)) for n, x in ((0, 1), (3, 3)) for s in range(3)))
    assert found.tables["tuning"].seen_share_left.isna().all()
    assert "with no clear rise at first" in found.verdict[-1]


def test_a_model_of_several_lengths_competes_once(plant, report):
    runs = [plant(0, **tuned(n)) for n in (1, 9)] + [plant(0, **tuned(1, name="rival"))]
    assert set(report(*runs).tables["leaderboards"].model) == {"tallrec (text epochs 9)", "rival"}


def test_the_winner_is_named_in_each_arm_and_counted_by_seed(plant, report):
    """The leak cannot reach the classic model, and lifts the other past it in two seeds of five."""
    classic = {"backbone": None, "leak_records": {}, "used_dirty_backbone": None}
    mf = [plant(seed, 2, settings=model("mf"), **classic) for seed in range(5)]
    for run in mf:
        table = pd.read_parquet(run / "predictions.parquet")
        table.assign(dirty=table.clean).to_parquet(run / "predictions.parquet")
    llm = [plant(seed, 1, x, x) for seed, x in enumerate([1.8, 4, 1.8, 4, 1.8])]
    found = report(*mf, *llm)
    clean, dirty = found.tables["winners"].to_dict("records")
    assert (clean["winner"], clean["seeds_won"], clean["exceeds_noise"]) == ("mf", 5, True)
    assert (dirty["winner"], dirty["seeds_won"], dirty["exceeds_noise"]) == ("binllm", 2, False)
    assert clean["lead"] == pytest.approx(clean_auc(mf) - clean_auc(llm))
    assert dirty["lead"] == pytest.approx(delta(llm, roc_auc_score) - clean["lead"])
    assert dirty["lead_ci_low"] < 0 < dirty["lead_ci_high"]
    [said] = found.verdict
    assert "changes from mf to binllm, but not both leads are clear" in said
    assert "it changes in 2 of 5 seeds" in said


def test_a_winner_must_be_clear_of_more_than_the_runner_up(plant, report):
    strengths = {"first": [2] * 5, "steady": [1.6] * 5, "erratic": [0, 3, 0, 3, 0]}
    runs = [
        plant(seed, x, settings=model(name))
        for name, own in strengths.items()
        for seed, x in enumerate(own)
    ]
    clean = report(*runs).tables["winners"].iloc[0]
    assert (clean.winner, clean.rival, clean.exceeds_noise) == ("first", "erratic", False)


def test_a_prompt_is_named_only_if_it_is_not_the_models_own(plant, report):
    def asked(name, text="History: {history}. Next item:"):
        return plant(0, settings={"model": {"name": name, "prompt_template": text}})

    found = report(asked("d3"), asked("absent-variant"), asked("bigrec", "After {history}:"))
    names = [name[:30] for name in found.tables["effects"].model.unique()]
    assert sorted(names) == ["absent-variant", "bigrec (prompt “After history…", "d3"]


def test_the_range_of_many_models_does_not_read_as_an_interval(plant, report):
    found = report(*(plant(0, seen=3 + n, settings=model(f"m{n}")) for n in range(4)))
    deltas = found.tables["effects"].query("metric == 'auc' and slice == 'seen'").delta
    assert f"(each between {deltas.min():+.3f} and {deltas.max():+.3f})" in found.verdict[-1]


def test_a_change_of_seed_is_not_called_a_leak_in_a_tuning_curve(plant, report):
    found = report(*(plant(0, reseeded=True, **tuned(n)) for n in (1, 3)))
    assert ": Another seed changes AUC" in found.verdict[-1]


def test_the_published_figures_are_whole():
    lines = pd.DataFrame(paper()["figures"])
    assert lines.table.astype(str).value_counts().to_dict() == {"1": 14, "3-6": 12, "11": 6, "2": 4}
    assert lines.query("slice == 'seen' and dataset == 'ml-1m'").auc.item() == [0.7412, 0.9587]


@pytest.mark.parametrize("task", ["like", "topn"])
def test_one_real_run_gives_the_figures_that_it_gave(run, report, task):
    evaluation = run("itemknn", "in-domain", task=task)
    effects = report(evaluation).tables["effects"].merge(evaluation.results, on=["metric", "slice"])
    assert len(effects) == 6
    for column in ("clean", "dirty", "delta"):
        np.testing.assert_allclose(effects[f"{column}_x"], effects[f"{column}_y"].astype(float))


def test_mitigations_are_averaged_over_seeds(run, report):
    guard = {"name": "cross-signal", "model": "item-rate"}
    runs = [run("itemknn", "in-domain", seed=seed, mitigations=[guard]) for seed in range(2)]
    later_without = run("itemknn", "in-domain")
    found = report(*runs, later_without).tables["mitigations"].query("metric == 'auc'")
    own = pd.DataFrame(each.to_dict()["mitigations"][0]["effects"] for each in runs)
    assert found[list(own)].iloc[0].to_dict() == pytest.approx(own.mean().to_dict())


def test_undoing_a_fall_is_not_called_adding_inflation(run, report):
    guard = {"name": "cross-signal", "model": "item-rate", "weight": 1.0}
    found = report(run("itemknn", "shuffled", mitigations=[guard]))
    assert "no clear inflation to remove" in found.verdict[-1]


def test_a_run_from_before_rows_and_cases_were_stored_still_opens(main_run, report, tmp_path):
    old = tmp_path / "old"
    shutil.copytree(main_run.folder, old, ignore=shutil.ignore_patterns("rows.*", "cases.*"))
    document = main_run.to_dict()
    del document["data_key"], document["ready_backbone"]
    del document["mitigations"], document["reseeded"], document["settings"]["leak"]["until"]
    (old / "result.json").write_text(json.dumps(document | {"seed": 1}))
    found = report(old, main_run)
    assert set(found.tables["effects"].query("slice == 'all'").seeds) == {2}
    assert "without what slices by popularity need" in " ".join(found.to_dict()["notes"])


@pytest.mark.usefixtures("report")
def test_the_command_takes_an_mlflow_id_and_trains_nothing(main_run, workspace, tmp_path):
    stages = sorted((workspace / ".recbench").rglob("*"))
    run_id, output = main_run.to_dict()["mlflow"]["dirty"], tmp_path / "out"
    document = printed("report", run_id, "--workspace", workspace, "--output", output)
    assert document["report"] == str(output / "report.html")
    assert sorted((workspace / ".recbench").rglob("*")) == stages
    assert "Case studies" in (output / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"metrics": ["aucc"]}, "Did you mean 'auc'"),
        ({"metrics": ["ndcg@3"]}, "suits none of these runs"),
        ({"slices": {"seen": lambda rows: rows.label == 1}}, "named 'seen' already"),
        ({"slices": {"mine": lambda rows: rows.label}}, "True or False"),
    ],
)
def test_a_faulty_metric_or_slice_is_refused(plant, report, arguments, cause):
    with pytest.raises(recbench.InputError, match=cause):
        report(plant(0), **arguments)


def test_a_missing_damaged_or_newer_run_is_refused(plant, report):
    with pytest.raises(recbench.InputError, match="has no runs yet"):
        report()
    with pytest.raises(recbench.InputError, match="leakage is no result folder"):
        report("leakage")
    with pytest.raises(recbench.InputError, match="has format 2"):
        report(plant(0, format=2))
    newer = pd.read_parquet(file := plant(0) / "rows.parquet")
    newer.attrs["recbench_format"] = 2
    newer.to_parquet(file)
    with pytest.raises(recbench.InputError, match=r"rows\.parquet has format 2"):
        report(file.parent)
    ((run := plant(0)) / "predictions.parquet").write_bytes(b"PAR1")
    with pytest.raises(recbench.InputError, match="missing or damaged"):
        report(run)


def main_table(report):
    return (report.folder / "tables" / "main-table.tex").read_text(encoding="utf-8")


def test_the_main_table_has_each_models_scores_interval_and_mark(contest):
    runs, report = contest
    effects = report.tables["effects"].set_index(["model", "slice", "metric"])
    _, headings, *lines = cells(main_table(report))
    assert spans(main_table(report)) == ["AUC", "UAUC"]
    assert headings == ["Model", "Rows", *["Clean", "Dirty", r"\Delta", r"95\% CI"] * 2]
    assert [line[:2] for line in lines[1:4]] == [["a", "all"], ["", "seen"], ["b", "all"]]
    seen = [read(run).query("exposure == 'seen'") for run in runs["b"]]
    clean, dirty = (
        np.mean([roc_auc_score(rows.label, rows[arm]) for rows in seen])
        for arm in ("clean", "dirty")
    )
    interval = "[{0.ci_low:.3f}, {0.ci_high:.3f}]".format(effects.loc["b", "seen", "auc"])
    assert lines[4][2:6] == [f"{clean:.3f}", f"{dirty:.3f}", f"{dirty - clean:+.3f}†", interval]
    assert ["†" in line[4] for line in lines[1::2]] == [True, True, False, False]
    # Four models, each on three slices and in its exposure.
    assert "across each metric's 16 tests" in main_table(report)
    assert "averaged over 5 seeds" in main_table(report)
    assert 'colspan="4" style="text-align: center">UAUC' in report.page.read_text(encoding="utf-8")


@needs_pdflatex
def test_the_tables_of_a_five_seed_study_fit_a_two_column_page(contest, tmp_path):
    tables = sorted(contest[1].folder.glob("tables/*.tex"))
    assert {"main-table", "auc-by-exposure", "winners"} <= {table.stem for table in tables}
    assert faults(tables, tmp_path) == []
    assert main_table(contest[1]).count(r"\begin{tabular}") == 1


def test_columns_choose_the_main_tables_metrics_and_metrics_add_to_them(plant, report):
    run, own = plant(0, dirty=2), {"Hit rate": accuracy}
    added = report(run, metrics=own)
    assert spans(main_table(added)) == ["AUC", "UAUC", "Hit rate"]
    chosen = report(run, metrics=own, columns=["BRIER, hit RATE", "auc", "Brier"])
    assert spans(main_table(chosen)) == [r"Brier $\downarrow$", "Hit rate", "AUC"]
    rows, line = read(run), cells(main_table(chosen))[3]
    assert line[3] == f"{brier_score_loss(rows.label, 1 / (1 + np.exp(-rows.dirty))):.3f}"
    effects = chosen.tables["effects"]
    pd.testing.assert_frame_equal(effects[effects.metric != "brier"], added.tables["effects"])
    assert set(effects[effects.metric == "brier"].slice) == {"all", "seen", "unseen", "exposure"}


def test_a_column_that_only_some_runs_had_leaves_their_corrected_p_values(plant, report):
    own = model("a") | {"task": {"metrics": [{"name": "brier"}]}}
    runs = plant(0, dirty=2, settings=own), plant(0, dirty=2, settings=model("b"))
    usual, chosen = report(*runs), report(*runs, columns="brier")
    before, after = (each.to_dict()["effects"] for each in (usual, chosen))
    assert after[: len(before)] == before
    assert {(each["model"], each["metric"]) for each in after[len(before) :]} == {("b", "brier")}
    assert "across Brier's 8 tests" in main_table(chosen)


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ("AUC,UAUK", "Unknown metric 'UAUK'. Did you mean 'uauc'"),
        ("HR@10", "hr@10 suits none of these runs"),
        ("AUC@10", "takes no cutoff"),
        ("AUC,", "A column has no name"),
    ],
)
def test_a_bad_column_is_refused_before_any_measuring(plant, report, monkeypatch, columns, said):
    monkeypatch.delattr("recbench.analysis.analysis.measure_effects")
    with pytest.raises(recbench.InputError, match=said):
        report(plant(0), columns=columns)


def test_with_no_leak_the_main_table_marks_leads_over_the_baseline(plant, report):
    def run(name, clean):
        settings = model(name) | {"leak": {"name": None}}
        return plant(0, clean, settings=settings, channel=None, leak_records=None)

    runs = run("better", 2), run("worse", -1), run("alike", 0.5)
    table = main_table(report(*runs, columns="logloss,auc"))
    assert spans(table) == [r"LogLoss $\downarrow$", "AUC"]
    lines = cells(table)[3:]
    for line, rows, mark in zip(lines, map(read, runs), ("†", "‡", ""), strict=True):
        assert line[1] == f"{log_loss(rows.label, 1 / (1 + np.exp(-rows.clean))):.3f}"
        assert line[3] == f"{roc_auc_score(rows.label, rows.clean):.3f}{mark}"
    assert "across 3 tests" in table


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_fits_a_laptop_and_a_phone_and_fetches_nothing(plant, drawn_report, main_run):
    from playwright.sync_api import sync_playwright

    found = drawn_report(main_run, plant(0, settings=model(f"={HOSTILE}"), protocol="planted"))
    assert "'=<script>" in (found.folder / "csv" / "effects.csv").read_text(encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for width in (1280, 375):
            page, asked = browser.new_page(viewport={"width": width, "height": 800}), []
            page.on("request", lambda request, asked=asked: asked.append(request.url))
            page.goto(found.page.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert HOSTILE in page.inner_text(".verdict")
            assert page.locator("script").count() == 0
            assert [url for url in asked if not url.startswith("data:")] == [found.page.as_uri()]
        browser.close()


@pytest.mark.parametrize(
    "other",
    [
        {"settings": {"baseline": "random"}},
        {"settings": {"split": {"ties": "file"}}},
        {"settings": {"history": {"mode": "with-validation"}}},
        {"data_key": "other titles"},
        {"rows_digest": "other training rows"},
    ],
    ids=str,
)
def test_all_that_can_change_a_result_parts_the_runs_of_any_model(plant, report, other):
    classic = {"backbone": None, "channel": "training-data"}
    effects = report(plant(0, **classic), plant(1, **classic | other)).tables["effects"]
    assert set(effects.seeds) == {1}
    assert len(effects.groupby(["model", "setting"])) == 2


def test_what_changes_no_result_parts_no_runs(plant, report):
    inert = {"task": {"k": [3]}, "cases": 0, "bootstrap_draws": 500, "threads": 7}
    older = plant(1, settings=inert, data_key="", rows_digest="")
    assert set(report(plant(0), older).tables["effects"].query("slice == 'all'").seeds) == {2}


OWN_MODELS = """
import recbench
from recbench.llm import LLMRecommender

@recbench.register("model", "lister")
class Lister(recbench.Model):
    def fit(self, train, valid):
        pass

    def recommend(self, users, k):
        return [self.context.items[:k]] * len(users)

@recbench.register("model", "likelihood")
class Likelihood(recbench.Model):
    uses_backbone = True

    def fit(self, train, valid):
        pass

    def score(self, rows):
        found = self.context.llm.loglikelihood([("Next:", f" {title}") for title in rows.title])
        return [each.logprobs.sum() for each in found]

@recbench.register("model", "worded")
class Worded(LLMRecommender):
    def build_prompts(self, rows, slots):
        return [f"{title}?" for title in rows.title]
"""


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    return save(tmp_path_factory.mktemp("own-models"), OWN_MODELS, "own.py").parent


def test_a_list_is_not_measured_beyond_the_length_that_was_asked_for(run, report, plugins):
    short, long = (
        run("lister", None, {"task.k": k}, task="topn", plugins=plugins) for k in (5, 20)
    )
    with pytest.raises(recbench.InputError, match=r"lists of 10.*recall@20.*20 among its task\.k"):
        report(short, metrics=["recall@20"])
    found = report(long, metrics=["recall@20"]).tables["accuracy"].set_index("metric").value
    targets = long.predictions.assign(hit=lambda rows: rows.item_id.isin(sorted(TITLES)[:20]))
    assert found["recall@20"] == pytest.approx(targets.groupby("user_id").hit.mean().mean())


def test_a_beam_search_is_neither_pooled_with_a_wider_one_nor_measured_beyond_it(run, report):
    options = {"model.training.epochs": 0, "model.exact_up_to": 0, "model.beams": 10}
    narrow, wide = run("d3", None, options), run("d3", None, options | {"task.metrics": "hr@14"})
    found = report(narrow, wide)
    scores = found.tables["accuracy"].groupby("metric").model.agg(list)
    assert scores["ndcg@10"] == ["d3 (beams=10)", "d3 (beams=14)"]
    assert scores["hr@14"] == ["d3 (beams=14)"]
    assert "For d3 (beams=14), a search with 14 beams" in found.methods
    with pytest.raises(recbench.InputError, match="10 beams, which find too few items for hr@14"):
        report(narrow, metrics=["hr@14"])


def cases_in(report):
    return report.page.read_text(encoding="utf-8").partition("Case studies")[2]


@pytest.mark.parametrize(("name", "figure"), [("likelihood", "score"), ("worded", "confidence")])
def test_case_studies_show_only_what_the_model_had(small_run, report, plugins, name, figure):
    pair = small_run(name, "in-domain", {"cases": 1, "leak.template": "next-item"}, plugins=plugins)
    [case] = json.loads((pair.folder / "cases.json").read_bytes())["cases"]
    row = pair.predictions.set_index(["user_id", "item_id"]).loc[case["user_id"], case["item_id"]]
    value = row.clean if figure == "score" else 1 / (1 + np.exp(-row.clean))
    assert f"Clean: {figure} {value:.3f}" in (shown := cases_in(made := report(pair)))
    assert "Yes or No" not in shown
    assert len(made.tables["calibration"]) == {"score": 0, "confidence": 1}[figure]


def test_the_stored_cases_of_release_0_1_0_lose_what_their_model_never_had(plant, report, main_run):
    stored = json.loads((main_run.folder / "cases.json").read_bytes())
    for case in stored["cases"]:
        case.pop("score", None)

    def shown(**keys):
        ((run := plant(0, **keys)) / "cases.json").write_text(json.dumps(stored))
        text = cases_in(report(run))
        return ["Goes on" in text, "Clean: confidence" in text, ">Prompt<" in text]

    assert shown() == [True, True, True]
    assert shown(settings=model("a plugin")) == [True, False, False]
    assert shown(lists={"clean": {}}) == [False, False, False]
