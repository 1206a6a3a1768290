"""From `recbench new`, or from an installed package, to a finished evaluation."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from recbench import InputError
from recbench.core import registry
from recbench.core.registry import Registry
from recbench.testing import check
from recbench.testing.scaffold import write_plugin
from support.commands import recbench

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "plugins" / "example"
LITTER = shutil.ignore_patterns("__pycache__", "build", "*.egg-info")


def lines(file):
    return len(file.read_text(encoding="utf-8").splitlines())


def assert_whole_pair(evaluation, mlflow_client):
    """Two arms that differ, an interval, and both in MLflow."""
    document = evaluation.to_dict()
    overall = document["results"][0]
    assert (evaluation.predictions.clean != evaluation.predictions.dirty).any()
    assert overall["ci"][0] < overall["ci"][1]
    for arm in ("clean", "dirty"):
        logged = mlflow_client.get_run(document["mlflow"][arm])
        assert (logged.info.status, logged.data.params["model"]) == ("FINISHED", document["model"])
        assert overall[arm] in logged.data.metrics.values()


@pytest.mark.parametrize(
    ("template", "most_lines", "arguments"),
    [
        ("model", 25, {"model": "fresh-one", "leak": "in-domain"}),
        ("llm", 40, {"model": "fresh-one", "leak": "in-domain", "options": {"cases": 0}}),
        ("generative", 25, {"model": "fresh-one", "leak": "in-domain", "options": {"cases": 0}}),
        (
            "template",
            25,
            {"model": "icl", "leak": "in-domain", "options": {"leak.template": "fresh-one"}},
        ),
        ("scenario", 25, {"model": "item-rate", "leak": "fresh-one"}),
        (
            "dataset",
            25,
            {"model": "item-rate", "leak": "in-domain", "dataset": "fresh-one", "data": None},
        ),
    ],
)
def test_a_new_plugin_is_short_sound_and_runs(
    run, mlflow_client, tmp_path, template, most_lines, arguments
):
    file = write_plugin(template, "fresh-one", [tmp_path / "made"])
    assert (file, lines(file) <= most_lines) == (tmp_path / "made" / "fresh_one.py", True)
    findings = check("fresh-one", plugins=file.parent)
    assert findings
    assert "prove little" not in " ".join(findings.notes)
    assert_whole_pair(run(**arguments, plugins=file.parent), mlflow_client)


@pytest.mark.parametrize("name", ["2-towers", "true", "class", "leak", "scenario", "a--b_"])
def test_any_name_that_may_be_registered_gives_working_code(tmp_path, name):
    write_plugin("scenario", name, [tmp_path])
    assert check(name, plugins=tmp_path)


@pytest.mark.parametrize(
    ("template", "name", "message"),
    [
        ("modle", "mine", "Unknown kind 'modle'. Did you mean 'model'"),
        ("model", "../mine", "may hold only"),
        ("model", "Mine", "may hold only"),
        ("model", "", "may hold only"),
        ("model", "m" * 300, "Cannot write .* too long"),
        ("model", "bpr", "a model named 'bpr' already"),
        ("model", "in-domain", "a scenario named 'in-domain' already"),
        ("model", "my-notes", r"my_notes\.py exists already"),
        ("model", "json", "clash with the Python module json"),
        ("model", "pandas", "clash with the Python module pandas"),
        ("model", "my-folder", "clash with the Python module my_folder"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_writes_nothing(tmp_path, template, name, message):
    (tmp_path / "my_notes.py").write_text("# Mine.")
    (tmp_path / "my_folder").mkdir()
    with pytest.raises(InputError, match=message):
        write_plugin(template, name, [tmp_path])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my_folder", "my_notes.py"]
    assert (tmp_path / "my_notes.py").read_text() == "# Mine."


def test_the_folder_is_the_first_that_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--plugins DIR or RECBENCH_PLUGINS"):
        write_plugin("model", "one", [])
    first, second = tmp_path / "first", tmp_path / "second"
    write_plugin("model", "one", [second])
    with pytest.raises(InputError, match="is not a folder"):
        write_plugin("model", "two", [second / "one.py"])
    first.mkdir()
    monkeypatch.setenv("RECBENCH_PLUGINS", f"{first}{os.pathsep}{second}")
    assert write_plugin("model", "two", []).parent == first
    assert write_plugin("model", "three", [second]).parent == second
    with pytest.raises(InputError, match="named 'one' already"):
        write_plugin("model", "one", [])


def test_a_model_may_have_the_name_of_a_built_in_template(tmp_path):
    write_plugin("model", "review", [tmp_path])
    assert check("review", plugins=tmp_path).to_dict()["kind"] == "model"
    with pytest.raises(InputError, match="a template named 'raw' already"):
        write_plugin("template", "raw", [tmp_path])


def test_the_run_script_writes_into_the_users_folder(tmp_path):
    if Path(sys.prefix).resolve() != (ROOT / ".venv").resolve():
        pytest.skip("the script would first set up an environment of its own")
    command = [ROOT / "run", "new", "model", "through-run"]
    subprocess.run(command, env=os.environ | {"RECBENCH_PLUGINS": str(tmp_path)}, check=True)
    assert (tmp_path / "through_run.py").exists()


def test_the_command_prints_what_to_run_next(tmp_path):
    done = recbench("new", "leak", "mine", "--plugins", "my plugins", cwd=tmp_path)
    wrote, checking, trying = map(str.strip, done.stdout.splitlines())
    assert wrote == f"Wrote {tmp_path}/my plugins/mine.py. Next:"
    assert trying == "recbench eval --model item-rate --leak mine --plugins 'my plugins'"
    checked = recbench(*shlex.split(checking)[1:], cwd=tmp_path)
    assert (checked.returncode, checked.stdout.splitlines()[-1]) == (0, "mine: 7 passed.")
    again = recbench("new", "model", "other", "--json", RECBENCH_PLUGINS=str(tmp_path))
    assert json.loads(again.stdout)["file"] == str(tmp_path / "other.py")


def pip(*arguments):
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments, *offline]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def test_the_wheel_holds_every_module_and_template(tmp_path):
    source = tmp_path / "source"
    for folder in ("recbench", "plugins/recbench_plugins", "configs"):
        shutil.copytree(ROOT / folder, source / folder, ignore=LITTER)
    files = {path.relative_to(source).as_posix() for path in source.glob("recbench/**/*.*")}
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    pip("wheel", source, "--wheel-dir", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "recbench/testing/templates/llm.py.txt" in files
        assert files <= set(wheel.namelist())


@pytest.fixture(scope="module")
def example_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    shutil.copytree(EXAMPLE, folder / "source", ignore=LITTER)
    pip("install", folder / "source", "--target", folder / "site")
    shutil.rmtree(folder / "source")
    return folder / "site"


@pytest.fixture
def installed(example_site, tmp_path, monkeypatch):
    """The installed package, on Python's path for one test."""
    site = shutil.copytree(example_site, tmp_path / "site", ignore=LITTER)
    assert "trending" not in Registry().of_kind("model")
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    monkeypatch.syspath_prepend(site)
    yield site / "recbench_example"
    for module in [name for name in sys.modules if name.startswith("recbench_example")]:
        del sys.modules[module]


@pytest.mark.parametrize(("name", "most_lines"), [("trending", 25), ("fame-prompt", 40)])
def test_an_installed_model_gets_all_that_a_built_in_does(
    run, mlflow_client, installed, name, most_lines
):
    file = Path(sys.modules[Registry().get("model", name).__module__].__file__)
    assert (file.parent, lines(file) <= most_lines) == (installed, True)
    assert check(name)
    assert_whole_pair(run(name, "in-domain", {"cases": 0}), mlflow_client)


LAST_ROWS = """
import recbench
from recbench.leakage import Leak

@recbench.register("scenario", "last-rows")
class LastRows(recbench.Scenario):
    def leak(self, rows, seed):
        return Leak(rows.groupby("user_id").tail(1).index)
"""


def test_a_planted_leak_raises_the_generative_example_and_an_empty_one_does_not(
    run, installed, tmp_path
):
    assert lines(installed / "next_title.py") <= 40
    (tmp_path / "last_rows.py").write_text(LAST_ROWS)
    small = {"task.k": 3, "cases": 0, "sample": {"users": 12, "items": 30, "rows_per_user": 20}}
    # A toy backbone holds little, so it gets one row of each user, many times.
    planted = {"leak.template": "next-item", "leak.training": {"epochs": 80, "learning_rate": 1e-2}}
    leaked = run("next-title", "last-rows", small | planted, task="topn", plugins=tmp_path).results
    [raised] = leaked.query("metric == 'ndcg@3' and slice == 'seen'")["ci"]
    assert raised[0] > 0.1
    empty = run("next-title", "none", small, task="topn")
    assert set(empty.results.query("slice == 'all'")["delta"]) == {0}


@pytest.mark.parametrize("fault", ["import a_missing_library", "raise SystemExit(1)"])
def test_a_broken_module_is_named_and_spares_the_rest_of_its_package(installed, fault):
    with (installed / "fame_prompt.py").open("a") as file:
        file.write(fault)
    found = Registry()
    assert {"trending", "fame-prompt", "bpr"} & set(found.of_kind("model")) == {"trending", "bpr"}
    assert len(found.problems) == 1
    assert found.problems[0].startswith("Could not load the plugin module recbench_example.fame_")


def test_a_file_may_not_take_the_name_of_an_installed_plugin(installed, tmp_path):
    shutil.copy(installed / "trending.py", tmp_path / "copied.py")
    with pytest.raises(InputError, match=r"named 'trending': .*trending\.py and .*copied\.py"):
        Registry([tmp_path]).of_kind("model")
