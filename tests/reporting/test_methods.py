"""The protocol line and the methods paragraph, against what the runs really did."""

import html
import tarfile
from pathlib import Path

import pytest

import recbench
from recbench.core.registry import Registry
from recbench.reporting.methods.api import methods, protocol
from recbench.reporting.methods.citations import known_works
from recbench.results.audit import AuditResult
from recbench.results.evaluation import EvalResult
from recbench.results.screen import ScreenResult
from support.audits import audit_document
from support.reports import skip_figures


def changed(result, **sections):
    settings = {
        name: getattr(result.settings, name).model_copy(update=own)
        for name, own in sections.items()
    }
    return result.model_copy(update={"settings": result.settings.model_copy(update=settings)})


def test_a_page_states_its_protocol_first_and_its_methods_are_those_of_its_files(main_run):
    result, page = main_run._result, html.unescape(main_run.report.read_text(encoding="utf-8"))
    assert protocol(result) == (
        "a partial or altered copy of MovieLens-100K; user-time split; frozen history of up to 2; "
        "yes/no (likes ≥ 4); test rows."
    )
    assert page.index(protocol(result)) < page.index(result.verdict)
    paragraph, cited = methods(result).split("\n\n")
    assert paragraph in page
    # 24 users have 20 rows each, and the mix adds six tenths as many records.
    seen = (main_run.predictions["exposure"] == "seen").sum()
    for words in (
        "the latest 25% of each user's rows for testing, and the 20% before them",
        "264 training, 96 validation and 120 test rows",
        f"and {seen} test rows (10% of all rows), and 288 generated records that stand in for",
        "in the template labelled",
        "rank 32 was trained on the leak",
        "with next-token loss on each record's target, for 1 epoch",
        "200 paired bootstrap draws",
    ):
        assert words in paragraph
    for title in ("Benchmark Leakage Trap", "The MovieLens Datasets", "Text-like Encoding"):
        assert cited.count(title) == 1
    assert "knows no work to cite for the backbone …/neox" in cited


def test_a_report_gives_each_protocol_and_says_what_holds_for_which_runs(
    small_run, workspace, monkeypatch
):
    sampled = {"task.candidates": 5, "task.sampling": "popularity", "task.users": 4}
    runs = [
        *(small_run("mostpop", "in-domain", task="topn", seed=seed) for seed in (0, 1)),
        small_run("successor", "shuffled", {"task.threshold": 4}, task="topn", split="random"),
        small_run("successor", task="topn"),
        small_run("mostpop", None, sampled, task="topn", split="leave-one-out"),
    ]
    skip_figures(monkeypatch)
    analysis = recbench.build_report(*runs, workspace=workspace, progress=False)._analysis
    lines = protocol(analysis).splitlines()
    assert [line.split("; ", 1)[1] for line in lines] == [
        "user-time split; frozen history of up to 2; full ranking; test rows (for mostpop and "
        "successor).",
        "random split; frozen history of up to 2; full ranking (likes ≥ 4); test rows (for "
        "successor).",
        "leave-one-out split; with-validation history of up to 2; sampled ranking against 5 "
        "popularity negatives; test rows of up to 4 sampled users (for mostpop).",
    ]
    by_time, by_lot, last, statistics, _ = methods(analysis).split("\n\n")
    assert "The leak in-domain (training-data channel), for mostpop, held" in by_time
    assert "We also ran successor with no leak." in by_time
    assert "For mostpop, the seeds were 0 and 1. For successor, the seed was 0." in by_time
    assert "answers permuted" in by_lot
    assert "with their labels" not in by_lot
    assert "test items with a rating of at least 4 were ranked" in by_lot
    assert "108 training, 6 validation and 6 test rows" in last
    assert "from the training and validation rows" in last
    assert "No leak was injected" in last
    assert "t-intervals over seeds" in statistics
    assert "With one seed" in statistics
    assert "LoRA" not in methods(analysis)


def test_validation_rows_and_a_models_own_history_are_stated(main_run):
    ranked = changed(main_run._result, task={"name": "topn"}, history={"mode": "with-validation"})
    settings = ranked.settings.model_copy(update={"score_on": "valid"})
    said = methods(ranked.model_copy(update={"settings": settings}))
    assert "without the user's training items" in said
    assert "from the training rows alone" in said
    assert "All figures are on the validation rows" in said
    lister = changed(ranked, model={"tokens_per_title": 16, "history": None})
    assert "history of all that fits" in protocol(lister)
    assert "history of up to 1;" in protocol(changed(ranked, model={"beams": 20, "history": 1}))


def test_no_work_is_made_up_for_ones_own_data_or_model(main_run):
    own = changed(main_run._result, dataset={"path": None})
    own = own.model_copy(update={"model": "my-model", "dataset": "file", "backbone": None})
    assert methods(own).startswith("We used our own data.")
    assert methods(own).endswith("no work to cite for your data and my-model. Add your own.")


def test_every_built_in_plugin_has_an_entry_and_data_sets_agree_with_their_own():
    registry, works = Registry(), known_works()

    def built_in(kind):
        plugins = registry.of_kind(kind).items()
        return {name: p for name, p in plugins if p.__module__.startswith("recbench_plugins.")}

    for kind in ("model", "detector", "dataset"):
        assert built_in(kind).keys() <= works[kind].keys()
    for name, plugin in built_in("dataset").items():
        entry = works["dataset"][name]
        assert works["names"][name] == plugin.public_name
        for work in entry.values() if isinstance(entry, dict) else [entry]:
            assert work in plugin.citation


def test_an_audit_whose_server_sampled_is_not_called_greedy():
    audit = AuditResult(**audit_document())
    assert protocol(audit) == (
        "MovieLens-100K, not split; 103 item, 103 user and 103 interaction lines; few-shot "
        "completion, greedy."
    )
    assert "Do LLMs Memorize Recommendation Datasets?" in methods(audit)
    note = "So replies are sampled, not greedy, and asking afresh gives other results."
    assert "greedy" not in methods(audit.model_copy(update={"notes": [note]}))


@pytest.mark.parametrize(
    ("kind", "file", "words"),
    [
        (EvalResult, "tallrec-mixed/result.json", "in the template labelled"),
        (AuditResult, "audit/audit.json", "we audited …/backbone"),
        (ScreenResult, "screen-icl/screening.json", "template raw) with that of 70 known"),
    ],
)
def test_the_documents_of_the_first_release_have_methods(kind, file, words):
    with tarfile.open(Path(__file__).parents[1] / "stored/0.1.0.tar.xz") as stored:
        member = next(each for each in stored if each.name.endswith(file))
        said = methods(kind.model_validate_json(stored.extractfile(member).read()))
    assert words in said
    assert "a partial or altered copy of MovieLens-1M" in said
    assert "/tmp" not in said
    assert "ties" not in said


def test_only_a_model_that_writes_titles_is_said_to(main_run):
    listing = main_run._result.model_copy(update={"lists": {"clean": {"ranked": 1}}})
    assert "unlisted items counted as misses" in methods(listing)
    assert "written titles" not in methods(listing)
    assert "written titles" in methods(changed(listing, model={"tokens_per_title": 16}))


def test_sequences_that_papers_pass_on_are_not_called_the_publishers_data(main_run, tmp_path):
    (tmp_path / "user_sequence.txt").write_text("1 1 2 3\n2 2 3 4\n")
    plugin = Registry().of_kind("dataset")["amazon-sports"]
    notes = plugin(plugin.Options(path=str(tmp_path))).load().notes
    result = main_run._result.model_copy(update={"dataset": "amazon-sports", "notes": notes})
    assert protocol(result).startswith("a partial or altered copy of Amazon")
