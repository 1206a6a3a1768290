"""`model.prompt_template`, and the hook `build_prompts`."""

import json

import pandas as pd
import pytest

from recbench import InputError, RunError
from recbench.backbones.prompt import VECTOR
from recbench.llm import PromptTemplate, Slots, tuning
from recbench.llm.prompts import like_prompts, own_template
from recbench.llm.rows import with_dislikes
from recbench.settings import parse_assignments
from support.commands import trained

ROW = pd.DataFrame(
    {
        "user_id": ["u"],
        "item_id": ["7"],
        "title": ["{title.__class__}"],
        "history_titles": [("Up", "{user_id}")],
        "disliked_titles": [()],
    }
)


@pytest.fixture
def asked(monkeypatch):
    """The texts of the prompts that are scored."""
    texts, read = [], tuning.read_logits

    def spy(batch, *others):
        texts.extend(prompt.text() for prompt in batch.prompts)
        return read(batch, *others)

    monkeypatch.setattr(tuning, "read_logits", spy)
    return texts


def test_fields_are_filled_once_and_titles_stay_text():
    template = own_template("{{{user_id}}} {disliked_history}; {history}.{slots} {title}:")
    [prompt] = like_prompts(ROW, Slots(["a"], ["b"]), template)
    assert prompt.text() == '{u} nothing; "Up", "{user_id}". User a, item b. {title.__class__}:'
    assert prompt.text(dropped=1).startswith('{u} nothing; "{user_id}".')
    assert PromptTemplate("Like {title}?").fill(title="Up").text() == "Like Up?"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{titel}", r"Unknown field in model\.prompt_template: 'titel'\. Did you mean 'title'"),
        ("{title} {answer}", "Unknown field .* 'answer'"),
        ("{title.__class__}", r"Unknown field .* 'title\.__class__'"),
        ("{title} {history[0]}", "Unknown field"),
        ("{title} {}", "Unknown field"),
        ("{title!r}", "a name alone"),
        ("{title:>999999999}", "a name alone"),
        ("{title", "Write {{ or }} for a brace"),
        ("{title} {history} {history}", "only once"),
        ("talrec", "must name the item .* tallrec"),
    ],
)
def test_a_faulty_template_is_refused_by_name(run, text, message):
    with pytest.raises(InputError, match=message):
        run("icl", options={"model.prompt_template": text})


@pytest.mark.parametrize("key", ["model.prompt_template", "leak.text"])
@pytest.mark.parametrize("text", ["{title}", ' Q: "{title}" # a=b\n', "[{title}]: yes", "null"])
def test_the_flag_takes_text_verbatim(key, text):
    assert parse_assignments([f"{key}={text}"]) == {key: text}


def test_dislikes_are_the_users_own_from_training_and_never_later_or_the_rows_item():
    columns = ["user_id", "timestamp", "item_id", "title", "label"]
    train = pd.DataFrame(
        [("a", 1, "1", "A", 0), ("a", 2, "2", "B", 1), ("b", 2, "9", "Z", 0)]
        + [("a", time, str(time), title, 0) for time, title in ((3, "C"), (4, "D"))],
        columns=columns,
    )
    test = pd.DataFrame([("a", 9, "5", "E", 0), ("a", 10, "4", "D", 1)], columns=columns)
    found = with_dislikes(pd.concat([train, test]), train, 2)["disliked_titles"]
    assert list(found) == [(), ("A",), (), ("A",), ("A", "C"), ("C", "D"), ("A", "C")]


def test_the_default_written_out_is_the_default_and_tallrecs_form_is_another(small_run, asked):
    default = small_run("tallrec")
    text = 'Question: Liked {history}. Enjoy "{title}"? Yes or No:'
    same = small_run("tallrec", options={"model.prompt_template": text})
    assert same.predictions.clean.equals(default.predictions.clean)
    assert "tuning" not in trained(same)

    asked.clear()
    own = small_run("tallrec", "in-domain", {"model.prompt_template": "tallrec", "cases": 1})
    assert (own.predictions.clean != default.predictions.clean).all()
    _, liked, disliked, question = asked[0].splitlines()
    assert (liked.count('"'), disliked.count('"')) == (4, 4)
    assert question.startswith("Will they like")
    [case] = json.loads((own.folder / "cases.json").read_text())["cases"]
    assert case["prompt"] in asked


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [
        ("tallrec", "{user} {title}", r"does not fill\. For the id, write {user_id}"),
        ("personprompt", "{title}", "must place this model's slots"),
        ("personprompt", "{item} {user}", "once and in this order"),
        ("prompt4nr", "{slots} {user} {item}", "once and in this order"),
    ],
)
def test_a_template_must_fit_the_models_slots(run, model, text, message):
    with pytest.raises(InputError, match=message):
        run(model, options={"model.prompt_template": text})


def test_vectors_stand_where_the_template_puts_them(run, asked):
    untrained = {"model.prompt.epochs": 0, "model.vectors": 2}
    run("prompt4nr", options=untrained | {"model.prompt_template": "{user}{user_id} {item}?"})
    assert asked[0] == f"{VECTOR * 2}u0 {VECTOR * 2}?"


def test_a_plugin_may_build_its_prompts_in_code(run, asked, tmp_path):
    source = """
import recbench
from recbench.llm import LLMRecommender

@recbench.register("model", "counting")
class Counting(LLMRecommender):
    def build_prompts(self, rows, slots):
        return [f"{len(titles)} dislikes:" for titles in rows["disliked_titles"]]
"""
    (tmp_path / "counting.py").write_text(source)
    run("counting", plugins=tmp_path)
    assert set(asked) == {"2 dislikes:"}
    (tmp_path / "counting.py").write_text(source.replace('titles"]]', 'titles"]][1:]'))
    with pytest.raises(RunError, match="built 119 prompts for 120 rows"):
        run("counting", plugins=tmp_path)


def test_a_subclass_may_replace_fit_and_have_a_prompt_template_of_its_own(run, tmp_path):
    (tmp_path / "older.py").write_text(
        "import recbench, recbench.llm\n"
        "@recbench.register('model', 'older')\n"
        "class Older(recbench.llm.LLMRecommender):\n"
        "    class Options(recbench.llm.LLMRecommender.Options):\n"
        "        prompt_template: str = 'a fan called {name}'\n"
        "    def fit(self, train, valid): pass\n"
    )
    older, plain = run("older", plugins=tmp_path), run("icl")
    assert older.predictions["clean"].equals(plain.predictions["clean"])
