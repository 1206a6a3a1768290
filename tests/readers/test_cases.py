"""Each folder in `cases` is one kind of file from the field, with its command and right values."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recbench.cli import app

CASES = Path(__file__).parent / "cases"
# A separator, an encoding and a line end. None keeps the file's own separator.
SAVED = [
    (None, "utf-8-sig", "\r\n"),
    (",", "utf-16", "\r\n"),
    (";", "cp1252", "\r"),
    ("\t", "utf-16-le", "\n"),
    ("|", "utf-32", "\n"),
]


def described(case):
    args = json.loads((CASES / case / "expected.json").read_bytes())["args"]
    done = CliRunner().invoke(app, [*args, "--json"], catch_exceptions=False)
    document = json.loads(done.stdout)
    notes = [note.replace(str(Path.cwd()), "") for note in document["notes"]]
    return document | {"notes": notes, "files": None}


def subset(document, like):
    if not isinstance(like, dict):
        return document
    return {key: subset(document[key], value) for key, value in like.items()}


def with_separator(text, separator):
    """Quoted cells stay as they are, and so does a comma in a title, which a space follows."""
    own = next(each for each in "\t;, " if each in text)
    return re.sub(rf'("(?:\\.|[^"\\])*")|{own}(?! )', lambda found: found[1] or separator, text)


@pytest.mark.parametrize("case", sorted(folder.name for folder in CASES.iterdir()))
def test_a_case_gives_its_right_values_however_it_is_saved(case, tmp_path, monkeypatch):
    expected = json.loads((CASES / case / "expected.json").read_bytes())
    monkeypatch.chdir(CASES / case)
    clean = described(case)
    if words := expected["or_refusal_naming"]:
        assert words[0] in " ".join(clean["notes"])
    else:
        assert subset(clean, expected["expect"]) == expected["expect"]

    for at, (separator, encoding, line_end) in enumerate(SAVED):
        monkeypatch.chdir(shutil.copytree(CASES / case, tmp_path / str(at)))
        for file in Path().rglob("*.*"):
            text = file.read_text(encoding="utf-8")
            if separator and file.suffix != ".json":
                text = with_separator(text, separator)
            file.write_text(text, encoding=encoding, newline=line_end)
        assert described(case) == clean, SAVED[at]
