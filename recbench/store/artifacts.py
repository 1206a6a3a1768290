"""MLflow's artifact store: a folder, a server or a bucket."""

import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recbench.core.errors import InputError
from recbench.store.faults import StoreFault, cause_of, want_of_space
from recbench.store.outages import Client, ask, waiting
from recbench.store.workspace import Workspace

_TEST_FILE = ".recbench-test"


def upload(path: Path, place: str, client: Client) -> None:
    if path.is_dir():
        _repository(place, client).log_artifacts(str(path), path.name)
    else:
        _repository(place, client).log_artifact(str(path))


def names_at(place: str, client: Client) -> set[str]:
    return {artifact.path for artifact in _repository(place, client).list_artifacts()}


def require_writable(place: str, client: Client, workspace: Workspace) -> None:
    """A server with a broken artifact store answers as in an outage, so no upload waits."""
    with TemporaryDirectory(dir=workspace.mlruns, prefix=".") as scratch, waiting(False):
        (file := Path(scratch, _TEST_FILE)).write_text("A test of this store. It can be deleted.")
        for is_last in (False, True):
            try:
                ask(workspace.store_name, upload, file, place, client)
                break
            except StoreFault as fault:
                if want_of_space(fault):
                    raise
                with waiting():
                    client.get_experiment_by_name(workspace.experiment)
                if is_last:
                    raise _unwritable(place, fault, workspace) from None
        # A bucket may forbid deleting.
        with suppress(StoreFault):
            ask(workspace.store_name, _delete, _TEST_FILE, place, client)


def _delete(name: str, place: str, client: Client) -> None:
    _repository(place, client).delete_artifacts(name)


def _unwritable(place: str, fault: StoreFault, workspace: Workspace) -> InputError:
    cure = "See the server's log" if place.startswith("mlflow-artifacts:") else "Make it writable"
    if isinstance(fault.__cause__, ImportError):
        cure = "Install that package"
    other = "change MLFLOW_TRACKING_URI" if workspace.server else "name another --workspace"
    without_login = re.sub(r"(?<=://)[^/@\s]*:[^/\s]*@", "", f"{place} ({cause_of(fault)})")
    return InputError(f"MLflow cannot write artifacts to {without_login}. {cure}, or {other}.")


def _repository(place: str, client: Client) -> Any:
    """The client's own calls remember each run's place, which a copied workspace does not share."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(place, client.tracking_uri)
