"""What makes another cell, and what does not."""

import pytest

from recbench.cache.code import Code
from recbench.core.registry import Registry
from recbench.detection.options import AuditSettings
from recbench.settings import resolve_settings
from recbench.store.workspace import Workspace
from recbench.studies import work
from support.films import write_films

BASES = {
    "model": ("Model", "def fit(self, train, valid): pass", "def score(self, rows): return 0"),
    "scenario": ("Scenario", "def leak(self, rows, seed): return recbench.leakage.Leak([0])"),
    "template": ("LeakTemplate", "text = '{title} is {opinion}'"),
    "metric": ("UserMetric", "needs = 'scores'", "def per_user(self, rows): return 0"),
    "detector": ("Detector", "def score(self, pairs, model, reference): return 0"),
}
CHOSEN = {
    "model": {"model": "own"},
    "scenario": {"leak": "own"},
    "template": {"leak.template": "own"},
    "metric": {"task.metrics": ["own"]},
    "detector": {"audit.detectors": ["own"]},
}


@pytest.fixture
def key(ratings, neox, tmp_path):
    def of(options):
        shared = {"backbone": {"name": str(neox)}, "device": "cpu"}
        if detectors := options.get("audit.detectors"):
            write_films(tmp_path / "films", count=60)
            own = {"dataset": {"path": str(tmp_path / "films")}, "audit": {"detectors": detectors}}
            settings = AuditSettings.parse(shared | own)
        else:
            usual = {"model": "icl", "leak": "in-domain", "dataset.path": str(ratings)}
            settings = resolve_settings(None, {}, shared | usual | options)
        return work.prepare(settings, Workspace(tmp_path), Registry(tmp_path)).key

    return of


@pytest.mark.parametrize("kind", BASES)
def test_a_plugins_code_counts_and_its_comments_do_not(kind, key, tmp_path):
    def after(line):
        base, *members = BASES[kind]
        lines = ["import recbench", f"@recbench.register('{kind}', 'own')"]
        lines += [f"class Own(recbench.{base}):", *(f"    {member}" for member in members), line]
        (tmp_path / "own.py").write_text("\n".join(lines))
        return key(CHOSEN[kind])

    assert after("") == after("# A comment.") != after("LIMIT = 2")


@pytest.mark.parametrize("option", ["leak.text", "model.prompt_template"])
def test_another_text_is_another_cell(option, key):
    texts = ["{history}: {title}?", "{history}: {title}?", "{history}, so {title}?"]
    first, again, other = (key({option: text}) for text in texts)
    assert first == again != other


@pytest.mark.parametrize(
    ("options", "document"), [({}, "evaluation"), ({"audit.detectors": ["loss"]}, "audit")]
)
def test_the_key_holds_the_results_format_and_no_wording(options, document, key, monkeypatch):
    parts = []

    def code_digest(*code, **more):
        parts.extend(Code(*code, **more).parts)

    monkeypatch.setattr(work, "code_digest", code_digest)
    key(options)
    assert f"recbench.results.{document}" in parts
    assert not [part for part in parts if any(w in part for w in ("report", "warnings", "verdict"))]
