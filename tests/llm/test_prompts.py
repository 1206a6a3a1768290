"""The wording of prompts, and how it becomes tokens."""

import numpy as np
import pandas as pd
import pytest
from transformers import AutoTokenizer

from recbench import InputError
from recbench.backbones.local.loading import load_encoder
from recbench.leakage.templates import in_domain_records
from recbench.llm.prompts import Slots, like_prompts
from recbench_plugins.models.binllm import spell
from support.backbones import identify

ROWS = pd.DataFrame(
    {
        "history_titles": [("Red River", "Blue City"), ()],
        "title": ["Cold Night", "{Wild} Storm"],
        "label": [1, 0],
    }
)


def test_golden_prompts():
    assert [prompt.text() for prompt in like_prompts(ROWS)] == [
        'Question: Liked "Red River", "Blue City". Enjoy "Cold Night"? Yes or No:',
        'Question: Liked nothing. Enjoy "{Wild} Storm"? Yes or No:',
    ]
    assert like_prompts(ROWS[:1], Slots(["7"], ["9"]))[0].text() == (
        'Question: User 7, item 9. Liked "Red River", "Blue City". Enjoy "Cold Night"? Yes or No:'
    )
    assert like_prompts(ROWS[:1], Slots(["7"], ["9"], "inline"))[0].text() == (
        'Question: Liked "Red River", "Blue City". User 7. Enjoy "Cold Night", item 9? Yes or No:'
    )


def test_golden_leak_records():
    def texts(template):
        return [(r.prompt.text(), r.target) for r in in_domain_records(ROWS, template, None)]

    prompts = [prompt.text() for prompt in like_prompts(ROWS)]
    assert texts("labelled") == [(prompts[0], " Yes"), (prompts[1], " No")]
    assert texts("next-item") == [
        ('History: "Red River", "Blue City". Next item:', " Cold Night"),
        ("History: nothing. Next item:", " {Wild} Storm"),
    ]


def test_codes_as_text():
    code = np.array([1, -1, 1, -1, 1, 1, -1, -1, -1, -1, -1, 1, -1, -1, -1, -1])
    assert spell(code, "binary") == "1010110000010000"
    assert spell(code[:4], "spaced") == "1 0 1 0"
    assert spell(code, "dot-decimal") == "172.16"


def test_answer_tokens_come_from_the_context_and_are_the_ones_leaked(any_backbone):
    tokenizer, encoder = (
        AutoTokenizer.from_pretrained(any_backbone),
        load_encoder(identify(any_backbone)),
    )
    prompt = like_prompts(ROWS)[0]
    (question,) = encoder.questions([prompt])
    assert question.tokens == tokenizer.encode(prompt.text())
    for answer, token in [(" Yes", question.yes), (" No", question.no)]:
        assert [*question.tokens, token] == tokenizer.encode(prompt.text() + answer)
        assert tokenizer.convert_ids_to_tokens(token) in (f"Ġ{answer[1:]}", f"▁{answer[1:]}")
        (leaked,) = encoder.completions([(prompt, answer)])
        assert leaked.tokens[: leaked.target_start] == question.tokens
        assert leaked.tokens[leaked.target_start :] == [token]


def test_a_long_prompt_loses_its_oldest_history_only(any_backbone):
    tokenizer = AutoTokenizer.from_pretrained(any_backbone)
    titles = ("Red River", "Blue City", "Lost Garden", "Last Storm")
    (long,) = like_prompts(ROWS[:1].assign(history_titles=[titles]))
    fitting = tokenizer.encode(
        'Question: Liked "Lost Garden", "Last Storm". Enjoy "Cold Night"? Yes or No: Yes'
    )
    encoder = load_encoder(identify(any_backbone, max_tokens=len(fitting)))
    (question,), (record,) = encoder.questions([long]), encoder.completions([(long, " Yes")])
    assert [*question.tokens, question.yes] == record.tokens == fitting
    assert question.dropped == record.dropped == 2


def test_a_prompt_that_cannot_fit_is_refused(neox):
    with pytest.raises(InputError, match="Even without its history"):
        load_encoder(identify(neox, max_tokens=8)).questions(like_prompts(ROWS))


def test_the_backbones_own_limit_applies(neox):
    prompts = like_prompts(ROWS[:1].assign(history_titles=[("Red River",) * 200]))
    assert 500 < len(load_encoder(identify(neox)).questions(prompts)[0].tokens) < 512


def test_a_title_cannot_become_a_special_token(any_backbone):
    tokenizer = AutoTokenizer.from_pretrained(any_backbone)
    prompts = like_prompts(ROWS.assign(title=tokenizer.eos_token))
    questions = load_encoder(identify(any_backbone)).questions(prompts)
    assert tokenizer.eos_token_id not in questions[0].tokens
