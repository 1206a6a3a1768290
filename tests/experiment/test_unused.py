"""Notes about options that cannot act."""

import re

import pytest
from typer.testing import CliRunner

import recbench
from recbench.cli import app
from support.endpoint import serving
from support.files import save
from support.films import write_films


def unused(notes):
    """The options that the notes call unused."""
    found = (re.search(r", so (.*) (is|are) unused", note) for note in notes)
    return {name for each in found if each for name in each[1].split(", ")}


@pytest.fixture(scope="module")
def classic(run):
    def evaluate(leak=None, options=None, model="item-rate", **flags):
        return run(model, leak, options, **{"backbone": None} | flags)

    return evaluate


def test_a_model_without_a_backbone_names_all_that_cannot_act_and_its_config_no_more(
    classic, workspace
):
    changed = {"leak.template": "next-item", "leak.lora.rank": 2, "leak.training.epochs": 1}
    changed |= {"task.k": 20, "backbone.precision": "bf16", "endpoint.retries": 1, "split.seed": 3}
    typed_default = {"cases": 5}
    first = classic("in-domain", changed | typed_default | {"leak.in_domain": 0.2})
    assert unused(first.to_dict()["notes"]) == {*changed, *typed_default}
    config = first.folder / "config.yaml"
    again = recbench.evaluate(config=config, workspace=workspace, progress=False)
    assert unused(again.to_dict()["notes"]) == set(changed)


def test_a_presets_values_are_not_the_users(ratings, tmp_path):
    def notes(name, **flags):
        flags |= {"preset": "sequential", "task": "like", "data": ratings, "progress": False}
        return unused(recbench.export(tmp_path / name, **flags)["notes"])

    assert notes("preset") == set()
    assert notes("typed", options={"task.k": [5, 10]}) == {"task.k"}


def test_an_endpoint_needs_no_backbone_and_leaked_rows_no_wording(run):
    inert = {"backbone.max_tokens": 50, "leak.text": "{title}", "leak.training.epochs": 1}
    options = inert | {"leak.channel": "training-data", "endpoint.edition": "unused"}
    with serving(lambda asked: "1. Red River") as server:
        flags = {"task": "topn", "endpoint": server.url, "backbone": "served"}
        evaluation = run("llm-topn", "in-domain", options, **flags)
    assert unused(evaluation.to_dict()["notes"]) == set(inert)


def test_commands_without_a_model_name_its_options(ratings, tmp_path):
    options = {"model.bogus": 1, "trials": 3, "history.length": 4, "split.core": 2}
    flags = {"data": ratings, "options": options, "progress": False}
    exported = recbench.export(tmp_path / "split", **flags)
    filtered = recbench.deduplicate(save(tmp_path, "text\n"), tmp_path / "kept.txt", **flags)
    assert unused(exported["notes"]) == unused(filtered["notes"]) == {"model.bogus", "trials"}
    said = CliRunner().invoke(app, ["data", str(ratings), "--set", "task.k=3"]).stdout
    assert "task.k is unused" in " ".join(said.split())


def test_an_audit_names_options_of_what_it_does_not_run(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr("recbench.audits.running.audit_report", lambda *_: {})
    write_films(tmp_path, count=60)
    inert = {"backbone.precision": "bf16", "audit.reasoning_tokens": 9}
    options = inert | {"audit.probes": "item", "audit.rows": 50, "audit.control_rows": 0}
    with serving(lambda asked: "Unknown") as server:
        flags = {"endpoint": server.url, "data": tmp_path, "workspace": workspace}
        audit = recbench.audit("served", options=options, progress=False, **flags)
    assert unused(audit.to_dict()["notes"]) == set(inert)


def test_a_sweep_names_an_option_that_acts_in_none_of_its_cells(ratings, tmp_path, capsys):
    study = save(tmp_path, "models: [item-rate]\nseeds: 1\n", "study.yaml")
    options = {"task.k": 3, "history.length": 3}
    recbench.sweep(study, dry_run=True, data=ratings, options=options, workspace=tmp_path)
    assert unused(capsys.readouterr().err.splitlines()) == {"task.k"}


def test_a_flag_that_is_given_twice_is_pointed_out(ratings):
    flags = ["--split", "random", "--split=file-order", "--set", "split.core=1", "--set", "seed=0"]
    done = CliRunner().invoke(app, ["data", str(ratings), *flags, "--json"])
    assert '"name": "file-order"' in done.stdout
    assert done.stderr == "Note: --split is given twice. The last one counts.\n"


def test_the_note_on_a_flag_repeats_no_password():
    twice = ["--endpoint", "http://me:secret@127.0.0.1:1"] * 2
    said = CliRunner().invoke(app, ["eval", "--model", "icl", *twice]).stderr
    assert "--endpoint is given twice" in said
    assert "secret" not in said
