"""`eval --endpoint`, against a server on loopback."""

import math
import re

import pytest
from mlflow import MlflowClient
from typer.testing import CliRunner

import recbench
from recbench.cli import app
from recbench.core.registry import Registry
from recbench.experiment.planning import planned_stages
from recbench.experiment.prepare import prepare_experiment
from recbench.settings import resolve_settings
from recbench.store.workspace import Workspace
from support.endpoint import Said, Status, serving
from support.ratings import TITLES, generate

LAST_ITEM = generate().groupby("user_id")["item_id"].last()


def user_of(asked):
    return re.match(r"User (\w+)", asked.text)[1]


def memorized(asked):
    """A title that does not exist, one of the prompt, and then the user's last test item twice."""
    last = TITLES[LAST_ITEM[user_of(asked)]]
    return f"Sure!\n1. Nowhere\n2. {asked.text.splitlines()[1][3:]}\n3. **{last}**\n4. {last}"


@pytest.fixture
def served(run, request):
    def evaluate(server, model="llm-topn", leak=None, options=None, **arguments):
        # A later server may get the same port.
        options = {"endpoint.edition": request.node.name, "endpoint.retries": 0} | (options or {})
        usual = {"task": "topn", "backbone": "org/served", "endpoint": server.url}
        return run(model, leak, options, **usual | arguments)

    return evaluate


def test_lists_come_from_the_endpoint_and_its_version_is_logged(served, workspace):
    with serving(memorized) as server:
        evaluation, again = served(server), served(server, options={"endpoint.concurrency": 1})
    assert (len(server.asked), server.listings) == (24, 0)
    assert again.results.equals(evaluation.results)
    clean = evaluation.results.query("slice == 'all'").set_index("metric")["clean"]
    assert clean[["hr@1", "hr@5", "mrr@5"]].tolist() == [0, 1, 0.5]

    document, version = again.to_dict(), "org/served-2025, fp_1"
    assert document["endpoint"] == {"url": server.url, "model": "org/served", "versions": [version]}
    logged = MlflowClient(f"sqlite:///{workspace}/mlruns/mlflow.db")
    logged = logged.get_run(document["mlflow"]["clean"]).data
    assert logged.params["endpoint.version"] == version
    for fate in ("ranked", "invented", "repeated", "seen"):
        assert document["lists"]["clean"][fate] == logged.metrics[f"lists/{fate}"] == 24
    assert version in again.report.read_text()


def test_a_failed_request_stops_the_run_and_is_all_that_the_next_one_sends(served):
    def flaky(asked):
        return Status(500) if user_of(asked) == "u5" and not asked.earlier else memorized(asked)

    with serving(flaky) as server:
        with pytest.raises(recbench.RunError, match=r"1 of 24 requests failed \(error 1\)"):
            served(server)
        results = served(server).results.query("slice == 'all' and metric == 'hr@5'")
    assert results[["clean", "users"]].to_numpy().tolist() == [[1, 24]]
    assert [user_of(asked) for asked in server.asked[24:]] == ["u5"]


@pytest.mark.parametrize(("said", "kind"), [(Said(None, refusal="No."), "refused"), ("", "empty")])
def test_a_refusal_is_never_a_miss(served, said, kind):
    with (
        serving(lambda asked: said if user_of(asked) == "u5" else memorized(asked)) as server,
        pytest.raises(recbench.RunError, match=rf"\({kind} 1\).*endpoint.edition"),
    ):
        served(server)


def test_both_arms_spend_from_one_budget(served):
    options = {"leak.channel": "training-data", "leak.in_domain": 1.0, "endpoint.max_requests": 30}
    with serving(memorized) as server, pytest.raises(recbench.RecbenchError, match="max_requests"):
        served(server, leak="in-domain", options=options)
    assert len(server.asked) == 24


def test_icl_is_scored_by_the_endpoints_log_probabilities(served):
    liked = {title for item, title in TITLES.items() if int(item) % 2 == 0}

    def answer(asked):
        is_liked = re.search('Enjoy "(.*)"', asked.text)[1] in liked
        return Said("Yes", top={"Yes": -1, "No": -3} if is_liked else {"No": -1, "Hm": -2})

    with serving(answer) as server:
        evaluation = served(server, "icl", task="like")
    is_even = evaluation.predictions["item_id"].astype(int) % 2 == 0
    assert evaluation.predictions["clean"].tolist() == is_even.map({True: 2, False: -1}).tolist()
    document = evaluation.to_dict()
    assert document["endpoint"]["versions"] == ["org/served-2025, fp_1"]
    assert any(f"For {(~is_even).sum()} of" in note for note in document["notes"])


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"model": "tallrec", "task": "like"}, "needs its backbone's weights.*icl, llm-topn"),
        ({"model": "bpr"}, "asks no language model"),
        ({"leak": "mixed"}, "goes through the backbone's weights"),
        ({"dirty_backbone": "org/dirty"}, "goes through the backbone's weights"),
        ({"endpoint": None, "options": {"endpoint.model": "m"}}, "no server is named"),
        ({"backbone": "org/a", "options": {"endpoint.model": "b"}}, "given twice"),
    ],
)
def test_what_an_endpoint_cannot_do_is_refused_before_any_contact(served, asked, message):
    with serving(memorized) as server, pytest.raises(recbench.InputError, match=message):
        served(server, **{"backbone": None} | asked)
    assert (server.asked, server.listings) == ([], 0)


def test_a_plan_sends_nothing_and_its_keys_tell_endpoints_apart(ratings, tmp_path):
    def key(**own):
        named = {"model": "llm-topn", "task": "topn", "dataset.path": str(ratings)}
        named |= {"dataset.name": "ml-100k", "endpoint": {"url": server.url, "model": "a"} | own}
        experiment = prepare_experiment(resolve_settings(None, {}, named), {}, Registry())
        [planned] = planned_stages(experiment, Workspace(tmp_path))
        return planned.key

    with serving(memorized) as server:
        others = [key(model="b"), key(url=server.url + "/2"), key(api="completions")]
        assert len({key(), key(timeout=1), *others}) == 4
    assert (server.asked, server.listings) == ([], 0)


def test_the_command_warns_before_it_sends_a_users_rows(ratings, workspace):
    with serving(memorized, models=["only-one"]) as server:
        flags = ["--endpoint", server.url, "--data", ratings, "--workspace", workspace]
        done = CliRunner().invoke(
            app, ["eval", "--model=llm-topn", "--task=topn", *map(str, flags)]
        )
    assert done.exit_code == 0
    assert 0 <= done.stderr.index("can read and keep them") < done.stderr.index("24 to send")
    assert f"only-one at {server.url}" in done.stdout
    assert "24 ranked, 24 invented, 24 repeated, 24 already seen" in done.stdout


def test_that_warning_is_given_without_progress_too(ratings, workspace, capsys):
    with serving(memorized, models=["only-one"]) as server:
        where = {"endpoint": server.url, "data": ratings, "workspace": workspace}
        recbench.evaluate("llm-topn", task="topn", progress=False, **where)
    [said] = capsys.readouterr().err.splitlines()
    assert said.startswith("Warning: Rows of your data")


@pytest.mark.parametrize("end", ["</think>", "</thinking>\n"])
def test_reasoning_that_the_chat_template_opened_is_no_list(served, end):
    def answer(asked):
        thought = f"Perhaps:\n1. {TITLES[LAST_ITEM[user_of(asked)]]}\nNo."
        cut = {"u1": thought + last_words, "u2": f"{thought}{end}1. Nowh"}.get(user_of(asked))
        return Said(cut, "length") if cut else f"{thought}{end}1. Nowhere"

    last_words = ""
    with serving(answer) as server, pytest.raises(recbench.RunError, match=r"1 of 24 .* reasoning"):
        served(server)
    last_words = f"{end}1."
    with serving(answer) as server:
        counts = served(server).to_dict()["lists"]["clean"]
    assert (counts["ranked"], counts["invented"], counts["empty"]) == (0, 22, 2)


def test_a_server_that_cuts_prompts_is_pointed_out(served):
    def answer(asked):
        usage = {"prompt_tokens": 32}
        return Status(200, {"choices": [{"message": {"content": "1. Up"}}], "usage": usage})

    with serving(answer) as server:
        assert "cut 24 of 24 prompts to 32 tokens" in served(server).to_dict()["notes"][-1]


@pytest.mark.parametrize("top", [None, {"Yes": math.nan, "No": -1}, {"Hm": -1, "So": -2}])
def test_useless_replies_are_asked_again_once_the_server_is_mended(served, top):
    events = generate(users=4)
    with serving(lambda asked: Said("Yes", top=top)) as server:
        with pytest.raises(recbench.RecbenchError):
            served(server, "icl", task="like", data=events)
        top = {"Yes": -1, "No": -3}
        assert set(served(server, "icl", task="like", data=events).predictions["clean"]) == {2}
