import json
import re

import pytest

from support.commands import python, recbench


@pytest.mark.parametrize(
    "arguments", [["--help"], ["eval", "--help"], ["list"], ["list", "models"]]
)
def test_help_and_list_import_no_heavy_library(arguments):
    code = """
import sys
from recbench.cli import app
app(sys.argv[1:], standalone_mode=False)
print(sorted({"torch", "transformers", "mlflow", "recbole", "matplotlib"} & set(sys.modules)))
"""
    printed = python(code, *arguments).splitlines()
    assert len(printed) > 5
    assert printed[-1] == "[]"


def test_list_gives_options_with_their_defaults():
    models = {m["name"]: m for m in json.loads(recbench("list", "--json").stdout)["models"]}
    assert {"binllm", "tallrec", "item-rate", "bpr"} <= set(models)
    defaults = {option["name"]: option["default"] for option in models["binllm"]["options"]}
    assert defaults["model.hash.training.batch_size"] == 1024
    assert "sample.users=100" in recbench("list", "settings").stdout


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
def test_bad_input_exits_2_before_anything_is_written(tmp_path, arguments, message):
    done = recbench("eval", "--json", *arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_person_sees_table_verdict_and_links_in_any_locale(ratings, workspace):
    done = recbench(
        *("eval", "--model", "item-rate", "--leak", "in-domain", "--data", ratings),
        RECBENCH_WORKSPACE=str(workspace),
        PYTHONIOENCODING="ascii",
    )
    assert done.returncode == 0, done.stderr
    for words in ("95% interval", "training-data", "trained pair", "http://127.0.0.1:5000/#/"):
        assert words in done.stdout
    assert f"{workspace}/results/" in done.stdout
    assert done.stderr.startswith("Device: ")
    assert re.fullmatch(r"Time +\d+ s: .+", done.stdout.splitlines()[-1])


def test_ui_says_when_there_is_nothing_to_show(tmp_path):
    done = recbench("ui", "--workspace", tmp_path)
    assert (done.returncode, "no runs yet" in done.stderr) == (2, True)
