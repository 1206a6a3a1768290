"""What earlier versions stored and promised. `stored/make.py` made the files."""

import json
import lzma
import re
import shutil
import tarfile
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from peft import PeftModel
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForCausalLM

from recbench import InputError, build_report, list_runs, load
from recbench.analysis.conditions import gather
from recbench.backbones.local.loading import load_network
from recbench.cache.stages import Stage
from recbench.results.screen import ScreenResult
from recbench.store.reading import Stored
from recbench.store.workspace import Workspace
from support.backbones import identify
from support.reports import skip_figures
from support.stored import handed_over, taken_back
from support.surface import printed, surface

ARCHIVES = sorted(Path(__file__).with_name("stored").glob("*.tar.xz"))
FIRST = "0.1.0.tar.xz"
MADE_AT = "/tmp/recbench-stored"
RESULTS = {
    "eval": "*-tallrec-mixed/result.json",
    "topn": "*-mostpop-in-domain/result.json",
    "generative": "*-d3-in-domain/result.json",
    "cell": "cell-*/result.json",
    "sweep": "study-*/study.json",
    "audit": "*-audit/audit.json",
    "screen": "*-screen-icl/screening.json",
}


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.name)
def archive(request):
    return request.param


@pytest.fixture(scope="module")
def place(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(archive) as stored:
        stored.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def files(place):
    """An early release lacks some kinds."""
    return {kind: file for kind, own in RESULTS.items() for file in place.glob(f"results/{own}")}


@pytest.fixture(scope="module")
def evaluations(files):
    return [kind for kind, file in files.items() if file.name == "result.json"]


@pytest.fixture(scope="module")
def stored(files):
    return {kind: json.loads(file.read_bytes()) for kind, file in files.items()}


@pytest.fixture(scope="module")
def opened(place, stored):
    """What today's commands print that only read."""
    here, pair = f"--workspace={place}", stored["eval"]["mlflow"]
    return {
        "report": printed("report", here),
        "compare": printed("compare", pair["clean"], pair["dirty"], here),
        "cache": printed("cache", here),
        "data": printed("data", place / "data"),
    }


@pytest.fixture(scope="module")
def _no_more_figures(opened):
    """The report of the stored runs has drawn its own."""
    with pytest.MonkeyPatch.context() as patch:
        skip_figures(patch)
        yield


@pytest.fixture(scope="module")
def repeated(place, files, stored, _no_more_figures):
    """What today's commands print when given the stored settings."""
    here = f"--workspace={place}", f"--data={place / 'data'}"
    backbone = f"--backbone={place / 'backbone'}"
    config = {kind: f"--config={file.with_name('config.yaml')}" for kind, file in files.items()}
    (place / "screen.yaml").write_text(json.dumps(stored["screen"]["settings"]))
    own = stored["screen"]["screen"]
    asked = [f"--{k.replace('_', '-')}={v}" for k, v in own.items() if isinstance(v, str | float)]
    asked += [f"--reference={name}" for name in own.get("references", [])]
    cell, study = stored["cell"]["settings"], files["sweep"].with_name("study.yaml")
    small = [f"--set={key}={json.dumps(cell[key])}" for key in ("sample", "bootstrap_draws")]
    llms = [kind for kind in ("eval", "generative") if kind in files]
    labels = "--run-name=again", "--tag=kind=repeated"
    return {
        **{kind: printed("eval", config[kind], backbone, *labels, *here) for kind in llms},
        "topn": printed("eval", config["topn"], *here),
        "audit": printed("audit", config["audit"], backbone, *here),
        "screen": printed("screen", f"--config={place / 'screen.yaml'}", *asked, backbone, *here),
        "sweep": printed("sweep", study, "--workers=0", *small, *here),
    }


@pytest.fixture(scope="module")
def outside(place, repeated, tmp_path_factory):
    """What the commands for other programs print. Release 0.1.0 stored none of their files."""
    if not (place / "split").exists():
        return {}
    scratch = tmp_path_factory.mktemp("outside")
    return handed_over(place, scratch) | taken_back(place, scratch)


def test_it_is_small_and_names_no_machine(archive):
    assert archive.stat().st_size < 700_000
    content = lzma.decompress(archive.read_bytes())
    paths = re.findall(rb"/(?:tmp|home|root|work|Users)/[\w-]+", content)
    assert set(paths) == {MADE_AT.encode()}


def test_the_report_holds_every_run_and_the_stored_effects(opened, stored, files, evaluations):
    report = opened["report"]
    assert set(report["runs"]) == {str(files[kind].parent) for kind in evaluations}
    assert report["audits"] == [str(files["audit"].parent)]
    assert MADE_AT + "/results" not in Path(report["report"]).read_text(encoding="utf-8")
    effects = pd.DataFrame(report["effects"]).query("slice == 'all'")
    for document in (stored[kind] for kind in evaluations):
        deltas = {r["metric"]: r["delta"] for r in document["results"] if r["slice"] == "all"}
        own = effects[effects.model.str.contains(document["model"])]
        assert len(own) > 0
        assert list(own.delta) == pytest.approx([deltas[metric] for metric in own.metric])


def test_the_predictions_give_the_stored_figures(opened, stored, files):
    saved = pd.read_parquet(files["eval"].with_name("predictions.parquet"))
    first, compared = stored["eval"]["results"][0], opened["compare"]["results"][0]
    for arm, side in {"clean": "a", "dirty": "b"}.items():
        assert first[arm] == pytest.approx(roc_auc_score(saved.label, saved[arm]))
        assert first[arm] == pytest.approx(compared[side])


def test_mlflows_runs_and_artifacts_open_after_the_move(opened, place, stored, files, tmp_path):
    client = MlflowClient(f"sqlite:///{place}/mlruns/mlflow.db")
    for kind, document in stored.items():
        run = client.get_run(document.get("mlflow_run") or document["mlflow"]["dirty"])
        assert run.info.status == "FINISHED"
        assert run.info.artifact_uri.startswith(place.as_uri())
        copy = download_artifacts(f"{run.info.artifact_uri}/{files[kind].name}", dst_path=tmp_path)
        assert json.loads(Path(copy).read_bytes()) == document
    metrics = client.get_run(stored["eval"]["mlflow"]["dirty"]).data.metrics
    assert metrics["auc_all"] == stored["eval"]["results"][0]["dirty"]


def test_every_result_loads_by_its_folder_and_its_id(archive, place, files, stored):
    assert RESULTS.keys() - files.keys() == ({"generative"} if archive.name == FIRST else set())
    for kind in files:
        _check_loading(kind, place, files, stored)


def _check_loading(kind, place, files, stored):
    run_id = stored[kind].get("mlflow_run") or stored[kind]["mlflow"]["dirty"]
    loaded = load(files[kind].parent, workspace=place)
    assert loaded.folder == load(run_id, workspace=place).folder == files[kind].parent
    assert str(loaded.folder) in set(map(str, list_runs(workspace=place).folder))
    document = stored["cell" if kind == "sweep" else kind]
    first, then = loaded.results.iloc[0], document["results"][0]
    for figure in then.keys() & {"n", "clean", "dirty", "score", "coverage"}:
        assert first[figure] == then[figure]
    assert loaded.verdict == stored[kind].get("verdict", loaded.verdict)
    assert "<table>" in loaded._repr_html_() or kind == "screen"
    assert loaded.plot().axes


@pytest.mark.parametrize("kind", ["eval", "topn"])
def test_a_stored_user_opens_and_says_what_is_missing(kind, archive, place, files):
    loaded = load(files[kind].parent, workspace=place)
    leaked = loaded.predictions.query("exposure == 'seen' and label == 1").iloc[0]
    user = loaded.inspect(leaked.user_id)
    assert user.rows.set_index("item_id").exposure[leaked.item_id] == "seen"
    assert (user.history is None) == ("stored no histories" in repr(user))
    assert (user.history is None) == (archive.name == FIRST)


def test_a_stored_screen_opens(files, stored):
    result = ScreenResult.read(files["screen"])
    assert result.status == stored["screen"]["status"]
    assert result.to_dict().get("estimate") == stored["screen"].get("estimate")
    assert result.to_dict().get("checks", []) == stored["screen"].get("checks", [])
    assert result.overall.score == stored["screen"]["results"][0]["score"]


def test_the_leaks_adapter_loads_as_peft_loads_it(place, stored):
    [key] = [stage["key"] for stage in stored["eval"]["stages"] if stage["name"] == "leak"]
    folder, clean = place / ".recbench/stages/leak" / key[:32], identify(place / "backbone")
    ours = load_network(clean.with_adapter(Stage("leak", key, folder, {}, True)), "cpu").model
    base = AutoModelForCausalLM.from_pretrained(place / "backbone")
    before = base.model.layers[0].self_attn.q_proj.weight.clone()
    theirs = PeftModel.from_pretrained(base, folder).merge_and_unload()
    weights = [model.model.layers[0].self_attn.q_proj.weight for model in (ours, theirs)]
    assert weights[0].allclose(weights[1])
    assert not weights[0].allclose(before)


def test_the_stored_settings_repeat_the_runs(repeated, stored, files):
    pairs = repeated | {"cell": repeated["sweep"]["cells"][0]}
    for kind in ("topn", "cell"):
        assert _figures(pairs[kind]) == pytest.approx(_figures(stored[kind]))
    # A network's sums are rounded differently on another processor.
    before, again = (
        pd.read_parquet(file)
        for file in (files["eval"].with_name("predictions.parquet"), pairs["eval"]["predictions"])
    )
    same = ["user_id", "item_id", "label", "exposure", "baseline"]
    pd.testing.assert_frame_equal(again[same], before[same])
    assert pairs["eval"]["protocol"] == stored["eval"]["protocol"]
    for kind, key in (("audit", "n"), ("screen", "metric")):
        assert pairs[kind]["results"][0][key] == stored[kind]["results"][0][key]
    assert pairs["screen"]["counts"]["known"] == stored["screen"]["counts"]["known"] > 0


def test_stored_and_new_runs_are_seeds_of_one_condition(repeated, files, place, tmp_path):
    """Today's settings have more options, at their defaults."""
    folders = []
    for kind in ("eval", "topn"):
        old = shutil.copytree(files[kind].parent, tmp_path / kind)
        moved = json.loads(files[kind].read_text().replace(MADE_AT, str(place)))
        (old / "result.json").write_text(json.dumps(moved | {"seed": 7}))
        folders += [old, Path(repeated[kind]["report"]).parent]
    conditions = gather(Stored(folders, Workspace(place)).runs, among_audits=False)
    assert [condition.seeds for condition in conditions] == [[0, 7], [0, 7]]


def test_a_metric_of_lists_is_measured_as_far_as_the_stored_lists_reach(
    archive, place, files, stored
):
    report = partial(build_report, files["topn"].parent, workspace=place, progress=False)
    effects = report(metrics=["coverage@3", "coverage@10"]).tables["effects"]
    covered = effects.query("slice == 'all'").set_index("metric").dirty
    [then] = (r for r in stored["topn"]["results"] if r["metric"] == "coverage@10")
    assert 0 < covered["coverage@3"] < covered["coverage@10"] == pytest.approx(then["dirty"])
    length = 10 if archive.name == FIRST else 20
    with pytest.raises(InputError, match=f"stored lists of {length} items"):
        report(metrics=[f"coverage@{length + 10}"])


def test_a_stored_export_and_dirty_backbone_are_taken_back(outside, place):
    if not outside:
        pytest.skip("Release 0.1.0 stored neither.")
    scored = pd.read_parquet(outside["score"]["predictions"])
    assert list(scored.clean) == list(pd.read_csv(place / "answers.csv").score)
    assert outside["score"]["results"][0]["clean"] == pytest.approx(
        roc_auc_score(scored.label, scored.clean)
    )
    # The export and the backbone have the same leak, so the ledger must mark the exported rows.
    leaked = pd.read_parquet(place / "split/leak/rows.parquet").query("part == 'test'")
    seen = pd.read_parquet(outside["ready"]["predictions"]).query("exposure == 'seen'")
    pairs = [set(zip(rows.user_id, rows.item_id, strict=True)) for rows in (leaked, seen)]
    assert pairs[0] == pairs[1] != set()


def _figures(document):
    return [each[key] for each in document["results"] for key in ("n", "clean", "dirty")]


def test_no_public_name_argument_flag_or_key_is_gone(archive, opened, repeated, outside):
    promised = Path(str(archive).removesuffix("tar.xz") + "txt").read_text().splitlines()
    assert "python: recbench.evaluate(leak) may stand at 1" in promised
    assert sorted(set(promised) - surface(opened | repeated | outside)) == []
