"""A study that has run: its folder, its MLflow run, and its command."""

import json
import os
import re
import shlex
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from recbench.core.digests import digest
from recbench.core.errors import InputError, RunError
from recbench.core.strict_yaml import parse_yaml
from recbench.outcomes.sweep import Sweep
from recbench.reporting.files import remove_report
from recbench.results.cluster import ShardCell, ShardResult
from recbench.results.files import STUDY
from recbench.results.logged import RunData
from recbench.results.study import Failure, StudyResult
from recbench.settings import VERBATIM
from recbench.store.finding import written_at
from recbench.store.recorder import Recorder
from recbench.store.workspace import Workspace
from recbench.studies.file import Study
from recbench.studies.grid import Cell
from recbench.studies.parts import Only, Shard
from recbench.studies.running import Outcomes


def record_study(study: Study, command: str, outcomes: Outcomes, workspace: Workspace) -> Sweep:
    """The folder is named by what was asked, so a rerun finds it after a change of code too."""
    asked = digest([study.name, [_as_released(cell) for cell, _ in outcomes]])[:8]
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", f"study-{study.name[:60]}-{study.preset}-{asked}")
    folder, done = workspace.results / name, [(c, at) for c, at in outcomes if isinstance(at, Path)]
    finished = [(cell.label, cell.read(at)) for cell, at in done]
    members = [(cell.is_audit, at.relative_to(workspace.root).as_posix()) for cell, at in done]
    failed = _failures(outcomes)
    with ExitStack() as stack:
        try:
            recorder = stack.enter_context(Recorder.start(workspace, StudyResult))
        except InputError as error:
            # The store did answer when the sweep began, so the input is not at fault.
            kept = "The finished cells are kept; the same command goes on."
            raise RunError(f"{error} {kept}") from None
        opening = RunData(tags={"arm": "study", "study": name})
        title = recorder.labels.run_name or f"study {study.name}"
        run_id = recorder.find("study", name) or recorder.open(title, opening)
        # A cell may be in several studies, so each has a tag of its own.
        tag = f"study_{asked}"
        result = StudyResult(
            name=study.name,
            title=study.title,
            about=study.design.about,
            preset=study.preset,
            command=command,
            cells=[at for is_audit, at in members if not is_audit],
            audits=[at for is_audit, at in members if is_audit],
            failed=failed,
            mlflow_run=run_id,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            cell_labels={at: cell.label for (cell, _), (_, at) in zip(done, members, strict=True)},
            mlflow_url=recorder.link_to_gathered(tag),
            **recorder.labels.to_dict(),
        )
        is_outdated, former = _has_news(result, folder), _former_tags(folder)
        recorder.publish(folder, {"study.yaml": study.text, STUDY: result}, keep_others=True)
        if is_outdated:
            # An earlier report must not pass for that of these cells.
            remove_report(folder)
        runs = [run_id, *(run for _, each in finished for run in each.run_ids)]
        recorder.gather(tag, runs, former)
        closing = RunData(tags={"cells": result.mlflow_url, "mlflow.runName": title})
        recorder.finish({run_id: closing}, "FAILED" if failed else "FINISHED")
    return Sweep(folder, result, finished)


def shard_result(study: Study, shard: Shard, outcomes: Outcomes) -> ShardResult:
    return ShardResult(
        name=study.name,
        preset=study.preset,
        shard=shard.number,
        shards=shard.count,
        cells=[ShardCell(label=c.label, folder=at) for c, at in outcomes if isinstance(at, Path)],
        failed=_failures(outcomes),
    )


def _failures(outcomes: Outcomes) -> list[Failure]:
    return [Failure(label=cell.label, error=end) for cell, end in outcomes if isinstance(end, str)]


def _has_news(study: StudyResult, folder: Path) -> bool:
    """Whether its cells are others than those that `folder` records, or have run again since."""
    try:
        before, members = StudyResult.read(folder / STUDY), study.members(folder)
    except InputError:
        return True
    return before.members(folder) != members or any(
        written_at(member) > written_at(folder) for member in members
    )


def _former_tags(folder: Path) -> dict[str, str]:
    try:
        return StudyResult.read(folder / STUDY).tags
    except InputError:
        return {}


def _as_released(cell: Cell) -> dict[str, Any]:
    """Its settings, less those added after 0.1.0 while at their default, so the name stays."""
    settings = cell.settings.model_dump(mode="json")
    later = ["task.metrics", "task.users", "task.sampling", "split.titled"]
    for name in ["audit.detectors"] if cell.is_audit else later:
        group, option = name.split(".")
        own = getattr(cell.settings, group)
        if getattr(own, option) == type(own).model_fields[option].default:
            del settings[group][option]
    return settings


def sweep_command_line(
    source: str,
    preset: str,
    seeds: int | None,
    flags: dict[str, Any],
    plugins: list[Path],
    only: Only,
) -> str:
    """It names no workers and no workspace, since those change no number."""
    words = ["recbench", "sweep", source, "--preset", preset]
    words += ["--seeds", str(seeds)] if seeds else []
    words += [word for axis in only for name in only[axis] for word in (f"--{axis}", name)]
    for key, value in flags.items():
        words += ["--set", _assignment(key, value)]
    return shlex.join([*words, *(word for path in plugins for word in ("--plugins", str(path)))])


def _assignment(key: str, value: Any) -> str:
    """What `parse_assignments` reads as this value."""
    if key in VERBATIM and value is None:
        # After its own name, `null` would be a text.
        key, option = key.split(".")
        value = {option: None}
    text = json.dumps(value, ensure_ascii=False, default=_plain)
    bare = text[1:-1]
    is_word = re.fullmatch(r'"[A-Za-z/][\w/.@-]*"', text) and parse_yaml(bare, "a value") == bare
    return f"{key}={value if key in VERBATIM else bare if is_word else text}"


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value.item()
