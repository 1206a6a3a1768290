import json
import tarfile
from pathlib import Path

import pytest

from recbench import InputError
from recbench.results.base import Document
from recbench.results.evaluation import CaseStudies, EvalResult


class Second(Document):
    format: int = 2
    score: float
    added: str = "later"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The folder of an evaluation by release 0.1.0."""
    place = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parents[1] / "stored/0.1.0.tar.xz") as archive:
        own = [member for member in archive if "-tallrec-mixed/" in member.name]
        archive.extractall(place, own, filter="data")
    return next(place.glob("results/*"))


def test_a_released_result_keeps_every_value_and_finds_its_moved_files(released):
    stored = json.loads((released / "result.json").read_bytes())
    read = EvalResult.read(released / "result.json").to_dict()
    for key in ("predictions", "report"):
        assert read[key] == str(released / Path(stored.pop(key)).name)
    assert _within(stored, read)
    cases = released / "cases.json"
    assert CaseStudies.read(cases).to_json() == cases.read_text()


def _within(old, new):
    if isinstance(old, list):
        return len(old) == len(new) and all(map(_within, old, new))
    return all(_within(v, new[k]) for k, v in old.items()) if isinstance(old, dict) else old == new


def test_a_result_opens_after_its_plugin_is_gone(released, tmp_path):
    stored = json.loads((released / "result.json").read_bytes())
    stored["settings"]["model"] = {"name": "gone", "depth": 3}
    (file := tmp_path / "result.json").write_text(json.dumps(stored))
    assert EvalResult.read(file).settings.model.options == {"depth": 3}


def test_an_older_format_gets_the_new_fields_defaults(tmp_path):
    (file := tmp_path / "old.json").write_text('{"format": 1, "score": 0.5}')
    assert Second.read(file).to_dict() == {"format": 1, "score": 0.5, "added": "later"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 3, "score": "anything"}', "has format 3, and this recbench reads 2. Upgrade"),
        ('{"format": 2}', r"missing or damaged \(score: Field required\)"),
        ('{"score": 0.5}', r"damaged \(format: Field required\)"),
        ('{"format": 2, "sco', r"damaged \(Invalid JSON"),
        (None, r"missing or damaged \(No such file"),
    ],
)
def test_a_newer_or_damaged_file_is_named(tmp_path, text, message):
    if text:
        (tmp_path / "own.json").write_text(text)
    with pytest.raises(InputError, match=f"own.json .*{message}"):
        Second.read(tmp_path / "own.json")


def test_a_nan_is_never_written():
    with pytest.raises(ValueError, match="Out of range"):
        Second(score=float("nan")).to_json()
