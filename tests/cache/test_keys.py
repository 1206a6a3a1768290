"""What the main experiment's keys hold, tried on an edited copy of the source."""

import ast
import json
import shutil
from pathlib import Path

import pytest

from recbench.cache.code import Code, code_digest
from recbench.core.registry import Registry
from recbench.experiment.run import run_experiment
from support.commands import python

ROOT = Path(__file__).parents[2]
UNRELATED = ("readers", "reporting", "store", "results", "experiment", "studies", "cli", "cache")
FROM_THE_COPY = """
import json, pathlib, sys
from importlib import metadata

copy, newer, given = sys.argv[1], sys.argv[2].split(), json.loads(sys.argv[3])
sys.path[:0] = [copy, copy + "/plugins"]
real = metadata.version
metadata.version = lambda name: real(name) + ".1" * (name in newer)
import recbench
assert recbench.__file__.startswith(copy)
"""
RUN = 'print(json.dumps(recbench.evaluate("binllm", "mixed", **given).to_dict()["stages"]))'
LEAK_KEYS = """
from recbench.backbones.backbone import Backbone
from recbench.backbones.local.model import LocalModel
from recbench.cache.stages import NotCached, StageCache
from recbench.core.log import Log

for target, seed in given:
    stages = StageCache(pathlib.Path(copy), may_build=False)
    try:
        llm = LocalModel(Backbone("name", "revision", 64), "cpu", stages, seed, Log())
        llm.finetune([("Liked?", target)], name="leak")
    except NotCached as missing:
        print(missing)
"""


@pytest.fixture
def copy(tmp_path):
    for package in ("recbench", "plugins/recbench_plugins", "configs"):
        shutil.copytree(ROOT / package, tmp_path / package)
    return tmp_path


def edit(file, old, new):
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new), encoding="utf-8")


def test_words_readers_views_and_plumbing_retrain_nothing(main_run, copy, workspace, ratings, neox):
    for file in copy.rglob("*.py"):
        tree = ast.parse(file.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef):
                node.body.insert(0, ast.Expr(ast.Constant("Other words.")))
        added = "\nEDITED = True" * (file.relative_to(copy).parts[1] in UNRELATED)
        file.write_text(f"# A comment.\n{ast.unparse(tree)}{added}", encoding="utf-8")
    small = {"history.length": 2, "leak.training.epochs": 1, "model.hash.training.epochs": 20}
    given = {"data": ratings, "backbone": neox, "workspace": workspace, "device": "cpu"}
    given = json.dumps(given | {"options": small | {"bootstrap_draws": 200}}, default=str)
    stages = json.loads(python(FROM_THE_COPY + RUN, copy, "rich openai filelock mlflow", given))
    assert all(stage["reused"] for stage in stages)
    assert {stage["name"] for stage in stages} >= {"leak", "scores"}
    assert {stage["key"] for stage in stages} <= {stage.key for stage in main_run._stages}


def test_no_stage_of_the_main_run_holds_unrelated_code(main_run):
    assert {stage.name for stage in main_run._stages} >= {"leak", "tuning", "hash", "scores"}
    for stage in main_run._stages:
        parts = json.loads((stage.folder / "stage.json").read_bytes())["code"]
        assert not [p for p in parts if p.startswith(tuple(f"recbench.{u}." for u in UNRELATED))]
        assert not {"rich", "openai", "filelock", "mlflow"} & parts.keys()
        assert stage.modules == {}


def test_what_can_change_the_leak_changes_its_key(copy):
    def keys(newer="", cases=(("Yes", 0),)):
        return python(FROM_THE_COPY + LEAK_KEYS, copy, newer, json.dumps(cases)).split()

    found = keys(cases=[("Yes", 0), ("Yes", 0), ("No", 0), ("Yes", 1)])
    assert found.pop(0) == found[0]
    edit(copy / "recbench/training/gradients.py", "losses.mean()", "losses.sum()")
    found += keys()
    edit(copy / "recbench/backbones/encoding.py", "special_tokens=False", "special_tokens=True")
    found += keys() + keys("torch")
    assert len(set(found)) == len(found) == 6


@pytest.mark.parametrize(
    "use",
    [
        "import recbench\nbase = recbench.llm.Titles",
        "import recbench.llm as llm\nbase = llm.Titles",
        "from recbench import llm\nbase = llm.Titles",
        "from recbench.llm import Titles as base",
    ],
)
def test_a_re_exported_name_is_followed_to_its_definition_only(tmp_path, use):
    (file := tmp_path / "plugin.py").write_text(f"{use}\ndef make(): pass")
    exec(compile("def make(): pass", file, "exec"), found := {})
    parts = Code([found["make"]]).parts
    assert "recbench.llm.titles" in parts
    assert not {"recbench.llm.recommender", "recbench.data.files"} & parts.keys()


def test_no_built_in_model_holds_unrelated_code():
    parts = Code(Registry().of_kind("model").values()).parts
    assert not [p for p in parts if p.startswith(tuple(f"recbench.{u}." for u in UNRELATED))]


def test_a_cells_key_can_leave_out_the_wording():
    parts = Code([run_experiment], without=["recbench.reporting"]).parts
    assert "recbench.metrics.comparison" in parts
    assert not [part for part in parts if part.startswith("recbench.reporting")]
    assert code_digest([run_experiment], without=["recbench.reporting"]) != code_digest(
        [run_experiment]
    )


def test_an_installed_plugin_counts_by_its_source(tmp_path, monkeypatch):
    (package := tmp_path / "site-packages/installed_plugin").mkdir(parents=True)
    (package / "__init__.py").write_text(
        "import recbench\nclass Mine(recbench.Model):\n    def fit(self): from . import net"
    )
    monkeypatch.syspath_prepend(package.parent)
    digests = []
    for text in ("X = 1", "X = 1  # Words.", "X = 2"):
        (package / "net.py").write_text(text)
        digests.append(code_digest([__import__("installed_plugin").Mine]))
    assert digests[0] == digests[1] != digests[2]
