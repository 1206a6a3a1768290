"""Study files, their grids, and dry runs. Nothing here trains."""

import re
import shlex
import socket
from collections import Counter

import pytest
from rich.console import Console

from recbench import InputError, sweep
from recbench.core.registry import Registry
from recbench.reporting.console import to_terminal
from recbench.reporting.views.plan import plan_view
from recbench.settings import Settings, parse_assignments
from recbench.studies.axes import dotted
from recbench.studies.file import Study, built_in_studies
from recbench.studies.grid import expand
from recbench.studies.outcome import sweep_command_line
from recbench.studies.workers.clusters import assign

SOURCES = {"epinions", "lastfm", "mind", "amazon-sports", "amazon-beauty", "gowalla"}
GPT = ["gpt-3.5-turbo", "gpt-4o-mini", "gpt-4o"]


@pytest.fixture
def study(tmp_path):
    def write(text):
        (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
        return tmp_path / "mine.yaml"

    return write


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """A machine with no network and no downloaded backbone."""

    def refuse(*_, **__):
        raise AssertionError("A dry run must not use the network.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("RECBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


def cells(source, preset="quick", seeds=None, **options):
    return expand(Study(source).design, preset, seeds, dotted(options), Registry())


def test_classic_models_meet_no_backbone_and_duplicates_count_once(study):
    text = """
        models: [tallrec, mf, {name: mf, embedding_size: 64}]
        leaks: [in-domain, {name: in-domain, in_domain: 0.1}]
        backbones: [a/small, a/large]
        seeds: [3, 1, 3]
    """
    assert [cell.label for cell in cells(study(text))] == [
        "tallrec, in-domain, a/small, seed 3",
        "tallrec, in-domain, a/small, seed 1",
        "mf, in-domain, seed 3",
        "mf, in-domain, seed 1",
        "tallrec, in-domain, a/large, seed 3",
        "tallrec, in-domain, a/large, seed 1",
    ]


def test_flags_beat_entries_which_beat_the_settings_of_a_preset_and_of_the_file(study):
    file = study("""
        models: mf
        leaks: [null, in-domain, {name: in-domain, in_domain: 0.3}]
        settings: {leak: {in_domain: 0.5}, split: random, history.length: 7}
        presets: {quick: {settings: {leak.in_domain: 0.2, split.test: 0.3}}}
        also: [{models: [item-rate], leaks: [none], settings: {history: {length: 1}}}]
    """)
    found = [cell.settings for cell in cells(file)]
    assert [each.leak.options.get("in_domain") for each in found] == [None, 0.2, 0.3, None]
    assert [each.history.length for each in found] == [7, 7, 7, 1]
    assert {(each.split.name, each.split.test, each.seed) for each in found} == {("random", 0.3, 0)}
    found = [cell.settings for cell in cells(file, seeds=2, leak={"in_domain": 0.4})]
    assert [each.leak.options.get("in_domain") for each in found[::2]] == [None, 0.4, None]
    assert [each.seed for each in found] == [0, 1] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold lines"),
        ("models: [mf", "Cannot read"),
        ("format: 2\nmodels: [mf]", "format"),
        ("model: mf", "Did you mean 'models'"),
        ("leaks: [mixed]", "names no model"),
        ("models: []", "at least 1"),
        ("models: [3]", "Bad value 3"),
        ("models: [mf, talrec]", "Did you mean 'tallrec'"),
        ("models: [mf, {name: tallrec, txet: {epochs: 1}}]", "Did you mean 'model.text'"),
        ("models: [mf]\nleaks: [mixed, mixd]", "Did you mean 'mixed'"),
        ("models: [mf]\nleaks: [mixed]\nsettings: {leak.sorces: x}", "Did you mean 'leak.sources'"),
        ("models: [mf]\nsettings: {leak.in_domain: 0.2}", "no leak is named"),
        ("models: [mf]\nleaks: [none]\nsettings: {mitigations: [dedub]}", "Did you mean 'dedup'"),
        ("models: [mf]\nsettings: {preset: paper}", "beside its `settings`"),
        ("models: [mf]\nseeds: 0", "a count from 1"),
        ("models: [mf]\nseeds: [-1]", "Bad value -1"),
        ("models: [mf]\npresets: {papr: {seeds: 5}}", "Did you mean 'paper'"),
        ("models: [mf]\npresets: {paper: {sedes: 5}}", "presets.paper.seeds"),
        ("models: [mf]\nalso: [{leak: mixed}]", "also.0.leaks"),
        ("audits: {rowz: 60}", "Did you mean 'audit.rows'"),
        ("audits: {probes: [itme]}", "Did you mean 'item'"),
        ("audits: true\nsettings: {split: random}", "option 'split'"),
        ("models: [mf]\nsettings: {audit.rows: 60}", "option 'audit'"),
        ("models: [mf]\nsettings: {endpoint.url: 'http://127.0.0.1:1'}", "asks no language model"),
        ("audits: true\nbackbones: [{name: big, endpoint: 1}]", "endpoint: true"),
        ("models: [item-rate]\ndatasets: [ml-100k, ml-1m]", "ml-1m, seed 0: .*recbench data ml-1m"),
    ],
)
def test_a_fault_in_any_cell_stops_the_study_before_training(
    study, with_empty_store, tmp_path, text, message
):
    with pytest.raises(InputError, match=message):
        sweep(study(text), workspace=with_empty_store(tmp_path), progress=False)
    assert not list(tmp_path.glob("results/*")) + list(tmp_path.glob(".recbench/stages/*"))


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("leekage", {}, "Did you mean 'leakage'"),
        ("nowhere.yaml", {}, "Cannot read the study"),
        ("leakage", {"workers": 2, "scheduler": "127.0.0.1:1"}, "not both"),
        ("leakage", {"workers": -1}, "--workers"),
        ("leakage", {"seeds": 0}, "--seeds"),
        ("leakage", {"preset": "paper", "options": {"preset": "quick"}}, "given twice"),
        ("leakage", {"preset": "paper", "options": {"model.text.epochs": -1}}, "Bad value -1"),
    ],
)
def test_bad_flags(name, flags, message):
    with pytest.raises(InputError, match=message):
        sweep(name, dry_run=True, **flags)


@pytest.mark.parametrize("preset", ["quick", "paper"])
@pytest.mark.parametrize("name", sorted(built_in_studies()))
def test_every_built_in_study_resolves_on_a_bare_machine(
    name, preset, offline, tmp_path, monkeypatch
):
    # To rehearse all their cells would take minutes.
    monkeypatch.setattr("recbench.studies.plan._estimate", lambda *_: None)
    plan = sweep(name, dry_run=True, preset=preset, seeds=1, progress=False)
    assert all(need.fp32_bytes and not need.downloaded for need in plan.backbones)
    assert {need.present for need in plan.data} == {preset == "quick"}
    assert not list(tmp_path.iterdir())


def test_a_study_keeps_its_axes_under_a_preset_that_it_does_not_mention():
    assert len({cell.settings.leak.model_dump_json() for cell in cells("dose", "gpu")}) == 5
    assert len({cell.settings.backbone.name for cell in cells("backbones", "gpu")}) == 4
    assert sum(cell.is_audit for cell in cells("memorization", "gpu")) == 4
    assert {cell.settings.split.name for cell in cells("anchoring", "gpu")} == {"global-time"}


def test_a_dry_run_lists_what_the_papers_study_needs(offline):
    plan = sweep("leakage", dry_run=True, preset="paper", progress=False)
    assert len(plan.cells) == 7 * 2 * 2 * 5
    assert plan.stages["dirty backbone"] == {"cached": 0, "left": 2 * 2 * 5}
    assert {need.name for need in plan.data} == {"ml-1m", "amazon-book", *SOURCES}
    console = Console(record=True)
    to_terminal(plan_view(plan), console)
    text = console.export_text()
    for words in ("recbench data gowalla", "msnews", "26.9 GB in fp32", "lower bound"):
        assert words in text


@pytest.mark.parametrize("name", sorted(set(built_in_studies()) - {"memorization"}))
def test_at_paper_scale_text_is_real_and_labelled_only_where_the_label_says_so(name):
    for cell in cells(name, "paper"):
        leak = cell.settings.leak
        has_outside = leak.name in ("mixed", "out-of-domain", "reduced", "increased")
        assert ("sources" in leak.options) == has_outside
        needs_labels = name in ("controls", "washout")
        if not needs_labels and leak.options["template"] == "labelled":
            assert "leak.template=labelled" in cell.label


def test_audits_meet_each_backbone_once_and_options_reach_only_what_has_them(study):
    file = study("""
        models: [tallrec, mf]
        audits: {rows: 60}
        backbones: [a/small, a/large]
        seeds: [3, 1]
        settings: {split: random, audit.control_rows: 0}
        also: [{settings: {split: user-time}}]
    """)
    found = cells(file, threads=1)
    audits = [cell for cell in found if cell.is_audit]
    assert [cell.label for cell in audits] == ["audit, a/small, seed 3", "audit, a/large, seed 3"]
    assert len(found) == 2 + (2 + 1) * 2 * 2
    for own in (cell.settings for cell in audits):
        assert (own.dataset.name, own.audit.rows, own.audit.control_rows) == ("ml-100k", 60, 0)
    assert {cell.settings.threads for cell in found} == {1}


def test_an_audit_holds_its_backbone_as_the_preset_does(study):
    file = study("models: [tallrec]\naudits: true\nsettings: {backbone.micro_batch: 4}")
    audited, tuned = (cell.settings.backbone for cell in cells(file, "paper"))
    assert audited == tuned
    assert (audited.precision, audited.micro_batch) == ("bf16", 4)


def test_an_endpoint_reaches_only_the_backbones_that_are_marked_for_it(study):
    url = {"endpoint.url": "http://127.0.0.1:1/v1"}
    served = [c.settings for c in cells("memorization", "paper", **url) if c.settings.endpoint.url]
    assert Counter(own.endpoint.model for own in served) == dict.fromkeys(GPT, 1 + 2)
    unmarked = study("models: [icl, mf]\naudits: true\nbackbones: [EleutherAI/pythia-14m]")
    models = [cell.settings.endpoint.model for cell in cells(unmarked, **url)]
    assert models == ["EleutherAI/pythia-14m", "EleutherAI/pythia-14m", None]


@pytest.mark.parametrize("url", [None, "http://127.0.0.1:1/v1"])
def test_a_dry_run_of_the_memorization_paper_says_what_its_models_need(offline, url):
    options = {"endpoint.url": url} if url else {}
    plan = sweep("memorization", dry_run=True, preset="paper", options=options, progress=False)
    assert plan.stages["audit"] == {"cached": 0, "left": 9}
    assert [(need.model, need.url) for need in plan.endpoints] == [(name, url) for name in GPT]
    assert ([need.name for need in plan.data], len(plan.backbones)) == (["ml-1m"], 6)
    console = Console(record=True)
    to_terminal(plan_view(plan), console)
    text = console.export_text()
    assert "1.6 TB in fp32" in text
    assert ("--set endpoint.url=URL" in text) == (url is None)


def test_quick_studies_keep_the_presets_slice():
    assert {cell.settings.sample.users for cell in cells("leakage")} == {100}
    assert (len(cells("leakage")), len(cells("controls"))) == (7, 5 * (2 * 4 + 1))


def test_the_repeating_command_gives_the_same_options_back():
    flags = {"a": "1e3", "b": "it's #1: null", "c": [1, "x"], "d": None, "e": 1e-5, "f": "true"}
    flags |= {"leak.text": '{title}: it\'s "{opinion}"\n# 1', "model.prompt_template": "{title}"}
    words = shlex.split(sweep_command_line("my study.yaml", "quick", None, flags, [], {}))
    assert words[2] == "my study.yaml"
    assert parse_assignments(words[6::2]) == flags
    unset = shlex.split(sweep_command_line("mine", "quick", None, {"leak.text": None}, [], {}))[-1]
    assert dotted(parse_assignments([unset])) == {"leak.text": None}


def test_a_grid_over_texts_has_short_labels_that_differ(study):
    text = """
        models: [{name: icl, prompt_template: "Liked: {history}.\\nWill they like {title}?"}]
        leaks: [{name: in-domain, text: "I {opinion} {title}."}]
        also:
          - leaks: [{name: in-domain, text: "I {opinion} {title}!"}]
          - models: [icl]
    """
    labels = [cell.label for cell in cells(study(text))]
    assert len(set(labels)) == 3
    assert re.sub(r" [0-9a-f]{6},", ",", labels[0]) == (
        "icl, in-domain, model.prompt_template=“Liked history Will they…”, "
        "leak.text=“I opinion title…”, seed 0"
    )


@pytest.mark.parametrize(
    ("asked", "device", "gpus", "expected"),
    [
        (None, "auto", [], [None] * 4),
        (None, "auto", ["2", "5"], ["2", "5"]),
        (3, "cuda", ["2", "5"], ["2", "5", "2"]),
        (None, "cuda:1", ["2", "5"], [None]),
        (None, "cpu", ["2", "5"], [None] * 4),
        (99, "cpu", [], [None] * 6),
    ],
)
def test_one_worker_for_each_gpu_or_share_of_the_cores(asked, device, gpus, expected):
    workers = assign(asked, [Settings(device=device, threads=2)] * 6, gpus, cores=8)
    assert [worker.get("CUDA_VISIBLE_DEVICES") for worker in workers] == expected


def test_no_bound_of_steps_makes_the_washout_studys_tunings_equal():
    models = [cell.settings.model for cell in cells("washout", "paper")]
    assert {own.options["text"]["max_steps"] for own in models if own.name == "tallrec"} == {None}
