"""The stored study: its folder, and its own MLflow run."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from recbench.audits.outcome import DOCUMENT
from recbench.core.digests import digest
from recbench.core.errors import InputError, RunError
from recbench.experiment.outcome import FORMAT, RESULT
from recbench.store.publishing import replace_file
from recbench.store.recording import Recording, recording
from recbench.store.server import Store
from recbench.store.workspace import Workspace
from recbench.studies.cells import mlflow_runs
from recbench.studies.file import Study
from recbench.studies.running import Outcomes


@dataclass(frozen=True)
class Record:
    folder: Path
    document: dict[str, Any]
    """What `study.json` holds."""
    cells: list[dict[str, Any]]
    """The finished evaluations' own documents."""
    labels: list[str]
    """Of those."""
    audits: list[dict[str, Any]]
    link: str


def store_study(
    study: Study, preset: str, command: str, outcomes: Outcomes, workspace: Workspace
) -> Record:
    """The folder is named by what was asked, so a rerun finds it after a change of code too."""
    from recbench.reporting.files import remove_report
    from recbench.store.reading import relocated

    asked = digest([study.name, [cell.settings for cell, _ in outcomes]])[:8]
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", f"study-{study.name[:60]}-{preset}-{asked}")
    folder = workspace.results / name
    evaluated, audited = _finished(outcomes, RESULT), _finished(outcomes, DOCUMENT)
    cells, audits = (
        [relocated(json.loads((result / file).read_bytes()), result) for _, result in own]
        for own, file in ((evaluated, RESULT), (audited, DOCUMENT))
    )
    failed = [{"label": c.label, "error": error} for c, error in outcomes if isinstance(error, str)]
    with _recording(workspace) as runs:
        run_id = _own_run(runs, name, study)
        document = {
            "format": FORMAT,
            "name": study.name,
            "title": study.title,
            "about": study.design.about,
            "preset": preset,
            "command": command,
            "cells": [result.relative_to(workspace.root).as_posix() for _, result in evaluated],
            "audits": [result.relative_to(workspace.root).as_posix() for _, result in audited],
            "failed": failed,
            "mlflow_run": run_id,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        folder.mkdir(exist_ok=True)
        # An earlier report must not pass for that of these cells.
        remove_report(folder)
        files = {"study.yaml": study.text, "study.json": json.dumps(document, indent=2).encode()}
        for file, content in files.items():
            replace_file(folder / file, content)
        with runs.logging(folder):
            runs.store.add_files(run_id, *(folder / file for file in files))
            link = _gather(runs.store, f"study_{asked}", run_id, [*cells, *audits])
            runs.close(run_id, "FAILED" if failed else "FINISHED")
    return Record(folder, document, cells, [label for label, _ in evaluated], audits, link)


@contextmanager
def _recording(workspace: Workspace) -> Iterator[Recording]:
    """The store did answer when the sweep began, so the input is not at fault."""
    try:
        with recording(workspace) as runs:
            yield runs
    except InputError as error:
        raise RunError(f"{error} The finished cells are kept; the same command goes on.") from None


def _finished(outcomes: Outcomes, document: str) -> list[tuple[str, Path]]:
    own = ((cell, end) for cell, end in outcomes if cell.document == document)
    return [(cell.label, end) for cell, end in own if isinstance(end, Path)]


def _own_run(runs: Recording, name: str, study: Study) -> str:
    if earlier := runs.store.runs("study", name):
        return str(earlier[0].info.run_id)
    tags = {"arm": "study", "study": name, "recbench.format": str(FORMAT)}
    return runs.open(f"study {study.name}"[:200], tags)


def _gather(store: Store, tag: str, study_run: str, cells: list[dict[str, Any]]) -> str:
    """A link to the study's runs. A cell may be in several studies, so each has its own tag."""
    members = {study_run, *(run for cell in cells for run in mlflow_runs(cell))}
    tagged = {run.info.run_id for run in store.runs(tag, "true")}
    for run_id in tagged - members:
        store.client.delete_tag(run_id, tag)
    for run_id in members - tagged:
        store.client.set_tag(run_id, tag, "true")
    link = store.link(tag, "true")
    store.client.set_tag(study_run, "cells", link)
    return link
