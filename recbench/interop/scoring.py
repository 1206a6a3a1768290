"""`score`: outside predictions, measured and recorded as any evaluation is."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import get_args

from recbench.core.errors import InputError, unknown
from recbench.core.log import Log
from recbench.core.options import Choice
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders
from recbench.experiment.arms import Arm, clean_context, run_arm
from recbench.experiment.chosen import Experiment
from recbench.experiment.request import Data, Request, paths_and_frames
from recbench.interop.answers import COLUMNS, ON_TRUST, predictions_in
from recbench.interop.exported import Exported
from recbench.interop.stand_in import WithStandIn, prepare_outside
from recbench.leakage.injection import Injection, as_text, inject
from recbench.leakage.scenario import Channel
from recbench.model import Context
from recbench.outcomes.evaluation import Evaluation
from recbench.readers.predictions import PredictionFile
from recbench.results.evaluation import EvalResult
from recbench.results.labels import Labels
from recbench.settings import Settings
from recbench.store.recorder import Recorder
from recbench.store.workspace import Workspace

_ByArm = dict[str, PredictionFile]

_PAIR_ON_TRUST = (
    "Δ is the leak's effect only if the two arms differ in nothing else, and the dirty one "
    "learned the whole leak."
)


def score(
    folder: str | Path,
    clean: Data,
    dirty: Data | None = None,
    *,
    channel: str | None = None,
    name: str | None = None,
    data: Data | None = None,
    items: Data | None = None,
    run_name: str | None = None,
    tags: Mapping[str, str] | None = None,
    experiment: str | None = None,
    workspace: str | Path | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> Evaluation:
    """Measure an outside model's predictions, files or DataFrames, for the export in `folder`.

    `dirty` are those that it made after learning the export's leak through `channel`. The labels
    are rebuilt from the data; give `data` and `items` if those have moved, or were DataFrames.
    """
    labels = Labels.checked(run_name, tags, experiment)
    exported, (paths, frames) = Exported(folder), paths_and_frames(data, items)
    settings = Settings.parse(exported.manifest.settings)
    dataset = Choice(**settings.dataset.model_dump() | paths)
    leak = _leak(settings, dirty is not None, channel)
    settings = settings.model_copy(update={"dataset": dataset, "leak": leak})
    with quiet_libraries(progress):
        sources = {"clean": clean} | ({} if dirty is None else {"dirty": dirty})
        files = {arm: PredictionFile(source, *COLUMNS) for arm, source in sources.items()}
        prepared = prepare_outside(Request(settings, frames, {}), WithStandIn(plugins, name))
        exported.require_same(prepared)
        origin = {"export": str(exported.folder)}
        origin |= {arm: file.source for arm, file in files.items()}
        return _record(prepared, files, origin, Workspace.at(workspace, labels))


def _leak(settings: Settings, is_pair: bool, channel: str | None) -> Choice:
    if not is_pair:
        if channel:
            raise InputError("--channel says how the dirty arm got its leak. Add that arm's file.")
        return Choice()
    if settings.leak.name is None:
        raise InputError(
            "The export has no leak, so it takes one file. Export with --leak, or score each file "
            "alone and use `recbench compare`."
        )
    channel = channel or settings.leak.options.get("channel")
    if channel is None:
        raise InputError(
            "Say how the dirty model got the leak: --channel backbone if it learned "
            "leak/text.jsonl, or --channel training-data if leak/rows joined its training rows."
        )
    if channel not in get_args(Channel):
        raise unknown("channel", channel, get_args(Channel))
    return Choice(**settings.leak.model_dump() | {"channel": channel})


def _record(
    experiment: Experiment, files: _ByArm, origin: dict[str, str], workspace: Workspace
) -> Evaluation:
    from recbench.experiment.outcome.comparing import Compared
    from recbench.experiment.outcome.record import record
    from recbench.experiment.outcome.runs import open_runs
    from recbench.training.devices import deterministic

    experiment.interactions.notes += [ON_TRUST, *[_PAIR_ON_TRUST] * ("dirty" in files)]
    recorded, task = _as_recorded(experiment, origin), experiment.task
    context = clean_context(recorded, workspace.stages)
    # No stage: a file costs little to read again, and may have changed.
    arms = {}
    for arm, file in files.items():
        predictions, notes = predictions_in(file, experiment, context)
        arms[arm] = Arm(predictions, Log())
        experiment.interactions.notes += notes
    threads = experiment.settings.threads
    with Recorder.start(workspace, EvalResult) as recorder, deterministic(threads):
        run_ids = open_runs(recorder, recorded)
        arms["baseline"] = run_arm("clean", experiment.baseline, experiment.rows, task, context)
        compared = Compared(recorded, context, arms, _injection(experiment, context))
        return record(recorder, run_ids, compared)


def _as_recorded(experiment: Experiment, origin: dict[str, str]) -> Experiment:
    """Without any claim about training that recbench did not do."""
    settings = experiment.settings
    model = Choice(name=settings.model.name, **origin)
    leak = Choice(**settings.leak.model_dump(exclude={"lora", "training"}))
    return replace(
        experiment,
        settings=settings.model_copy(update={"model": model, "leak": leak}),
        # The export has said which of its options are unused.
        set_by_user=(),
        rows=replace(experiment.rows, stand_in_valid=None),
        device=replace(experiment.device, description="an outside device"),
    )


def _injection(experiment: Experiment, context: Context) -> Injection | None:
    leak, rows = experiment.leak, experiment.rows
    if leak and leak.scenario.options.channel == "training-data":
        return inject(leak, rows, context)
    return as_text(leak, rows) if leak else None
