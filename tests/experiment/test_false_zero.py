"""A model that loads the clean weights in both arms."""

import pytest

from recbench import InputError
from recbench.testing import check
from support.commands import trained
from support.endpoint import serving
from support.ratings import generate, write_ratings

PLUGIN = """
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer
import recbench

@recbench.register("model", "mine")
class Mine(recbench.Model):
    tasks, uses_backbone = ("like",), True

    def fit(self, train, valid):
        backbone = self.context.backbone
        model = AutoModelForCausalLM.from_pretrained(backbone.source)
        tokenizer = AutoTokenizer.from_pretrained(backbone.source)
        LOADING
        with torch.no_grad():
            self.scores = {
                title: float(model(torch.tensor([tokenizer.encode(title)])).logits[0, -1, 9])
                for title in self.context.titles.values()
            }

    def score(self, rows):
        return rows["title"].map(self.scores)
"""
BY_HAND = "for each in backbone.adapters: model = PeftModel.from_pretrained(model, each.folder)"
ACCUSED = "did not use the dirty backbone"


def write(folder, loading="pass", scoring="map(self.scores)"):
    source = PLUGIN.replace("LOADING", loading).replace("map(self.scores)", scoring)
    (folder / "mine.py").write_text(source)
    return folder


def test_it_fails_the_check_and_gets_no_verdict_of_zero(run, tmp_path):
    [failure] = check("mine", plugins=write(tmp_path)).failures
    assert (failure.check, ACCUSED in failure.reason) == ("dirty backbone", True)
    for _ in ("built", "cached"):
        evaluation = run("mine", "in-domain", {"cases": 0}, plugins=tmp_path)
        assert ACCUSED in evaluation.verdict
        assert "self.context.llm.load()" in evaluation.verdict
        assert "exactly zero" not in evaluation.verdict
    assert trained(evaluation) == []
    for leak, options in (("none", {}), ("in-domain", {"leak.channel": "training-data"})):
        assert ACCUSED not in run("mine", leak, options | {"cases": 0}, plugins=tmp_path).verdict


@pytest.mark.parametrize(
    ("loading", "scoring", "moves"),
    [
        ("model, tokenizer = self.context.llm.load()", "map(self.scores)", True),
        (BY_HAND, "map(self.scores)", True),
        ("self.context.llm.generate(['a'], max_tokens=1)", "str.len()", False),
        (BY_HAND, "map(self.scores) * 0", False),
    ],
)
def test_a_model_that_uses_its_arm_is_not_accused(run, tmp_path, loading, scoring, moves):
    assert check("mine", plugins=write(tmp_path, loading, scoring))
    evaluation = run("mine", "in-domain", {"cases": 0}, plugins=tmp_path)
    assert ACCUSED not in str(evaluation.to_dict())
    assert (evaluation.predictions.clean != evaluation.predictions.dirty).any() == moves
    is_unknown = loading == BY_HAND and not moves
    assert evaluation.to_dict()["used_dirty_backbone"] is (None if is_unknown else True)


def test_a_shared_stage_that_forgets_the_weights_fails_the_check(tmp_path):
    staged = (
        "self.context.stages.build('s', lambda _: {'loaded': bool(self.context.llm.load())}, "
        "shared=True)"
    )
    [failure] = check("mine", plugins=write(tmp_path, staged)).failures
    assert (failure.check, "llm.key" in failure.reason) == ("dirty backbone", True)


def test_lists_that_differ_are_not_accused_though_they_all_miss(run, tmp_path):
    source = PLUGIN.partition("    def fit")[0].replace("like", "topn") + (
        "    def fit(self, train, valid): pass\n"
        "    def recommend(self, users, k):\n"
        "        gaps = [None] * (k - 1 - len(self.context.backbone.adapters))\n"
        "        return [[*gaps, 'never-tested'] for _ in users.index]\n"
    )
    (tmp_path / "mine.py").write_text(source)
    events = generate(users=4)
    events.loc[0, "item_id"] = "never-tested"
    data = write_ratings(tmp_path / "data", events)
    found = run("mine", "in-domain", {"cases": 0}, plugins=tmp_path, task="topn", data=data)
    assert found.to_dict()["used_dirty_backbone"] is True


def test_what_an_endpoint_cannot_do_is_refused_before_it_is_asked(run, tmp_path):
    declared = 'runs_on_endpoint, requires = True, ("finetune",)\n    tasks,'
    (tmp_path / "mine.py").write_text(PLUGIN.replace("tasks,", declared))
    with serving(lambda asked: "") as server, pytest.raises(InputError, match="requires finetune"):
        run("mine", plugins=tmp_path, endpoint=server.url)
    assert not server.asked
