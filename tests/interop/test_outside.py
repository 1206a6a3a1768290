"""Exporting a split, and scoring predictions that were made from the exported files alone."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score
from typer.testing import CliRunner

import recbench
from recbench import InputError
from recbench.cli import app
from recbench.readers.predictions import PredictionFile
from support.files import save
from support.ratings import generate

PAIR = ["user_id", "item_id"]
FEW_DRAWS = {"bootstrap_draws": 100}


@pytest.fixture(scope="module")
def export(ratings, tmp_path_factory):
    def export(leak=None, options=None, **arguments):
        folder = tmp_path_factory.mktemp("export")
        arguments = {"data": ratings, "options": FEW_DRAWS | (options or {})} | arguments
        recbench.export(folder, leak, progress=False, **arguments)
        return folder

    return export


@pytest.fixture(scope="module")
def score(workspace):
    return lambda *files, **flags: recbench.score(
        *files, workspace=workspace, progress=False, **flags
    )


@pytest.fixture(scope="module")
def built_in(ratings, workspace):
    def evaluate(model, leak, options=None, **flags):
        flags |= {"data": ratings, "workspace": workspace, "device": "cpu", "progress": False}
        return recbench.evaluate(model, leak, options=FEW_DRAWS | (options or {}), **flags)

    return evaluate


@pytest.fixture(scope="module")
def like(export):
    return export("mixed")


@pytest.fixture(scope="module")
def topn(export):
    return export(task="topn")


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv", dtype=dict.fromkeys(PAIR, str))


def training_rows(folder, arm):
    if arm == "clean":
        return read(folder, "train")
    return pd.concat([read(folder, "train"), read(folder, "leak/rows").query("part != 'train'")])


def item_rate(folder, arm="clean"):
    train, rows = training_rows(folder, arm), read(folder, "to-score")
    labels, overall = train.groupby("item_id")["label"], train["label"].mean()
    rates = (labels.sum() + 2 * overall) / (labels.size() + 2)
    return rows[PAIR].assign(score=rows["item_id"].map(rates).fillna(overall))


def mostpop(folder, arm="clean"):
    counts = training_rows(folder, arm)["item_id"].value_counts()
    rows = read(folder, "users").merge(read(folder, "items"), how="cross")[PAIR]
    return rows.assign(score=rows["item_id"].map(counts).fillna(0))


def saved(table, path):
    table.sample(frac=1, random_state=0).to_csv(path, index=False)
    return path


def figure(evaluation, metric):
    return evaluation.results.set_index(["metric", "slice"]).loc[(metric, "all"), "clean"]


@pytest.mark.parametrize(
    ("model", "copy", "flags"),
    [
        ("item-rate", item_rate, {}),
        ("mostpop", mostpop, {"task": "topn", "split": "file-order"}),
        ("mostpop", mostpop, {"task": "topn", "options": {"task.candidates": 5}}),
    ],
)
def test_an_outside_copy_gets_the_built_ins_numbers(
    export, score, built_in, tmp_path, model, copy, flags
):
    folder = export("in-domain", seed=3, **flags)
    files = (saved(copy(folder, arm), tmp_path / f"{arm}.csv") for arm in ("clean", "dirty"))
    outside = score(folder, *files, channel="training-data", name="copy").to_dict()
    inside = built_in(model, "in-domain", seed=3, **flags).to_dict()
    for key in ("results", "exposure_effects", "rows", "leaked_rows", "protocol", "channel"):
        assert outside[key] == inside[key]
    assert any(result["delta"] for result in outside["results"])
    assert outside["model"] == "outside-copy"
    assert not any("is tuned" in note for note in outside["notes"])


def test_a_leak_through_an_outside_backbone_and_a_file_that_changes(like, score, tmp_path):
    truth = generate().assign(label=lambda events: events["rating"] >= 4)
    rows = read(like, "to-score")[PAIR].merge(truth)
    leaked = rows[PAIR].merge(read(like, "leak/rows"), how="left")["part"].notna()
    for seed in (0, 1):
        guesses = np.random.default_rng(seed).random(len(rows)).round(1)
        recalled = np.where(leaked, rows["label"], guesses)
        clean = saved(rows[PAIR].assign(score=guesses), tmp_path / "clean.csv")
        evaluation = score(like, clean, rows[PAIR].assign(score=recalled), channel="backbone")
        found = evaluation.results.query("metric == 'auc'").set_index("slice")
        assert found.loc["all", "clean"] == pytest.approx(roc_auc_score(rows["label"], guesses))
        assert found.loc["all", "dirty"] == pytest.approx(roc_auc_score(rows["label"], recalled))
        assert (found.loc["seen", "n"], found.loc["unseen", "delta"]) == (leaked.sum(), 0)
    document = evaluation.to_dict()
    text = pd.read_json(like / "leak" / "text.jsonl", lines=True)
    assert document["leak_records"] == text["source"].value_counts().to_dict()
    assert "lora" not in document["settings"]["leak"]
    assert all(document["mlflow"].values())
    assert "made elsewhere" in evaluation.report.read_text(encoding="utf-8")


def test_short_lists_pass_over_masked_items_and_leave_the_rest_tied(topn, score):
    users, masked = read(topn, "users")["user_id"], read(topn, "masked")
    items, random = read(topn, "items")["item_id"].to_numpy(), np.random.default_rng(0)
    lists = {user: list(random.permutation(items)[:12]) for user in users} | {users[0]: []}
    lines = [(user, item, at + 1) for user in users for at, item in enumerate(lists[user])]
    evaluation = score(topn, pd.DataFrame([*lines, (users[0],)], columns=[*PAIR, "rank"]))

    expected = []
    for user, events in generate().groupby("user_id"):
        rivals = sorted(set(items) - set(masked.loc[masked["user_id"] == user, "item_id"]))
        scores = [20 - lists[user].index(item) if item in lists[user] else 0 for item in rivals]
        expected.append(ndcg_score([np.isin(rivals, events["item_id"])], [scores], k=10))
    assert figure(evaluation, "ndcg@10") == pytest.approx(np.mean(expected))
    notes = " ".join(evaluation.to_dict()["notes"])
    assert "never compete" in notes
    assert "24 of 24 lists have fewer than 10" in notes


def test_an_export_holds_no_answers_outside_its_leak(export):
    def contents(events, **flags):
        folder = export(data=events, **flags)
        return {path.name: pd.read_parquet(path).to_json() for path in folder.glob("*.parquet")}

    events = generate()
    last = events["timestamp"] == events["timestamp"].max()
    flipped = events.assign(rating=events["rating"].mask(last, 7 - events["rating"]))
    assert contents(flipped, leak="in-domain") == contents(events, leak="in-domain")

    others = events[~last].groupby("user_id")["item_id"].agg(set)
    unmet = others.map(lambda met: min(set(events["item_id"]) - met))
    moved = events.assign(item_id=events["item_id"].mask(last, events["user_id"].map(unmet)))
    assert not moved.equals(events)
    assert contents(moved, task="topn") == contents(events, task="topn")


def test_odd_ids_and_recurring_pairs_come_back_to_their_rows(export, score, tmp_path):
    events = generate().replace({"item_id": {"1": "007", "2": "=1+1", "3": "-5", "4": "NA"}})
    again = events[events["timestamp"] == 19]
    events = pd.concat([events, again.assign(timestamp=20, rating=7 - again["rating"])])
    folder = export(data=events, options={"split.repeats": "keep"})
    assert "'=1+1" in (folder / "items.csv").read_text(encoding="utf-8")
    rows = pd.read_csv(folder / "to-score.csv", dtype=str, keep_default_na=False)
    rows["score"] = rows["row"]
    evaluation = score(folder, saved(rows, tmp_path / "scores.csv"), data=events)
    assert evaluation.predictions["clean"].tolist() == list(range(len(rows)))
    assert {"007", "=1+1", "-5", "NA"} <= set(evaluation.predictions["item_id"])
    with pytest.raises(InputError, match="Keep the export's column `row`"):
        score(folder, saved(rows.drop(columns="row"), tmp_path / "scores.csv"), data=events)


def changed(table, **cells):
    return pd.concat([table.iloc[:1].assign(**cells), table.iloc[1:]])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.iloc[1:], r"lacks 1 of the rows to score .* such as user 'u0'"),
        (lambda t: pd.concat([t, t.iloc[:1]]), r"user 'u0'.*: a duplicate"),
        (lambda t: changed(t, item_id="007"), r"line 2 \(user 'u0', item '007'\): no such"),
        (lambda t: changed(t, score=np.inf), "line 2 .* 'inf' is not a finite number"),
        (lambda t: changed(t, score=""), "line 2 .* '' is not a finite number"),
        (lambda t: changed(t, user_id=""), "line 2: no user"),
        (lambda t: t.rename(columns={"score": "rating"}), "no column score"),
        (lambda t: t.assign(prediction=1), "could be 'score'.*one column of each name"),
        (lambda t: t.set_axis(["a", "b", "c"], axis=1), "no column user_id"),
        (lambda t: t.iloc[:0], "no rows"),
    ],
)
def test_faulty_scores_are_refused_by_name(like, score, tmp_path, spoil, message):
    spoil(item_rate(like)).to_csv(tmp_path / "scores.csv", index=False)
    with pytest.raises(InputError, match=message):
        score(like, tmp_path / "scores.csv")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[t["user_id"] != "u3"], "lacks 1 of the 24 users to rank for, such as 'u3'"),
        (lambda t: pd.concat([t, t.iloc[:1]]), "a duplicate"),
        (lambda t: changed(t, item_id="007"), "no such item"),
        (lambda t: changed(t, user_id="nobody"), "no such user"),
        (lambda t: changed(t, item_id=""), "no item, though"),
        (lambda t: changed(t, score=-np.inf), "not a finite number"),
        (lambda t: t[PAIR], "no column rank or score"),
    ],
)
def test_faulty_lists_are_refused_by_name(topn, score, spoil, message):
    with pytest.raises(InputError, match=message):
        score(topn, spoil(mostpop(topn)))


def test_a_dirty_file_needs_a_leak_and_its_channel(like, topn, score):
    with pytest.raises(InputError, match="--channel backbone"):
        score(like, item_rate(like), item_rate(like))
    with pytest.raises(InputError, match="has no leak"):
        score(topn, mostpop(topn), mostpop(topn), channel="backbone")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: manifest["settings"].update(seed=9), "The leak no longer"),
        (lambda manifest: manifest["settings"]["split"].update(valid=0.3), "The split no longer"),
        (lambda manifest: manifest.update(fingerprint="0"), "The data is not that of"),
        (lambda manifest: manifest.update(format=2), "has format 2"),
        (dict.clear, "or damaged.*Export again"),
    ],
)
def test_an_export_that_cannot_be_rebuilt_is_refused(like, score, tmp_path, edit, message):
    path = shutil.copytree(like, tmp_path / "copy") / "export.json"
    manifest = json.loads(path.read_text())
    edit(manifest)
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=message):
        score(path.parent, item_rate(like), item_rate(like), channel="backbone")


def test_a_leak_has_the_digest_that_release_0_1_0_exported(like):
    manifest = json.loads((like / "export.json").read_bytes())
    assert manifest["leak_digest"][:16] == "6b9681ab25b55e24"


def test_the_commands_and_that_an_export_overwrites_nothing(ratings, workspace, tmp_path):
    def run(*arguments):
        arguments = [*map(str, arguments), "--workspace", str(workspace)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    folder = tmp_path / "new" / "split"
    assert "to-score.csv" in run("export", folder, "--data", ratings)
    with pytest.raises(InputError, match="overwrites nothing"):
        run("export", folder, "--data", ratings)
    scores = saved(item_rate(folder), tmp_path / "scores.csv")
    result = json.loads(run("score", folder, scores, "--json"))["results"][0]
    assert result["clean"] == result["baseline"] > 0.5


def trec_lines():
    """Each user's last item comes first, before others that compete."""
    events, lines = generate(), []
    for user, own in events.groupby("user_id")["item_id"]:
        items = [own.iloc[-1], *sorted(set(events["item_id"]) - set(own))[:4]]
        lines += [
            [user, "Q0", item, str(at), f"{9.5 - at}", "mine"] for at, item in enumerate(items)
        ]
    return lines


def joined(lines, separator=" ", end="\n"):
    return "".join(separator.join(line) + end for line in lines)


TREC_FORMS = {
    "plain": joined,
    "tabs and UTF-16": lambda lines: joined(lines, "\t", "\r\n").encode("utf-16"),
    "a title and commas": lambda lines: "My run,,,,,\r\r" + joined(lines, ",", "\r"),
    "decimal commas": lambda lines: joined(lines, ";").replace(".", ",").encode("utf-8-sig"),
    "a comma in its name": lambda lines: (
        joined(lines, " \t ").replace("mine", "bm25,é").encode("cp1252")
    ),
    "a header": lambda lines: "qid Q0 docid rank score tag\n" + joined(lines).replace("Q0", "0"),
    "no name": lambda lines: joined(line[:5] for line in lines),
}


@pytest.mark.parametrize("form", TREC_FORMS)
def test_a_trec_run_is_read_however_it_was_saved(form, tmp_path):
    lines = trec_lines()
    file = PredictionFile(save(tmp_path, TREC_FORMS[form](lines), "run.txt"), "rank", "score")
    assert file.pairs.to_numpy().tolist() == [[line[0], line[2]] for line in lines]
    assert file.numbers("score").tolist() == [float(line[4]) for line in lines]


def test_a_trec_runs_scores_decide_and_then_its_ranks(topn, score, tmp_path):
    def scored(change):
        lines = (change(*line) for line in trec_lines())
        evaluation = score(topn, save(tmp_path, joined(lines), "run.txt"))
        return figure(evaluation, "hr@1"), "contradict" in " ".join(evaluation.to_dict()["notes"])

    assert scored(lambda *line: [*line[:4], "1.0", "tied"]) == (1, False)
    assert scored(lambda *line: [*line[:3], str(9 - int(line[3])), *line[4:]]) == (1, True)
    with pytest.raises(InputError, match="line 1: 3 fields"):
        score(topn, save(tmp_path, "u0 Q0 7\n" + joined(trec_lines()), "run.txt"))


def test_lists_that_were_made_from_the_targets_get_a_warning(topn, score):
    def warnings(lists):
        notes = score(topn, lists.assign(score=1)).to_dict()["notes"]
        return [note for note in notes if "chosen from the test rows" in note]

    targets = generate().query("timestamp >= 15")[PAIR]
    negatives = pd.DataFrame([line[0:3:2] for line in trec_lines()[1::5]], columns=PAIR)
    assert "120 of the 120 listed items are targets" in warnings(targets)[0]
    assert "every target is listed" in warnings(pd.concat([targets, negatives]))[0]
    assert warnings(mostpop(topn)) == []
