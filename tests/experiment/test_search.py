"""The search over a model's settings."""

import pytest

from recbench import InputError, RunError
from support.commands import trained
from support.endpoint import Status, serving
from support.files import save
from support.ratings import generate

MODELS = """
import numpy as np
import recbench

@recbench.register("model", "dial")
class Dial(recbench.Model):
    '''Even items are liked. The nearer the dial is to 1, the less noise hides that.'''

    search_space = {"dial": recbench.Range(0.1, 10.0), "unused": ["a", "b"]}

    class Options(recbench.Options):
        dial: float = 10.0
        unused: str = "a"
        broken_below: float = 0.0

    def fit(self, train, valid):
        self.context.log.add("fit", {"rows": len(train), "dial": self.options.dial})

    def score(self, rows):
        if self.options.dial < self.options.broken_below:
            return np.full(len(rows), np.nan)
        items = rows.item_id.astype(int)
        return -(items % 2) + 3 * np.log(self.options.dial) * np.sin(items**2)

@recbench.register("model", "misdeclared")
class Misdeclared(Dial):
    search_space = {"dail": [1.0]}
"""


@pytest.fixture(scope="module")
def search(run, tmp_path_factory):
    plugins = save(tmp_path_factory.mktemp("dials"), MODELS, "dials.py").parent
    return lambda *given, **named: run(*given, **{"plugins": plugins, "trials": 6} | named)


def test_both_arms_take_the_best_trial_and_trials_nest_under_the_clean_run(search, mlflow_client):
    evaluation = search("dial", "in-domain")
    document = evaluation.to_dict()
    trials = document["search"]["trials"]
    best = max(trials, key=lambda trial: trial["value"])
    assert len(trials) == 6
    assert trials[0]["options"] == {"dial": 10, "unused": "a"}
    assert best["value"] > trials[0]["value"] + 0.1
    clean, dirty = map(mlflow_client.get_run, document["mlflow"].values())
    assert (
        clean.data.metrics["fit/dial"] == dirty.data.metrics["fit/dial"] == best["options"]["dial"]
    )
    assert dirty.data.params["model.dial"] == str(best["options"]["dial"])
    nested = mlflow_client.search_runs(
        [clean.info.experiment_id], f"tags.mlflow.parentRunId = '{clean.info.run_id}'"
    )
    logged = sorted(run.data.metrics["valid_auc"] for run in nested)
    assert logged == sorted(trial["value"] for trial in trials)
    assert {run.data.metrics["fit/rows"] for run in nested} == {document["rows"]["train"]}

    on_valid = {"score_on": "valid", "model": best["options"]}
    assert search("dial", options=on_valid, trials=0).results.clean[0] == best["value"]
    assert trained(search("dial", "in-domain")) == []
    again = search(None, config=evaluation.folder / "config.yaml", trials=None)
    assert again.to_dict()["search"] is None
    assert again.predictions.equals(evaluation.predictions)


@pytest.mark.parametrize("split", ["user-time", "file-order"])
def test_neither_test_labels_nor_the_leak_reach_the_search(search, split):
    events = generate()
    flipped = events.assign(rating=events.rating.mask(events.timestamp >= 16, 7 - events.rating))
    plain = search("dial", data=events, split=split, trials=3).to_dict()
    other = search("dial", "in-domain", data=flipped, split=split, trials=3).to_dict()
    assert plain["search"] == other["search"]
    assert plain["results"][0]["clean"] != other["results"][0]["clean"]


def test_topn_is_searched_by_its_own_ndcg(search):
    document = search("dial", task="topn", options={"score_on": "valid"}, trials=2).to_dict()
    ndcg = next(r for r in document["results"] if r["metric"] == document["search"]["metric"])
    assert ndcg["clean"] == pytest.approx(max(t["value"] for t in document["search"]["trials"]))


def test_an_option_that_is_set_stays_and_a_failed_trial_spends_its_turn(search):
    options = {"model.unused": "mine", "model.broken_below": 5.0}
    document = search("dial", options=options).to_dict()
    trials = document["search"]["trials"]
    assert [trial["value"] is None for trial in trials] == [
        t["options"]["dial"] < 5 for t in trials
    ]
    assert "failed" in document["notes"][-1]
    assert document["settings"]["model"]["unused"] == "mine"


def test_nothing_to_search_is_said_and_a_misspelt_option_is_refused(search):
    assert "No search was run" in search("mostpop").to_dict()["notes"][-1]
    with pytest.raises(InputError, match="Did you mean 'dial'"):
        search("misdeclared")


FLAKY = """
from pathlib import Path
import recbench.llm

@recbench.register("model", "flaky")
class Flaky(recbench.Model):
    search_space = {"sign": [-1]}

    class Options(recbench.Options):
        sign: int = 1
        trouble: str

    def fit(self, train, valid):
        if (trouble := Path(self.options.trouble)).exists():
            trouble.unlink()
            raise recbench.RunError("The file server is away.")

    def score(self, rows):
        return self.options.sign * -(rows.item_id.astype(int) % 2)

@recbench.register("model", "asker")
class Asker(recbench.llm.LLMLister):
    search_space = {"length": [11]}

    def question(self, user, titles, length):
        return f"{user} {length}", ""
"""


def test_a_fault_that_does_not_recur_is_no_bad_trial(search, tmp_path):
    options = {"model.trouble": str(save(tmp_path, "", "trouble"))}
    plugins = save(tmp_path, FLAKY, "flaky.py").parent
    found = search("flaky", options=options, plugins=plugins, trials=2).to_dict()["search"]
    assert (found["best"], [trial["error"] for trial in found["trials"]]) == (0, [None, None])


def test_a_servers_outage_stops_the_search_which_then_goes_on(search, tmp_path):
    def answer(asked):
        return Status(503) if is_down and asked.text == "u5 20" else "1. Red River"

    options = {"endpoint.retries": 0, "endpoint.edition": "outage"}
    flags = {"options": options, "task": "topn", "trials": 2, "backbone": "served"}
    flags["plugins"] = save(tmp_path, FLAKY, "flaky.py").parent
    with serving(answer) as server:
        is_down = True
        with pytest.raises(RunError, match=r"stopped in trial 1.*asks again"):
            search("asker", endpoint=server.url, **flags)
        is_down = False
        found = search("asker", endpoint=server.url, **flags).to_dict()["search"]
    assert [trial["error"] for trial in found["trials"]] == [None, None]
