"""Whose prompt is whose, and what is kept of the outputs."""

import pandas as pd
import pytest

from recbench.backbones.language_model import Generation
from recbench.backbones.transcript import for_users, note_generations, note_likelihoods
from recbench.llm import PromptTemplate
from recbench.tasks.transcribing import ask, transcribing

USERS = pd.DataFrame(
    {"user_id": ["a", "b", "c"], "history_titles": [("Up", "Heat"), ("Fargo",), ("Jaws",)]}
)
PROMPTS = ["Up, Heat:", "Fargo:", "Jaws:"]


@pytest.fixture
def transcript(tmp_path):
    def of(method, about=USERS):
        with transcribing(file := tmp_path / "t.parquet"):
            ask(method, about)
        return pd.read_parquet(file)

    return of


def say(prompts, *texts):
    asked = [each if isinstance(each, str) else each.text() for each in prompts]
    note_generations(prompts, asked, [[Generation(text) for text in texts]] * len(prompts))


@pytest.mark.parametrize("prompt", ["Next:", PromptTemplate("{history}:").fill(history=["Up"])])
def test_users_with_one_prompt_keep_their_own_outputs_in_any_order(transcript, prompt):
    def method(users):
        a, b, c = own = for_users([prompt] * 3, users.user_id)
        assert own == [prompt] * 3
        say([c, a], "first")
        say([b], "second")

    lines = transcript(method)[["user_id", "output"]].to_numpy().tolist()
    assert lines == [["c", "first"], ["a", "first"], ["b", "second"]]


@pytest.mark.parametrize(
    ("calls", "users"),
    [
        ([PROMPTS], ["a", "b", "c"]),
        ([PROMPTS[:1], PROMPTS[1:]], ["a", "b", "c"]),
        ([sorted(PROMPTS)], [None] * 3),
        ([PROMPTS[:2]], [None] * 2),
        ([[" ".join(PROMPTS)] * 3], [None] * 3),
    ],
)
def test_unnamed_prompts_get_users_only_if_order_and_titles_agree(transcript, calls, users):
    table = transcript(lambda _: [say(prompts, "x") for prompts in calls])
    assert table.user_id.tolist() == users
    assert table.prompt.tolist() == [prompt for prompts in calls for prompt in prompts]


def test_the_best_twenty_beams_or_likelihoods_of_a_prompt_are_kept(transcript):
    beams = transcript(lambda _: say(PROMPTS, *map(str, range(200))))
    pairs = [(prompt, str(number)) for prompt in PROMPTS for number in range(199, -1, -1)]
    weighed = transcript(lambda _: note_likelihoods(pairs, [-int(text) for _, text in pairs]))
    expected = [[user, n + 1, str(n)] for user in "abc" for n in range(20)]
    for table in (beams, weighed):
        assert table[["user_id", "rank", "output"]].to_numpy().tolist() == expected


def test_a_likelihood_belongs_to_the_row_whose_title_it_weighs(transcript):
    rows = USERS.iloc[[1, 1, 2]].assign(item_id=["1", "2", "1"], title=["Big", "Ran", "Big"])
    pairs = [("Fargo:", " Big"), ("Fargo:", " Ran"), ("Jaws:", " Big")]
    table = transcript(lambda _: note_likelihoods(pairs, [-3, -1, -2]), rows)
    lines = table[["user_id", "item_id", "logprob"]].to_numpy().tolist()
    assert lines == [["b", "1", -3], ["b", "2", -1], ["c", "1", -2]]
