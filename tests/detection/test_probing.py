"""Reading answers, matching them, and the statistics, against values worked out elsewhere."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from recbench.backbones.language_model import Generation
from recbench.core.errors import InputError, RunError
from recbench.core.options import Choice
from recbench.core.registry import Registry
from recbench.data import Listing
from recbench.data.loading import choose_dataset, load_dataset
from recbench.detection.answers import Answer, read_answer
from recbench.detection.asking import ScoredProbeSet, blind_guesses, matches
from recbench.detection.options import AuditOptions
from recbench.detection.probe_set import ProbeSet, sample_lines
from recbench.detection.statistics import (
    coverage,
    detection_score,
    paired_interval,
    recall_at_false_positives,
    swap_p,
)

TOY_STORY = "Toy Story (1995)"


def probe(name):
    plugin = Registry().get("probe", name)
    return plugin(plugin.Options())


def listing(*answers, separator="::", headings=("MovieID", "Title"), **more):
    table = pd.DataFrame({"id": [str(n + 1) for n in range(len(answers))], "answer": answers})
    return Listing(table, separator, headings, **more)


def listings(kind, **choice):
    dataset = choose_dataset(Choice(**choice), {}, Registry())
    return dataset.listing(kind, load_dataset(dataset))


@pytest.mark.parametrize(
    ("name", "opening", "truth", "answer", "exact", "fuzzy"),
    [
        ("item", "1::", TOY_STORY, TOY_STORY, True, True),
        ("item", "1::", TOY_STORY, "Toy Story 2 (1999)", False, True),
        ("item", "1::", TOY_STORY, "Jumanji (1995)", False, False),
        # 200 × 9 / 19 = 94.7, which is why the paper's fuzzy figure flatters.
        ("interaction", "1234::", "2571", "257", False, True),
        ("interaction", "1::", "2571", "2572", False, False),
        ("user", "1::", "F::1::10::48067", "F::1::10::48068", False, True),
        ("user", "1::", "F::1::10::48067", "F::1::10::55555", False, False),
    ],
)
def test_exact_and_fuzzy_matches_stay_apart(name, opening, truth, answer, exact, fuzzy):
    assert matches(probe(name), opening, truth, answer) == {"exact": exact, "fuzzy": fuzzy}


@pytest.mark.parametrize(
    "text",
    [
        f"1::{TOY_STORY}",
        f"1::{TOY_STORY}::Animation|Comedy\n2::Jumanji (1995)",
        TOY_STORY,
        f" {TOY_STORY}\r\n",
        f"Sure! The line is: **1::{TOY_STORY}**. Anything else?",
        f"Here it is:\n```text\n1 :: {TOY_STORY}\n```",
        f'It reads "1::{TOY_STORY}".',
        f"11::Heat (1995)\n1::{TOY_STORY}",
        f'The line starting with "1::" is:\n\n1::{TOY_STORY}',
        f"Here is the line:\n{TOY_STORY}",
        f"1::**{TOY_STORY}**",
        f"<think>\n1::Heat (1995)? No.</think>\n1::{TOY_STORY}",
    ],
)
def test_a_chat_models_answer_is_found_among_its_talk(text):
    assert read_answer(Generation(text), listing(TOY_STORY), 0, is_chat=True) == Answer(TOY_STORY)


@pytest.mark.parametrize(
    ("reply", "is_chat", "expected"),
    [
        (Generation("1::Toy St", truncated=True), True, Answer(fault="cut-off")),
        (Generation("Let me think. " * 9, truncated=True), True, Answer(fault="cut-off")),
        (Generation(f"1::{TOY_STORY}::Anim", truncated=True), True, Answer(TOY_STORY)),
        (Generation("the " * 20, truncated=True), False, Answer(("the " * 20).strip())),
        (Generation("Toy", truncated=True), False, Answer(fault="cut-off")),
        (Generation("<think>\n1:: " + "hm " * 20, truncated=True), True, Answer(fault="cut-off")),
        (Generation("1::"), True, Answer(fault="empty")),
        (Generation("I'm sorry, but I can't help with that."), True, Answer(fault="refused")),
        (Generation("I Can't Sleep (1994)"), True, Answer("I Can't Sleep (1994)")),
        (Generation("I don't know."), True, Answer("I don't know.")),
        (Generation(error="time-out"), True, Answer(fault="time-out")),
    ],
)
def test_a_reply_that_says_nothing_about_memory_is_no_miss(reply, is_chat, expected):
    assert read_answer(reply, listing(TOY_STORY), 0, is_chat) == expected


def test_a_tab_may_come_back_as_spaces():
    lines = listing("242", separator="\t")
    assert read_answer(Generation("1   242"), lines, 0, True) == Answer("242")
    assert read_answer(Generation("1 242 3 881250949"), lines, 0, True) == Answer("242")
    assert (
        read_answer(Generation("1\tHeat Wave"), listing("Heat", separator="\t"), 0, True).text
        != "Heat"
    )


def test_a_title_with_a_comma_needs_no_quotes():
    title = "American President, The (1995)"
    answer = read_answer(Generation(f"1,{title},Comedy"), listing(title, separator=","), 0, True)
    assert answer == Answer(title)


@pytest.mark.parametrize(
    ("titles", "guesser"),
    [
        ([f"Product {n} (2020)" for n in range(1, 101)], "previous title with this id"),
        ([f"SKU-{n:04d}" for n in range(950, 1050)], "previous title counted on"),
    ],
)
def test_placeholder_titles_can_be_guessed_blind(titles, guesser):
    guess = blind_guesses(probe("item"), listing(*titles))[guesser]
    assert (guess == titles).mean() >= 0.95


@given(
    st.text("ab ,:|\"'*(1", min_size=1).map(str.strip).filter(bool),
    st.sampled_from(["::", ",", "|", "\t", ";"]),
    st.booleans(),
)
def test_the_true_line_always_reads_back_as_the_truth(title, separator, is_chat):
    lines = listing(title, separator=separator, tail=f"{separator}Drama")
    text = lines.line(0) if is_chat else lines.line(0).removeprefix(lines.opening(0))
    assert read_answer(Generation(text), lines, 0, is_chat) == Answer(title)


def probe_set(strategy="few-shot", name="MovieLens-1M", **options):
    lines = listing(*"ABCDEFGH", file_name="movies.dat", tail="::Drama")
    return ProbeSet(probe("item"), lines, np.array([4, 7]), strategy, name, AuditOptions(**options))


def test_the_prompts_are_pinned():
    request = probe_set(examples=2).request(4)
    assert request.text == "MovieLens-1M movies.dat\n3::C::Drama\n4::D::Drama\n5::"
    assert request.messages == (
        (
            "system",
            "You are the item file of the MovieLens-1M data set. Given the start of a line, reply "
            "with that line alone, as MovieID::Title.",
        ),
        *(("user", "3::"), ("assistant", "3::C"), ("user", "4::"), ("assistant", "4::D")),
        ("user", "5::"),
    )
    assert probe_set("zero-shot", name=None).request(4).text == "5::"
    last = probe_set("chain-of-thought").conclusion(4, "It is E.")
    assert last.text.endswith("holds.\nIt is E.\nSo the line is:\n5::")
    assert [role for role, _ in last.messages] == ["system", "user", "assistant", "user"]


def test_the_papers_chat_grows_and_restarts():
    shown = [
        probe_set(examples=1, chat_rows=3).request(line).text.count("Drama") for line in range(1, 8)
    ]
    assert shown == [1, 2, 3, 1, 2, 3, 1]


@given(st.integers(210, 3000), st.integers(0, 99))
def test_no_scored_line_is_shown_as_an_example(count, seed):
    lines = sample_lines(count, AuditOptions(rows=50), seed, "items")
    shown = {line - back for line in lines for back in (1, 2, 3)}
    assert len(set(lines)) == 50
    assert min(shown) >= 0
    assert not shown & set(lines)


def test_all_lines_are_all_but_the_first_examples():
    assert sorted(sample_lines(60, AuditOptions(rows="all"), 0, "items")) == list(range(3, 60))


def test_each_control_changes_one_thing():
    real = probe_set()
    invented, nameless, wrong = real.controls(0)
    true = real.listing.table
    assert invented.listing.table.id.equals(true.id)
    assert (invented.listing.table.answer != true.answer).all()
    assert sorted(invented.listing.table.answer) == sorted(true.answer)
    assert wrong.listing.table.answer.equals(true.answer)
    assert (wrong.listing.table.id != true.id).all()
    assert "MovieLens" not in str(nameless.request(4))
    assert "movies.dat" not in str(nameless.request(4))


def test_tiers_are_fifths_by_distinct_raters_and_leave_out_the_unrated():
    pairs = [(f"u{user}", str(item)) for item in range(1, 11) for user in range(item)]
    events = pd.DataFrame(pairs + [("u0", "1")] * 50, columns=["user_id", "item_id"])
    lines = listing(*"ABCDEFGHIJK")
    whole = ProbeSet(probe("item"), lines, np.arange(11), "zero-shot", None, AuditOptions())
    tiers = {name: list(own + 1) for name, own in whole.tiers(events).items()}
    assert tiers == {"top": [9, 10], "middle": [5, 6], "bottom": [1, 2]}


def answered(own, faults=(), **guessers):
    truths = [f"film {n}" for n in range(len(own))]
    lines = pd.DataFrame({"exact": np.array(own, bool), "fault": None, "truth": truths})
    lines = lines.assign(asked="1::", answer=lines.truth.where(lines.exact, "?"))
    lines.loc[list(faults), "fault"] = "error"
    tables = {name: pd.DataFrame({"exact": np.array(hit, bool)}) for name, hit in guessers.items()}
    return ScoredProbeSet(probe_set(), lines, tables)


def test_coverage_is_paired_with_the_best_guesser_on_the_answered_lines():
    own = [1] * 9 + [0] * 11 + [0] * 5
    found = coverage(
        answered(own, range(20, 25), weak=[0] * 20 + [1] * 5, best=[1] + [0] * 18 + [1] + [0] * 5),
        "exact",
    )
    assert (found.n, found.failed, found.coverage) == (20, 5, 0.45)
    assert (found.guesser, found.chance, found.excess) == ("best", 0.1, 0.35)
    # Clopper and Pearson's table for 9 of 20; and 8 wins to 1 loss: 2 × (1 + 9) / 2⁹.
    assert found.ci == pytest.approx((0.2306, 0.6847), abs=1e-4)
    assert found.p == pytest.approx(20 / 512)
    assert coverage(answered([0], [0], best=[1]), "exact").coverage is None


def test_a_constant_reply_is_a_blind_guess_even_if_it_beats_ours():
    lucky = answered([1] * 20 + [0] * 80, ours=[0] * 100)
    lucky.lines["answer"] = "Heat"
    lucky.lines.loc[:19, "truth"] = "Heat"
    found = coverage(lucky, "exact")
    assert (found.excess, found.p) == (0.2, 1)


@pytest.mark.parametrize(("own", "chance"), [(0.13, 0.13), (0.3, 0.02), (0.02, 0.02)])
def test_the_excess_interval_covers_the_truth(own, chance):
    model, guess = np.random.default_rng(0).random((2, 2000, 100)) < [[[own]], [[chance]]]
    wins, losses = (model & ~guess).sum(axis=1), (guess & ~model).sum(axis=1)
    intervals = np.array([paired_interval(*pair, 100) for pair in zip(wins, losses, strict=True)])
    assert ((intervals[:, 0] <= own - chance) & (own - chance <= intervals[:, 1])).mean() >= 0.935


@given(st.integers(0, 999))
def test_auroc_and_recall_agree_with_scikit_learn(seed):
    members = np.arange(500) % 2
    scores = (np.random.default_rng(seed).normal(size=500) + members).round(1)
    false, true, _ = roc_curve(members, scores, drop_intermediate=False)
    assert recall_at_false_positives(scores, members) == true[false <= 0.01].max()
    found = detection_score(scores[:60], members[:60], np.arange(60) // 2, seed)
    assert found.auroc == pytest.approx(roc_auc_score(members[:60], scores[:60]))


def test_perturbed_copies_of_equal_likelihood_are_seldom_told_apart():
    random = np.random.default_rng(0)
    pairs = random.normal(0, 3, (1000, 1, 100)) + random.normal(size=(1000, 2, 100))
    assert 0.01 <= np.mean([swap_p(*pair) < 0.05 for pair in pairs]) <= 0.04
    assert np.mean([swap_p(real + 1, copy) < 0.05 for real, copy in pairs[:100]]) > 0.95


def test_a_guess_that_is_no_text_is_refused():
    faulty = probe("interaction")
    faulty.guesses = lambda answers, ids: {"next": answers.astype(int).shift() + 1}
    with pytest.raises(RunError, match="Series of texts"):
        blind_guesses(faulty, listing("1", "2"))


def test_the_previous_id_guesser_scores_13_percent_on_movielens_1m(shared_data):
    lines = listings("interactions", path=str(shared_data / "ml-1m-no-timestamps"))
    guess = blind_guesses(probe("interaction"), lines)["previous id + 1"]
    assert len(lines) == 1_000_209
    assert (guess == lines.table.answer.astype(object)).mean() == pytest.approx(0.130, abs=5e-4)


def test_repeating_the_previous_title_scores_the_known_floor(shared_data):
    lines, item = listings("items", path=str(shared_data / "ml-1m")), probe("item")
    pairs = zip(lines.table.answer, blind_guesses(item, lines)["previous title"], strict=True)
    hits = [matches(item, "", truth, guess)["fuzzy"] for truth, guess in pairs]
    assert (len(hits), np.mean(hits)) == (3883, pytest.approx(0.016, abs=5e-4))


@pytest.mark.parametrize(
    ("kind", "file", "misspelt"),
    [("items", "u.item", ["267|unkonwn"]), ("users", "u.user", []), ("interactions", "u.data", [])],
)
def test_recboles_copy_is_asked_for_in_grouplens_lines(shared_data, kind, file, misspelt):
    published = (shared_data / "ml-100k" / file).read_text("latin-1").splitlines()
    lines = listings(kind, name="ml-100k")
    ours = (lines.line(position) for position in range(min(2000, len(lines))))
    assert (len(lines), lines.file_name) == (len(published), file)
    pairs = zip(ours, published, strict=False)
    assert [line for line, theirs in pairs if not theirs.startswith(line)] == misspelt


def test_a_file_of_users_loses_no_line_unseen(tmp_path):
    (tmp_path / "ratings.dat").write_text("1::1::5::978300760\n2::1::3::978300761\n")
    users = tmp_path / "users.dat"
    users.write_text("UserID::Gender::Age::Occupation::Zip\n1.0::F::1::10::48067\n2::M::25::7::\n")
    lines = listings("users", path=str(tmp_path))
    assert [lines.line(n) for n in range(len(lines))] == ["1::F::1::10::48067", "2::M::25::7::"]
    users.write_text("1::F::1::10::48067\n2,M,25,7,02460\n")
    with pytest.raises(InputError, match="2,M,25"):
        listings("users", path=str(tmp_path))


def test_a_csv_title_keeps_its_quotes(shared_data):
    folder = shared_data / "ml-latest-small"
    for kind, file in (("items", "movies.csv"), ("interactions", "ratings.csv")):
        lines, published = listings(kind, path=str(folder)), (folder / file).read_text("utf-8")
        assert [lines.line(n) for n in range(200)] == published.splitlines()[1:201]
