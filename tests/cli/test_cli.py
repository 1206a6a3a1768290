import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from recbench.cli import main
from support.commands import python, recbench


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `main` in this process and in an empty folder. Gives the status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["recbench", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_help_and_list_import_no_heavy_library():
    code = """
import sys
from recbench.cli import app
for words in ("--help", "eval --help", "list", "list models"):
    app(words.split(), standalone_mode=False)
    print("=====")
heavy = {"torch", "transformers", "mlflow", "recbole", "matplotlib", "openai"}
print(sorted(heavy & set(sys.modules)))
"""
    *outputs, heavy = python(code).split("=====\n")
    assert [len(output.splitlines()) > 5 for output in outputs] == [True] * 4
    assert heavy == "[]\n"


def test_help_and_list_import_no_other_command():
    code = """
import sys
from recbench.cli import app
for word in ("--help", "list"):
    app([word], standalone_mode=False)
print(sorted({"recbench.experiment", "recbench.outcomes"} & set(sys.modules)))
"""
    output = python(code)
    assert output.endswith("\n[]\n")
    # The core registers these, and not the package of plugins.
    assert {"file", "ready", "labelled"} <= set(re.findall(r"^  (\S+)", output, re.MULTILINE))


def test_list_gives_options_with_their_defaults(command):
    models = {m["name"]: m for m in json.loads(command("list", "--json")[1])["models"]}
    assert {"binllm", "tallrec", "item-rate", "bpr"} <= set(models)
    defaults = {option["name"]: option["default"] for option in models["binllm"]["options"]}
    assert defaults["model.hash.training.batch_size"] == 1024
    assert "sample.users=100" in command("list", "settings")[1]


@pytest.mark.parametrize(
    ("kind", "name"), [("metric", "ndcg"), ("detector", "min-k++"), ("template", "review")]
)
def test_list_shows_a_built_in_and_a_new_plugin_of_each_kind(command, monkeypatch, kind, name):
    monkeypatch.setenv("RECBENCH_PLUGINS", "own")
    assert command("new", kind, "mine")[0] == 0
    assert Path("own/mine.py").is_file()
    listing = json.loads(command("list", "--json")[1])
    summaries = {entry["name"]: entry["summary"] for entry in listing[f"{kind}s"]}
    assert all(summaries[each] for each in (name, "mine"))
    assert re.search(rf"^{kind}s *\n(  .*\n)*  mine ", command("list")[1], re.MULTILINE)
    assert f"{name}: " in command("list", kind)[1]


def test_the_example_detector_is_listed_and_passes_the_check(command, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "plugins/example/recbench_example/zlib_ratio.py", ".")
    listed = command("list", "detectors", "--plugins", tmp_path)[1]
    assert "\nzlib: A text's log-likelihood" in listed
    assert "  share=0.2 " in listed
    status, output, _ = command("check", "zlib", "--plugins", tmp_path)
    assert status == 0
    assert re.fullmatch(r"zlib: \d passed\.", output.splitlines()[-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model binlm", "Unknown model 'binlm'. Did you mean 'binllm'?"),
        ("--model binllm --leak mixd", "Unknown leak 'mixd'. Did you mean 'mixed'?"),
        ("--model binllm --dataset ml100k", "Did you mean 'ml-100k'?"),
        ("--model binllm --set model.hash.bist=8", "Did you mean 'model.hash.bits'?"),
        ("--model binllm --set model.hash.bits=12", "multiple of 8"),
        ("--model bpr --leak mixed --set leak.template=labeled", "Did you mean 'labelled'?"),
        ("--model bpr --set leak.template=labelled", "no leak is named"),
        ("--model bpr --device cuda:99", "'cuda:99' is missing"),
        ("--model bpr --data absent", "absent does not exist"),
        ("--model bpr --config absent.yaml", "Cannot read the configuration"),
        ("--model tallrec --backbone ./absent", "is not a folder"),
        ("--leak mixed", "Name a model"),
    ],
)
def test_bad_input_exits_2_before_anything_is_written(command, tmp_path, arguments, message):
    status, output, errors = command("eval", "--json", *arguments.split())
    assert (status, output) == (2, "")
    assert message in errors
    assert list(tmp_path.iterdir()) == []


def test_a_person_sees_table_verdict_and_links_in_any_locale(ratings, workspace):
    done = recbench(
        *("eval", "--model", "item-rate", "--leak", "in-domain", "--data", ratings),
        RECBENCH_WORKSPACE=str(workspace),
        PYTHONIOENCODING="ascii",
    )
    assert done.returncode == 0, done.stderr
    for words in ("95% interval", "training-data", "trained pair"):
        assert words in done.stdout
    [port] = set(re.findall(r"http://127.0.0.1:(\d+)/#/", done.stdout))
    assert f"(start it with: recbench ui --port {port})" in done.stdout
    assert f"{workspace}/results/" in done.stdout
    assert done.stderr.startswith("Device: ")
    assert re.fullmatch(r"Time +\d+ s: .+", done.stdout.splitlines()[-1])


def test_ui_says_when_there_is_nothing_to_show(tmp_path):
    done = recbench("ui", "--workspace", tmp_path)
    assert (done.returncode, "no runs yet" in done.stderr) == (2, True)
    assert "Traceback" not in done.stderr
