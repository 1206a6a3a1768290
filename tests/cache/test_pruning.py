"""`recbench cache`."""

import json
import os
import time
from contextlib import suppress

import pytest
from typer.testing import CliRunner

from recbench import InputError
from recbench.backbones.response_cache import ResponseCache
from recbench.cache.sessions import session
from recbench.cache.stages import CHECKPOINT, StageCache
from recbench.cli import app
from recbench.store.workspace import Workspace


def write(folder):
    (folder / "weights").write_bytes(bytes(5000))


def interrupted(folder):
    (folder / CHECKPOINT).write_bytes(bytes(700))
    raise KeyboardInterrupt


@pytest.fixture
def place(tmp_path):
    place = Workspace(tmp_path)
    place.create()
    (place.results / "result.json").write_text("{}")
    for name in ("leak", "tuning"):
        StageCache(place.stages).build(name, write)
    with suppress(KeyboardInterrupt):
        StageCache(place.stages).build("tuning", interrupted, inputs={"other": 1})
    ResponseCache(place.stages.with_name("replies"), "paid").store({"key": {"text": "dear"}})
    return place


def cache(place, *words):
    words = ["cache", *words, "--workspace", str(place.root)]
    shown = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    return json.loads(shown) if "--json" in words else shown


def names(entries):
    return sorted(entry["name"] for entry in entries)


def test_the_list_has_every_entry_with_its_size(place):
    listed = cache(place, "--json")
    assert names(listed["entries"]) == ["leak", "replies", "tuning", "tuning"]
    assert [entry["bytes"] for entry in listed["entries"] if not entry["finished"]] == [700]
    files = [file for file in (place.root / ".recbench").rglob("*") if file.is_file()]
    assert listed["bytes"] == sum(file.stat().st_size for file in files)
    (manifest,) = place.stages.glob("tuning/*/stage.json")
    size = f"{(5000 + 700 + manifest.stat().st_size) / 1000:.1f}"
    assert cache(place, "tuning").splitlines()[2].split()[:5] == ["tuning", "2", "1", "0", size]
    assert cache(place, "--json") == listed


def test_pruning_spares_results_and_takes_replies_only_by_name(place):
    (place.stages / "leak/notes.txt").write_text("mine")
    assert names(cache(place, "--prune", "leak", "--json")["removed"]) == ["leak"]
    pruned = cache(place, "--prune", "--json")
    assert (names(pruned["removed"]), names(pruned["entries"])) == (["tuning"] * 2, ["replies"])
    assert [path.name for path in place.stages.glob("*/*")] == ["notes.txt"]
    replies = ResponseCache(place.stages.with_name("replies"), "paid")
    assert replies.find(["key"])
    assert cache(place, "--prune", "replies").startswith("Removed 1 of 1")
    assert not replies.find(["key"])
    assert (place.results / "result.json").is_file()
    assert not StageCache(place.stages).build("leak", write).reused


def test_using_a_stage_renews_it(place):
    for folder in place.stages.glob("*/*"):
        os.utime(folder, (0, time.time() - 3 * 24 * 3600))
    StageCache(place.stages).build("leak", write)
    assert cache(place, "--prune", "--unused-for", "4", "--json")["removed"] == []
    assert (
        names(cache(place, "--prune", "--unused-for", "2", "--json")["removed"]) == ["tuning"] * 2
    )


def test_what_is_used_or_being_built_stays(place):
    def prune_meanwhile(folder):
        return cache(place, "--prune", "--json", "leak", "tuning", "hash", "replies")

    with session(place.stages):
        StageCache(place.stages).build("leak", write)
        pruned = StageCache(place.stages).build("hash", prune_meanwhile).facts
    assert names(pruned["removed"]) == ["tuning"] * 2
    assert names(e for e in pruned["entries"] if e["in_use"]) == ["hash", "leak", "replies"]
    # A stage's own lock guards it even outside a session.
    pruned = StageCache(place.stages).build("tuning", prune_meanwhile).facts
    assert names(pruned["entries"]) == ["tuning"]


def test_an_empty_folder_stays_empty_and_a_misspelt_name_is_refused(tmp_path):
    assert cache(Workspace(tmp_path), "--prune", "precision", "--json")["entries"] == []
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(InputError, match="Did you mean 'replies'"):
        cache(Workspace(tmp_path), "--prune", "replys")
    with pytest.raises(InputError, match="is no folder"):
        cache(Workspace(tmp_path / "absent"))
