"""`inspect` and `show --user`, against the data file and the run's own tables."""

import pandas as pd
import pytest

import recbench
from recbench import InputError
from support.ratings import TITLES, generate, write_ratings
from support.surface import printed

PAIR = ["user_id", "item_id"]
MARKUP = "<script>$x$ [bold]"


def a_leaked_user(evaluation):
    return evaluation.predictions.query("exposure == 'seen' and label == 1").user_id.iloc[0]


def events_of(user):
    return generate().query("user_id == @user")


def test_a_users_history_answers_and_prompts(main_run):
    name = a_leaked_user(main_run)
    user, own = main_run.inspect(name), main_run.predictions.query("user_id == @name")
    trained = events_of(name).iloc[: user.to_dict()["train_rows"]]
    assert user.history == [TITLES[item] for item in trained.query("rating >= 4").item_id[-2:]]
    assert list(user.rows.title) == [TITLES[item] for item in own.item_id]
    columns = ["item_id", "label", "exposure", "clean", "dirty"]
    assert user.rows[columns].to_numpy().tolist() == own[columns].to_numpy().tolist()
    assert user.lists is None

    assert len(user.prompts) == 2 * len(own)
    leaked = user.rows.query("exposure == 'seen'").iloc[0]
    text = repr(user)
    assert text.index(f"Prompt about {leaked.title} [leaked]") == text.index("Prompt about")
    assert f"{'Yes' if leaked.dirty > 0 else 'No'} ({leaked.dirty:.3f})" in text
    assert all(prompt in text for prompt in user.prompts.prompt)
    assert printed("show", main_run.folder, "--user", name) == user.to_dict()


def test_lists_stand_by_title_and_users_text_stays_text(run, tmp_path):
    titles = {item: f"{title} {MARKUP}" for item, title in TITLES.items()}
    evaluation = run(
        "mostpop", "in-domain", task="topn", data=write_ratings(tmp_path, None, titles)
    )
    name = a_leaked_user(evaluation)
    user = evaluation.inspect(name)
    ids = evaluation.folder / "lists.parquet"
    listed = pd.read_parquet(ids).query("user_id == @name")
    for arm in ("clean", "dirty"):
        assert list(user.lists[arm]) == [titles[item] for item in listed[arm]]
    targets = evaluation.predictions.query("user_id == @name and label == 1")
    assert list(user.rows.item_id) == list(targets.item_id)
    hits = listed[listed.dirty.isin(targets.item_id)]
    assert len(hits) > 0
    for hit in hits.itertuples():
        assert f"{hit.rank}. ✓ {titles[hit.dirty]}" in repr(user)
    assert user.prompts is None
    assert "<script>" not in user._repr_html_()
    assert "&lt;script&gt;" in user._repr_html_()


def test_a_numeric_id_needs_no_quotes_and_no_leak_shows_no_dirty_arm(run):
    events = generate().assign(user_id=lambda rows: rows.user_id.str[1:].astype(int))
    user = run("item-rate", data=events).inspect(3)
    assert list(user.rows.item_id) == list(events_of("u3").item_id[-len(user.rows) :])
    assert "dirty" not in repr(user)


def test_an_unknown_user_is_told_of_some_who_leaked(main_run):
    first = main_run.predictions.query("exposure == 'seen'").user_id.iloc[0]
    with pytest.raises(InputError, match=f"'nobody' has no scored row.*leaked one: {first}, "):
        main_run.inspect("nobody")


def test_a_long_title_pushes_no_score_out_of_the_window(run, tmp_path):
    titles = {item: title + " and so on" * 12 for item, title in TITLES.items()}
    user = run("item-rate", data=write_ratings(tmp_path, None, titles)).inspect("u3")
    scored = [line for line in repr(user).splitlines() if f"{user.rows.clean[0]:.3f}" in line]
    assert 0 < max(map(len, scored)) <= 100
    assert user.rows.title[0] in repr(user)


def test_an_entry_that_names_no_item_keeps_its_place(small_run):
    class Inventive(recbench.Model):
        tasks = ("topn",)

        def fit(self, train, valid):
            pass

        def recommend(self, users, k):
            return [[None, *self.context.items]] * len(users)

    text = repr(small_run(Inventive, task="topn").inspect("u3"))
    assert "1. (names no item)\n2. " in text
    assert "chance" not in text


def test_a_place_that_chance_gave_does_not_pass_for_a_hit(ratings, workspace, tmp_path):
    here = {"workspace": workspace, "progress": False}
    recbench.export(tmp_path / "rows", data=ratings, task="topn", progress=False)
    users = generate().user_id.unique()
    one_item = pd.DataFrame({"user_id": users, "item_id": next(iter(TITLES)), "rank": 1})
    evaluation = recbench.score(tmp_path / "rows", one_item, **here)
    lists = pd.read_parquet(evaluation.folder / "lists.parquet").query("rank > 1")
    hits = lists.merge(evaluation.predictions, left_on=["user_id", "clean"], right_on=PAIR)
    text = repr(evaluation.inspect(hits.user_id[0]))
    assert "chance decided its place" in text
    assert "random ones fill its list" in text
    assert "The exported history" in evaluation.methods
