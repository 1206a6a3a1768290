"""Evaluations and audits of a user's own adapter."""

import json

import pytest
import torch
from typer.testing import CliRunner

import recbench
from recbench import InputError
from recbench.analysis.conditions import gather
from recbench.cli import app
from recbench.store.reading import Stored
from recbench.store.workspace import Workspace
from support.adapters import plainly, reconfigure, save_adapter, yes_and_no
from support.commands import trained
from support.films import write_films
from support.ratings import TITLES
from support.reports import skip_figures

ALPACA = "### Instruction:\nWill {user_id} like {title}?\n\n### Response:\n"
UNKNOWN = "recbench cannot know which rows the adapter {} was trained on"


@pytest.fixture(scope="module")
def adapter(neox, tmp_path_factory):
    return save_adapter(neox, tmp_path_factory.mktemp("first") / "lora")


@pytest.fixture(scope="module")
def tallrec(small_run, adapter):
    options = {"model.prompt_template": ALPACA, "model.score": "yes", "model.text.epochs": 2}
    return small_run("tallrec", options=options, backbone=None, adapter=adapter)


def test_tallrec_is_not_tuned_and_scores_as_plain_peft_does(tallrec, neox, adapter):
    model = plainly(neox, adapter)
    for row in tallrec.predictions.head(5).itertuples():
        prompt = ALPACA.format(user_id=row.user_id, title=TITLES[row.item_id])
        assert row.clean == pytest.approx(yes_and_no(*model, prompt)[0], abs=1e-4)
    assert "tuning" not in trained(tallrec)


def test_outputs_name_the_adapter_and_what_is_unknown(tallrec, neox, adapter):
    result = tallrec.to_dict()
    assert (result["backbone"], result["adapter"]) == (str(neox), str(adapter))
    notes = " ".join(result["notes"])
    assert UNKNOWN.format(adapter) in notes
    assert "usual prompt" not in notes
    assert "takes the place of the quick preset's EleutherAI/pythia-14m" in notes
    assert "not tuned further, so model.text.epochs is unused" in notes
    assert UNKNOWN.format("…/lora") in (tallrec.folder / "report.html").read_text()


def test_the_stored_config_repeats_the_run(tallrec, adapter, workspace, monkeypatch):
    skip_figures(monkeypatch)
    words = ["eval", f"--config={tallrec.folder / 'config.yaml'}", f"--workspace={workspace}"]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    shown = " ".join(done.stdout.split())
    assert "scores cached" in shown
    assert "Adapter" in shown
    assert "may have met the test rows" in shown


def test_reports_keep_adapters_of_one_name_apart(tallrec, small_run, neox, workspace, tmp_path):
    options = {"model.prompt_template": ALPACA, "model.score": "yes", "model.text.epochs": 2}
    other = save_adapter(neox, tmp_path / "lora", seed=1)
    second = small_run("tallrec", options=options, adapter=other, seed=1)
    runs = Stored([tallrec.folder, second.folder], Workspace.at(workspace)).runs
    names = {each.backbone for each in gather(runs, among_audits=False)}
    assert len(names) == 2
    assert all("adapter lora" in name for name in names)


def test_d3_writes_its_title_at_the_start_of_the_line(small_run, neox, adapter):
    template = "What is next for {user_id}?\n### Response:\n"
    options = {"model.prompt_template": template}
    evaluation = small_run("d3", options=options, adapter=adapter, split="leave-one-out")
    model, tokenizer = plainly(neox, adapter)
    for row in evaluation.predictions.head(3).itertuples():
        prompt = template.format(user_id=row.user_id)
        tokens = torch.tensor([tokenizer.encode(f"{prompt}{TITLES[row.item_id]}\n")])
        labels, start = tokens.clone(), len(tokenizer.encode(prompt))
        labels[:, :start] = -100
        loss = model(tokens, labels=labels).loss.item() * (tokens.shape[1] - start)
        assert row.clean == pytest.approx(-loss, abs=1e-3)


def test_bigrec_with_its_own_adapter_given_back_ranks_as_before(small_run):
    options = {"model.training.learning_rate": 1e-2, "model.max_tokens": 4, "model.beams": 1}
    tuned = small_run("bigrec", options=options)
    [folder] = (stage.folder for stage in tuned._stages if stage.name == "next-item")
    given = small_run("bigrec", options=options, adapter=folder)
    assert "next-item" not in trained(given)
    assert "usual prompt" in " ".join(given.to_dict()["notes"])
    assert given.predictions["clean"].tolist() == pytest.approx(tuned.predictions["clean"].tolist())


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        *((name, {}, "Use --model tallrec") for name in ("binllm", "collm-mf", "collm-din")),
        *((name, {}, "Use --model tallrec") for name in ("personprompt", "prompt4nr")),
        ("lc-rec", {}, "Use --model d3"),
        ("mf", {}, "mf has no backbone"),
        ("icl", {"endpoint": "http://localhost/v1"}, "an endpoint gives none"),
        ("tallrec", {"leak": "mixed"}, "takes no --leak"),
        ("tallrec", {"dirty_backbone": "our/dirty"}, "or --dirty-backbone"),
        ("tallrec", {"trials": 3}, "no --trials"),
        ("binllm", {"dry_run": True}, "Use --model tallrec"),
    ],
)
def test_what_cannot_use_an_adapter_is_refused_before_data_is_read(
    run, adapter, tmp_path, model, arguments, message
):
    with pytest.raises(InputError, match=message):
        run(model, adapter=adapter, data=tmp_path / "absent", **arguments)


def test_another_base_is_refused_before_data_is_read(run, neox, tmp_path):
    other = reconfigure(save_adapter(neox, tmp_path), base_model_name_or_path="our/model")
    given = {"backbone": "our/other", "adapter": other, "data": tmp_path / "absent"}
    with pytest.raises(InputError, match="made for our/model"):
        run("icl", **given)
    with pytest.raises(InputError, match="made for our/model"):
        recbench.audit(workspace=tmp_path, **given)


def test_a_plugin_with_slots_is_refused_though_it_does_not_say_so(small_run, adapter, tmp_path):
    (tmp_path / "slotted.py").write_text(
        "import recbench\n"
        "from recbench.llm import LLMRecommender, Slots, Tuning\n"
        "from recbench.training import Training\n"
        "@recbench.register('model', 'slotted')\n"
        "class Slotted(LLMRecommender):\n"
        "    def tunings(self, train, valid):\n"
        "        return [Tuning('ids', Training(), lambda rows: Slots(None, rows['item_id']))]\n"
    )
    with pytest.raises(InputError, match=r"slotted needs learned codes.*--model tallrec"):
        small_run("slotted", adapter=adapter, plugins=tmp_path)


def test_a_dry_run_counts_no_tuning(small_run, adapter):
    plan = small_run("tallrec", adapter=adapter, dry_run=True).to_dict()
    stages = json.dumps(plan["estimate"]["stages"])
    assert "scoring" in stages
    assert "tuning" not in stages


def test_an_audit_asks_the_adapted_model_beside_a_bare_reference(
    neox, adapter, workspace, tmp_path, monkeypatch
):
    skip_figures(monkeypatch)
    write_films(tmp_path)
    options = {"audit.rows": 50, "audit.control_rows": 0, "audit.probes": ["interaction"]}
    options |= {"audit.reference": str(neox), "audit.detectors": ["ratio"], "audit.max_tokens": 4}
    given = {"data": tmp_path, "options": options, "workspace": workspace, "progress": False}
    audit = recbench.audit(adapter=adapter, **given)
    result = audit.to_dict()
    assert (result["backbone"], result["adapter"]) == (str(neox), str(adapter))
    assert f"with the adapter {adapter}" in audit.verdict[0]
    assert UNKNOWN.format("…/lora") in audit.report.read_text()
    # Against itself, a model would give every line the same ratio.
    assert result["detectors"][0]["auroc"] != 0.5
    with pytest.raises(InputError, match="an endpoint gives none"):
        recbench.audit(adapter=adapter, endpoint="http://localhost/v1", **given)
