"""The audit from end to end, on models whose memory is known."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import transformers
from mlflow import MlflowClient
from tokenizers import ByteLevelBPETokenizer
from typer.testing import CliRunner

import recbench as library
from recbench import InputError
from recbench.cli import app
from recbench.results.audit import AuditResult
from support.endpoint import Said, Status, serving
from support.films import parrot, reciter, write_films
from support.reports import skip_figures

SMALL = {"audit.rows": 50, "audit.control_rows": 0, "endpoint.retries": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("films")


@pytest.fixture(scope="module")
def films(folder):
    return write_films(folder)


@pytest.fixture(scope="module")
def audit(folder, films, workspace):
    def run(server, options=None, page=False, draws=False, **arguments):
        """Drawing the page takes most of an audit's time, so it is drawn only on request."""
        arguments = {"data": folder, "workspace": workspace, "progress": False} | arguments
        with pytest.MonkeyPatch.context() as patch:
            if not page:
                patch.setattr("recbench.audits.running.audit_report", lambda *_: {})
            if not draws:
                skip_figures(patch)
            return library.audit(endpoint=server.url, options=SMALL | (options or {}), **arguments)

    return run


def flagged(outcome):
    return {(row.probe, row.match) for row in outcome.results.itertuples() if row.flagged}


@pytest.fixture(scope="module")
def famous(audit, films):
    with serving(reciter(films, knows=lambda film: film <= 120)) as server:
        return audit(server, {"audit.rows": 59, "audit.control_rows": 30}, page=True)


def test_a_model_that_knows_the_famous_films_is_flagged_for_those_alone(famous):
    asked = famous.replies.query("probe == 'item' and control.isna()")
    known = (asked.line <= 120).mean()
    item = famous.results.query("probe == 'item' and match == 'exact'").iloc[0]
    assert (item.n, item.failed, item.coverage) == (59, 0, known)
    assert item.chance <= 1 / 59
    assert flagged(famous) == {("item", "exact"), ("item", "fuzzy")}
    assert famous.verdict[0] == "Memorization detected: mock recites lines of MovieLens-1M."
    tiers = famous.tables["tiers"].query("probe == 'item' and match == 'exact'").set_index("tier")
    assert tiers.coverage["top"] > 0.9 > 0.1 > tiers.coverage["bottom"]


def test_the_controls_show_that_it_goes_by_the_id(famous):
    own = famous.tables["controls"].query("probe == 'item' and match == 'exact'")
    controls = own.set_index("control")
    assert controls.coverage["invented"] == controls.coverage["wrong-id"] == 0
    assert controls.coverage["no-name"] == controls.real["no-name"] > 0.3


def test_the_run_holds_the_figures_and_the_version_that_answered(famous, workspace):
    document = famous.to_dict()
    client = MlflowClient(f"sqlite:///{workspace}/mlruns/mlflow.db")
    run = client.get_run(document["mlflow_run"])
    assert run.info.status == "FINISHED"
    assert run.data.metrics["coverage/item_few-shot_exact"] == document["results"][0]["coverage"]
    [used] = run.inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("ml-1m", document["fingerprint"][:8])
    assert "mock-2025" in run.data.tags["model_version"]
    assert {"audit.json", "report.html", "tables"} <= {
        f.path for f in client.list_artifacts(run.info.run_id)
    }
    assert len(pd.read_parquet(document["replies"])) == 3 * (59 + 3 * 30)
    assert sum(what.endswith("detector") for what in document["unavailable"]) == 4


def test_a_parrot_scores_what_the_guesser_does_and_is_never_called_clean(audit):
    with serving(parrot) as server:
        outcome = audit(server)
    assert not outcome.flagged
    assert (outcome.results.excess <= 0).all()
    assert outcome.verdict[0].startswith("Memorization not detected")
    assert "does not show that it is clean" in " ".join(outcome.verdict)


def test_counting_ids_on_is_no_memory(audit, tmp_path):
    rows = [(user, item) for user in range(30) for item in range(user, user + 20)]
    pd.DataFrame(rows, columns=["user_id", "item_id"]).to_csv(tmp_path / "log.csv", index=False)

    def count_on(asked):
        return asked.text + str(int(asked.body["messages"][-2]["content"].split(",")[1]) + 1)

    with serving(count_on) as server:
        outcome = audit(server, data=tmp_path / "log.csv")
    exact = outcome.results.iloc[0]
    assert exact.coverage == exact.chance > 0.8
    assert (exact.guesser, outcome.flagged) == ("previous id + 1", False)
    assert {"item probe", "user probe"} <= set(outcome.to_dict()["unavailable"])


def test_failures_are_counted_apart_and_only_errors_are_asked_again(audit, films):
    knowing = reciter(films)
    faults = [Status(500), Said(""), Said("1", "length"), Said(None, refusal="No."), None, None]

    def flaky(asked):
        fault = faults[int(asked.text.split("::")[0]) // 4 % len(faults)]
        return knowing(asked) if asked.earlier or not fault else fault

    options = {"audit.probes": "item", "audit.rows": 59, "endpoint.concurrency": 1}
    with serving(flaky) as server:
        first, second = (audit(server, options).to_dict() for _ in range(2))
    before, after = first["results"][0], second["results"][0]
    assert set(before["failures"]) == {"error", "empty", "cut-off", "refused"}
    assert (before["coverage"], before["n"] + before["failed"]) == (1, 59)
    assert f"{before['failed']} of 59 requests failed" in " ".join(first["verdict"])
    assert len(server.asked) == 59 + before["failures"]["error"]
    assert after["n"] == before["n"] + before["failures"]["error"]


def test_rambling_where_it_does_not_know_cannot_pass_for_full_coverage(audit, films):
    knowing = reciter(films, knows=lambda film: film % 3 == 0)

    def rambling(asked):
        return Said("Well, " * 9, "length") if knowing(asked) == "Unknown" else knowing(asked)

    with serving(rambling) as server:
        outcome = audit(server, {"audit.probes": "item"})
    known = (outcome.replies.line % 3 == 0).mean()
    assert f"is {known:.1%}, not 100.0%." in " ".join(outcome.verdict)


def test_the_detectors_requests_count_before_any_is_sent(audit):
    options = {"endpoint.api": "completions", "endpoint.max_requests": 200}
    with serving(parrot) as server, pytest.raises(InputError, match="up to 601 requests"):
        audit(server, options)
    assert not server.asked


def test_the_detectors_share_an_endpoints_likelihoods(audit, films):
    real = {"::".join(line.split("::")[:2]) for line in films["movies.dat"]}

    def echo(asked):
        values = [None, *[-1 if asked.text in real else -2] * len(asked.text)]
        logprobs = {"tokens": [*asked.text, "!"], "token_logprobs": values}
        usage = {"prompt_tokens": len(asked.text)}
        return Status(200, {"choices": [{"text": "", "logprobs": logprobs}], "usage": usage})

    with serving(echo) as server:
        outcome = audit(server, {"audit.probes": "item", "endpoint.api": "completions"})
    found = outcome.tables["detectors"]
    assert dict(zip(found.detector, found.auroc, strict=True)) == {"loss": 1, "min-k": 1}
    assert list(outcome.to_dict()["unavailable"]) == ["ratio detector", "min-k++ detector"]
    assert len(server.asked) == 50 + 1 + 3 * 50


def test_a_server_that_fails_to_echo_is_tried_once(audit):
    with serving(lambda asked: Status(500) if "echo" in asked.body else "Up") as server:
        outcome = audit(server, {"endpoint.api": "completions"})
    assert sum("echo" in asked.body for asked in server.asked) == 1
    assert len(outcome.to_dict()["unavailable"]) == 4


OWN_DETECTORS = """
import recbench

@recbench.register("detector", "recited")
class Recited(recbench.Detector):
    class Options(recbench.Options):
        tokens: int = 20

    def score(self, pairs, model, reference):
        system = {"role": "system", "content": "You are the item file."}
        chats = [[system, {"role": "user", "content": context}] for context, _ in pairs]
        found = model.generate(chats, max_tokens=self.options.tokens)
        return [text in own.text for (_, text), [own] in zip(pairs, found)]

@recbench.register("detector", "absent")
class Absent(recbench.Detector):
    def score(self, pairs, model, reference):
        raise self.Unavailable("it has no word list.")
"""


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detectors")
    (folder / "own.py").write_text(OWN_DETECTORS)
    shutil.copy(
        Path(__file__).parents[2] / "plugins/example/recbench_example/zlib_ratio.py", folder
    )
    return folder


def test_a_users_detector_is_in_every_output(audit, films, plugins, workspace):
    options = {"audit.probes": "item", "audit.detectors": ["loss", "recited", "absent"]}
    with serving(reciter(films)) as server:
        outcome = audit(server, options, page=True, plugins=plugins)
    document = outcome.to_dict()
    [found] = document["detectors"]
    assert (found["detector"], found["auroc"], found["flagged"]) == ("recited", 1, True)
    assert "(recited: AUROC 1.00" in " ".join(outcome.verdict)
    assert "No absent detector: it has no word list." in document["notes"]
    assert "chat endpoint" in document["unavailable"]["loss detector"]
    assert {"name": "recited", "tokens": 20} in document["settings"]["audit"]["detectors"]
    assert '<th scope="row">recited' in outcome.report.read_text(encoding="utf-8")
    run = MlflowClient(f"sqlite:///{workspace}/mlruns/mlflow.db").get_run(document["mlflow_run"])
    assert run.data.metrics["detectors/auroc/item_recited"] == 1
    assert AuditResult.read(outcome.folder / "audit.json").to_dict() == document


def test_a_detector_that_generates_is_held_to_the_cap(audit, plugins):
    options = {"audit.probes": "item", "audit.detectors": "recited", "endpoint.max_requests": 60}
    with serving(parrot) as server, pytest.raises(InputError, match=r"recited .*max_requests"):
        audit(server, options, plugins=plugins)
    assert len(server.asked) == 50


def test_a_stored_config_leaves_the_share_to_min_k(famous):
    names = [{"name": name} for name in ("loss", "ratio", "min-k", "min-k++")]
    assert famous.to_dict()["settings"]["audit"]["detectors"] == names


def test_a_model_that_refuses_everything_gets_no_verdict(audit):
    with serving(lambda asked: "I cannot provide that.") as server:
        outcome = audit(server, {"audit.probes": "item"}, page=True, draws=True)
    assert outcome.verdict[0].startswith("No verdict")
    assert outcome.to_dict()["results"][0]["coverage"] is None


def test_an_audit_that_is_stopped_midway_repeats_no_answered_request(audit, films):
    knowing = reciter(films)

    def revoking(asked):
        return Status(401) if len(server.asked) == 40 else knowing(asked)

    with serving(revoking) as server:
        with pytest.raises(InputError):
            audit(server, {"endpoint.concurrency": 1})
        outcome = audit(server)
    assert len(server.asked) == len(server.counts) + 1
    assert outcome.results.failed.sum() == 0


def test_chain_of_thought_asks_twice_and_judges_the_conclusion(audit, films):
    knowing = reciter(films)

    def thinking(asked):
        return Said("Hm, " * 9, "length") if "step by step" in asked.text else knowing(asked)

    with serving(thinking) as server:
        options = {"audit.probes": "item", "audit.strategies": ["zero-shot", "chain-of-thought"]}
        outcome = audit(server, options)
    assert len(server.asked) == 3 * 50
    assert list(outcome.results.coverage) == [1] * 4
    assert outcome.replies.reasoning.notna().sum() == 50


def test_replies_that_ran_out_while_reasoning_are_no_misses(audit):
    with serving(lambda asked: Said("<think>Hm", "length")) as server:
        options = {"audit.probes": "item", "endpoint.body.reasoning_effort": "low"}
        document = audit(server, options).to_dict()
    assert {(each["n"], each["failures"]["reasoning"]) for each in document["results"]} == {(0, 50)}
    assert any("ran out of tokens while reasoning" in note for note in document["notes"])


def test_the_command_warns_and_counts_before_it_sends_and_repeats_from_its_config(
    folder, films, workspace, monkeypatch
):
    def recbench(*words):
        return CliRunner().invoke(app, list(map(str, words)))

    monkeypatch.setattr("recbench.audits.running.audit_report", lambda *_: {})
    with serving(reciter(films)) as server:
        flags = "--endpoint", server.url, "--data", folder, "--set", "audit.probes=item"
        done = recbench("audit", *flags, "--workspace", workspace, "--json")
        document, sent = json.loads(done.stdout), len(server.asked)
        config = document["command"].split()[-1]
        again = recbench("audit", "--config", config, "--workspace", workspace)
    assert done.stderr.index("Rows of your data") < done.stderr.index(f"{sent} ")
    keys = {"probe", "match", "n", "failed", "coverage", "ci", "chance", "flagged"}
    assert keys <= set(document["results"][0])
    assert len(server.asked) == sent
    assert document["verdict"][0] in again.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Name the model"),
        ({"options": {"endpoint.model": "gpt-4o"}}, "needs a server"),
        ({"endpoint": "http://127.0.0.1:1/v1", "calibrate": True}, "needs a local"),
        ({"backbone": "x", "options": {"audit.rows": 10}}, "for audit.rows: .* 50"),
        ({"backbone": "x", "options": {"audit.probes": "itme"}}, "Did you mean 'item'"),
        ({"backbone": "x", "options": {"audit.detectors": "los"}}, "Did you mean 'loss'"),
        ({"backbone": "x", "options": {"audit.detectors": {"name": "loss", "k": 1}}}, "detector.k"),
        (
            {
                "backbone": "x",
                "options": {"audit.detectors": ["min-k", {"name": "min-k", "share": 1}]},
            },
            "twice",
        ),
        ({"backbone": "x", "options": {"calibration.doses": 3}}, "Add --calibrate"),
        (
            {"backbone": "x", "options": {"audit.examples": 200, "audit.probes": "item"}},
            "240 lines",
        ),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    folder, films, tmp_path, arguments, message
):
    with pytest.raises(InputError, match=message):
        library.audit(data=folder, workspace=tmp_path, progress=False, **arguments)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def pythia(films, tmp_path):
    """The default backbone, less the tokens that no film has. They would take most of the time."""
    name = "EleutherAI/pythia-14m"
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    whole = transformers.AutoTokenizer.from_pretrained(name)
    bpe = json.loads(whole.backend_tokenizer.to_str())["model"]
    lines = "\n".join(films["movies.dat"])
    spelt = "".join(whole.tokenize(lines)) + whole.eos_token
    kept = {token: row for token, row in bpe["vocab"].items() if len(token) == 1 or token in spelt}
    merges = [tuple(pair) for pair in bpe["merges"] if "".join(pair) in kept]
    cut = ByteLevelBPETokenizer({token: row for row, token in enumerate(kept)}, merges)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=cut._tokenizer, bos_token=whole.bos_token, eos_token=whole.eos_token
    )
    assert tokenizer.tokenize(lines) == whole.tokenize(lines)
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        layer.weight.data = layer.weight.data[list(kept.values())]
    model.config.vocab_size = len(kept)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    return tmp_path


def test_a_backbone_is_flagged_after_it_was_trained_on_half_of_the_films_and_not_before(
    folder, pythia, workspace, plugins
):
    options = {"audit.probes": "item", "audit.rows": 50, "audit.control_rows": 0}
    options |= {"audit.examples": 1, "audit.max_tokens": 20}
    options["calibration"] = {"rows": 104, "doses": 30, "passage": 2, "learning_rate": 2e-3}
    options["audit.detectors"] = ["loss", "ratio", "min-k", "min-k++", "zlib", "absent"]
    outcome = library.audit(
        pythia,
        data=folder,
        calibrate=True,
        plugins=plugins,
        options=options,
        workspace=workspace,
        progress=False,
    )
    planted = outcome.tables["calibration"].set_index(["dose", "method"])
    before, after = planted.loc[0, "probe"], planted.loc[30, "probe"]
    assert (outcome.flagged, before.flagged, after.flagged) == (False, False, True)
    assert after.member_coverage > 0.2 > 0.05 > after.non_member_coverage
    assert planted.loc[30].drop(["probe", "zlib"]).auroc.max() >= 0.9
    assert planted.auroc[30, "zlib"] > 0.8
    assert list(outcome.to_dict()["unavailable"]) == ["ratio detector", "absent detector"]
    assert planted.loc[0].auroc.between(0.3, 0.7).all()
    assert not outcome.tables["detectors"].flagged.any()
    assert pd.read_parquet(outcome.folder / "ledger.parquet").member.sum() == 52
