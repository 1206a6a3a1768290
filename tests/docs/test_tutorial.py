"""Follows docs/tutorial.md as a reader would, and checks what the page says they will see."""

import contextlib
import io
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from recbench.cli import app

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
# The last section only points to the main command, which takes minutes.
STEPS, _ = PAGE.read_text(encoding="utf-8").split("\n## Next steps\n")
BLOCK = re.compile(r"(?P<prose>.*?)```(?P<language>\w+)\n(?P<code>.*?)```", re.DOTALL)
FIGURE = re.compile(r"[+-]?\d+\.\d+")


class Output(NamedTuple):
    shown: str
    printed: str


class Figures(NamedTuple):
    baseline: float
    clean: float
    dirty: float
    delta: float
    relative: float
    low: float
    high: float


def run_commands(code):
    printed = ""
    for line in code.splitlines():
        program, *words = shlex.split(line)
        assert program == "./run"
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        printed += done.stdout
    return printed


def run_python(code):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, {})
    return printed.getvalue()


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    (folder / "plugins").mkdir()
    return folder


@pytest.fixture(scope="module")
def outputs(checkout):
    """Each output on the page, beside what the block before it really printed."""
    outputs, printed = [], ""
    with contextlib.chdir(checkout), pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECBENCH_PLUGINS", str(checkout / "plugins"))  # As ./run does.
        for prose, language, code in BLOCK.findall(STEPS):
            if saved := re.search(r"Save this as `(.+?)`", prose):
                Path(saved[1]).write_text(code, encoding="utf-8")
            elif language == "text":
                outputs.append(Output(code, printed))
            else:
                printed = {"sh": run_commands, "python": run_python}[language](code)
    return dict(zip(("data", "icl", "python", "plugin"), outputs, strict=True))


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def auc_line(text, rows):
    """The first such line, since AUC stands above UAUC."""
    line = next(line for line in lines(text) if line.startswith(f"{rows} "))
    return [float(figure) for figure in FIGURE.findall(line)]


def auc(text, rows):
    return Figures(*auc_line(text, rows))


@pytest.mark.parametrize("step", ["data", "python", "plugin"])
def test_a_step_without_fine_tuning_prints_exactly_what_the_page_shows(outputs, step):
    shown, printed = outputs[step]
    assert set(lines(shown)) <= set(lines(printed))


def test_the_experiment_prints_the_pages_table_but_for_a_processors_rounding(outputs):
    shown, printed = outputs["icl"]
    assert set(lines(FIGURE.sub("#", shown))) <= set(lines(FIGURE.sub("#", printed)))
    for rows in ("all", "seen", "unseen"):
        promised, found = auc(shown, rows), auc(printed, rows)
        assert found.baseline == promised.baseline
        assert found.clean == pytest.approx(promised.clean, abs=0.005)
        assert found.dirty == pytest.approx(promised.dirty, abs=0.15)


def test_the_result_reads_as_the_page_says(outputs):
    printed = outputs["icl"].printed
    overall, seen, unseen = (auc(printed, rows) for rows in ("all", "seen", "unseen"))
    assert overall.clean == pytest.approx(0.5, abs=0.05)
    assert overall.clean < overall.baseline
    assert seen.low > 0
    assert 0 < abs(unseen.delta) < seen.delta
    exposure, *_ = auc_line(printed, "exposure")
    assert exposure == pytest.approx(seen.delta - unseen.delta, abs=0.002)
    assert auc(outputs["plugin"].printed, "seen").delta < seen.delta / 2


def test_the_files_that_the_page_names_are_written(outputs):
    report = Path(re.search(r"\S+report\.html", outputs["icl"].printed)[0])
    assert report.is_file()
    assert "Yes or No:" in report.with_name("leak-sample.txt").read_text(encoding="utf-8")
