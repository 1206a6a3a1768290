"""A leak in the user's own words: `leak.text`, and template plugins."""

import pandas as pd
import pytest

from recbench import InputError, RunError
from recbench.backbones.local import model as local
from recbench.leakage.templates import OwnText
from recbench.settings import resolve_settings
from recbench.testing import check
from support.ratings import TITLES, generate, rows_of

ROW = pd.DataFrame(
    {"user_id": "u", "item_id": "7", "title": "{x}", "history_titles": [("Up",)], "label": 0}
)
PLUGIN = """
import recbench
from recbench.leakage import Record
from recbench.llm import Prompt

@recbench.register("template", "stars")
class Stars(recbench.LeakTemplate):
    shows_history = False

    class Options(recbench.Options):
        most: int = 5

    def records(self, leaked, rows):
        pairs = zip(leaked["title"], leaked["label"] * self.options.most)
        return [Record("stars", Prompt(title, (), "", empty=""), f" {n}") for title, n in pairs]
"""


@pytest.fixture
def examples(monkeypatch):
    """The texts that are trained on."""
    texts, train = [], local.train_adapter

    def spy(job, *others):
        texts.extend(prompt.text() + target for prompt, target in job.examples)
        return train(job, *others)

    monkeypatch.setattr(local, "train_adapter", spy)
    return texts


@pytest.mark.parametrize(
    ("text", "prompt", "target", "reveals"),
    [
        ("{{{title}}}? {answer}, said {user_id}", "{{x}}?", " No, said u", "label"),
        ("I {opinion} {title} after {history}", "I", ' disliked {x} after "Up"', "label"),
        ("After {history}:{title}.", 'After "Up":', "{x}.", "title"),
        ("{user_id}::{item_id}", "u::", "7", None),
    ],
)
def test_training_starts_at_the_answer(text, prompt, target, reveals):
    template = OwnText(text)
    [record] = template.records(ROW, None)
    assert (record.prompt.text(), record.target, template.reveals) == (prompt, target, reveals)


def test_a_leaks_dislikes_are_training_rows():
    rows = rows_of(options={"history.length": 2})
    row = rows.table.query("part == 'test'")[:1]
    [record] = OwnText("{disliked_history} {title}").records(row, rows)
    last = rows.table.query("user_id == 'u0' and part == 'train' and label == 0")["title"][-2:]
    assert record.prompt.text() == ", ".join(f'"{title}"' for title in last)


def test_own_text_is_all_that_is_trained_and_its_rows_count_as_seen(run, examples):
    own = {"leak.text": "{user_id}|{title}|{answer}", "history.mode": "rolling", "cases": 1}
    evaluation = run("icl", "in-domain", own)
    events = generate()
    truth = {
        f"{user}|{TITLES[item]}|{'Yes' if rating == 5 else 'No'}": (user, item)
        for user, item, rating, _ in events.itertuples(index=False)
    }
    leaked, scored = {truth[text] for text in examples}, evaluation.predictions
    assert len(leaked) == len(examples) == len(events) / 10
    is_leaked = [pair in leaked for pair in zip(scored.user_id, scored.item_id, strict=True)]
    # It shows no history, so it hints at no row, though histories roll.
    assert list(scored.exposure) == ["seen" if each else "unexposed" for each in is_leaked]
    again = run("icl", config=evaluation.folder / "config.yaml")
    assert again.predictions.equals(scored)


def test_a_template_plugin_takes_options(run, examples, tmp_path):
    (tmp_path / "stars.py").write_text(PLUGIN)
    assert check("stars", plugins=tmp_path)
    options = {"leak.template": {"name": "stars", "most": 9}, "cases": 0}
    document = run("icl", "in-domain", options, plugins=tmp_path).to_dict()
    assert {text[-2:] for text in examples} == {" 0", " 9"}
    assert document["leak_records"] == {"stars": 48}
    (tmp_path / "stars.py").write_text(PLUGIN.replace("in pairs]", "in pairs][1:]"))
    with pytest.raises(RunError, match=r"stars failed\. It gave 47 records for 48 rows"):
        run("icl", "in-domain", options, plugins=tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "failed"),
    [
        ('f" {n}"', '""', "records"),
        ('f" {n}"', 'f" {n} of {len(leaked)}"', "own row"),
        ('f" {n}"', '" good"', "reveals"),
        ("shows_history = False", "", "history"),
    ],
)
def test_each_check_of_a_template_can_fail(tmp_path, old, new, failed):
    (tmp_path / "stars.py").write_text(PLUGIN.replace(old, new))
    assert [each.check for each in check("stars", plugins=tmp_path).failures] == [failed]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leak.text": "{title} {rating}"}, r"Unknown field in leak\.text: 'rating'"),
        ({"leak.text": "{title.upper}"}, "Unknown field"),
        ({"leak.text": "I {opinion} it"}, "must name the row's item"),
        ({"leak.text": "{title}", "leak.template": "raw"}, "text or template, not both"),
        ({"leak.text": "{title}", "leak.template": "labelled"}, "text or template, not both"),
        ({"leak.template": "reveiw"}, "Did you mean 'review'"),
    ],
)
def test_a_faulty_wording_is_refused(run, options, message):
    with pytest.raises(InputError, match=message):
        run("icl", "in-domain", options)


def test_own_text_takes_the_place_of_a_presets_template():
    flags = {"preset": "paper", "leak.name": "mixed"}
    assert resolve_settings(None, flags, {}).leak.options["template"] == "next-item"
    assert "template" not in resolve_settings(None, flags, {"leak.text": "{title}"}).leak.options


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ("template: labelled, text: null", {"text": "{title}"}),
        ("template: own-text, text: '{title}'", {"template": "labelled"}),
    ],
)
def test_a_flags_wording_replaces_a_stored_one(tmp_path, stored, given):
    (file := tmp_path / "config.yaml").write_text(f"leak: {{name: in-domain, {stored}}}")
    assert resolve_settings(file, {}, {"leak": given}).leak.options == given


def test_text_that_cannot_be_used_is_pointed_out(run):
    notes = run("item-rate", "in-domain", {"leak.text": "{title}"}).to_dict()["notes"]
    assert any("leak.text is unused" in note for note in notes)
