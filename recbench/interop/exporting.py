"""`export`: all that a built-in model would be given, as files."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.core.digests import digest
from recbench.core.errors import InputError
from recbench.core.options import nested
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders
from recbench.experiment.chosen import Experiment
from recbench.experiment.request import Data, resolve_request
from recbench.experiment.unused import LEAK_TRAINING, inert_for_rows, unused_notes
from recbench.experiment.warnings import history_warnings, sampled_users_notes
from recbench.interop.stand_in import WithStandIn, prepare_outside
from recbench.leakage.choice import channel_of, leaked_rows
from recbench.leakage.injection import as_text
from recbench.leakage.scenario import Leak
from recbench.results.files import MANIFEST
from recbench.results.interop import ExportResult, Manifest
from recbench.store.faults import writing_to
from recbench.store.publishing import adding_to, require_unused, write, write_csv
from recbench.tasks.base import Task
from recbench.tasks.coins import SHORT_KEY_NOTE, is_short, released_rows, toss_coins
from recbench.tasks.rewrites import PUBLISHED, rewritten_tasks
from recbench.tasks.topn import TopN

REWRITTEN, RELEASED = "rewritten", "test"

_LISTS = ["history", "history_titles"]
_NOT_ITS_OWN = ["model", "backbone", "endpoint", "device", "trials", "threads", "cases"]
_NOT_ITS_OWN += ["mitigations", *LEAK_TRAINING]
_ROLLING = "Rolling histories reveal the labels of earlier rows to score."
_CANDIDATES = "Score each candidate on its own: how often an item is one betrays the targets."
_BY_POPULARITY = "The candidates other than the targets are sampled by popularity."
_KEYED = (
    "{:,} rows of test.* have an answer that was drawn by lot. They pull any score on that table "
    "toward chance; `recbench score` uses the true answers."
)
_ON_VALIDATION = "The rows to score are the validation rows, whose labels stand in valid.*."


def export(
    folder: str | Path,
    leak: str | None = None,
    *,
    rewritten: bool = False,
    key: str | None = None,
    coins: int | None = None,
    task: str | None = None,
    split: str | None = None,
    dataset: str | None = None,
    data: Data | None = None,
    items: Data | None = None,
    seed: int | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> dict[str, Any]:
    """Write the split, and the `leak` if there is one, into a new `folder` for an outside model.

    With `rewritten` it adds the rows that `screen` needs answered. With a secret `key` it adds the
    labelled test rows for publishing, of which `coins` have an answer that was drawn by lot.

    The other arguments are those of `evaluate`. Returns what `recbench export --json` prints.
    """
    folder = Path(folder).expanduser().absolute()
    chosen = {"leak": leak, "task": task, "split": split, "dataset": dataset}
    named = {**chosen, "seed": seed, "preset": preset}
    registry = WithStandIn(plugins)
    request = resolve_request(named, data, items, config, options, registry)
    check_coins_have_key(coins, key)
    if key is not None and request.settings.leak.name:
        raise InputError("A leak's rows would give true answers away, so --key takes no leak.")
    with writing_to(folder):
        require_unused(folder)
        with quiet_libraries(progress):
            experiment = prepare_outside(request, registry)
        manifest, tables = manifest_of(experiment), dict(_tables(experiment))
        if rewritten:
            tables[REWRITTEN] = rewritten_table(experiment)
        if key is not None:
            tossed = toss_coins(experiment.task, key, coins)
            tables[RELEASED], count = released_rows(experiment.task, tossed), len(tossed.heads)
            notes = [*manifest.notes, _KEYED.format(count), *[SHORT_KEY_NOTE] * is_short(key)]
            manifest = manifest.model_copy(update={"coins": count, "notes": notes})
        require_unused(folder)
        with adding_to(folder) as unfinished:
            _write(experiment, manifest, tables, unfinished)
    files = sorted((path for path in folder.rglob("*") if path.is_file()), key=str)
    return ExportResult(**dict(manifest), folder=folder, files=files).to_dict()


def check_coins_have_key(coins: int | None, key: str | None) -> None:
    if coins is not None and key is None:
        raise InputError("--coins counts the coins of a keyed release. Add --key SECRET.")


def manifest_of(experiment: Experiment) -> Manifest:
    settings, leak = experiment.settings, experiment.leak
    return Manifest(
        dataset=settings.dataset.name,
        task=settings.task.name,
        leak=settings.leak.name,
        fingerprint=experiment.interactions.fingerprint,
        rows=experiment.rows.counts(),
        rows_digest=experiment.rows_digest,
        protocol=experiment.task.protocol,
        leak_digest=_leak_digest(leak) if leak else None,
        notes=_notes(experiment),
        settings=settings.model_dump(
            mode="json", exclude=nested(dict.fromkeys(_NOT_ITS_OWN, True))
        ),
    )


def _leak_digest(leak: Leak) -> str:
    """Stored exports are held to this, so it leaves out what prompts have gained since 0.1.0."""
    records = [vars(each) | {"prompt": dict(vars(each.prompt))} for each in leak.outside]
    for record in records:
        del record["prompt"]["empty"]
    swaps = [leak.answers_from] if leak.answers_from else []
    return digest([list(leak.rows), records, *swaps])


def _write(
    experiment: Experiment, manifest: Manifest, tables: dict[str, pd.DataFrame], folder: Path
) -> None:
    text = experiment.leak and as_text(experiment.leak, experiment.rows)
    for name, table in tables.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path.with_suffix(".parquet"), table)
        plain = table.drop(columns=_LISTS, errors="ignore")
        if name == REWRITTEN:
            # Its lines differ in nothing else.
            plain[_LISTS] = table[_LISTS].map(partial(json.dumps, ensure_ascii=False))
        # With no byte-order mark, which many programs take for a part of the first name.
        write_csv(plain, path.with_suffix(".csv"), "utf-8")
    if text:
        with (folder / "leak" / "text.jsonl").open("w", encoding="utf-8") as file:
            for record in text.records:
                line = vars(record) | {"prompt": record.prompt.text()}
                print(json.dumps(line), file=file)
    write(folder / MANIFEST, manifest)


def _tables(experiment: Experiment) -> Iterator[tuple[str, pd.DataFrame]]:
    rows, task = experiment.rows, experiment.task
    for part in ("train", "valid"):
        if len(labelled := rows.labelled(part)):
            yield part, labelled
    yield "items", rows.table[["item_id", "title"]].drop_duplicates().sort_values("item_id")
    if isinstance(task, TopN):
        yield "users", _to_answer(task)
        yield "masked", task.masked.drop_duplicates()
        if task.candidates is not None:
            yield "candidates", task.candidates
    else:
        yield "to-score", _to_answer(task)
    if experiment.leak:
        channel = channel_of(experiment.leak.scenario, has_backbone=False)
        # In a folder of its own, since it holds answers that the clean arm must not get.
        yield "leak/rows", leaked_rows(experiment.leak, rows, channel)


def _to_answer(task: Task) -> pd.DataFrame:
    return task.asked.reset_index(drop=task.ranks, names="row")


def rewritten_table(experiment: Experiment) -> pd.DataFrame:
    """With the published rows too, so that one run of a model answers all."""
    task = experiment.task
    if not (versions := rewritten_tasks(task, experiment.settings.seed)):
        raise InputError("--rewritten changes histories, but history.length is 0.")
    tables = {name: _to_answer(own) for name, own in {PUBLISHED: task, **versions}.items()}
    return pd.concat(tables, names=["rewrite"]).reset_index("rewrite").reset_index(drop=True)


def _notes(experiment: Experiment) -> list[str]:
    settings, leak = experiment.settings, experiment.leak
    notes = [*experiment.interactions.notes, *experiment.split.notes()]
    notes += [*sampled_users_notes(experiment), *history_warnings(experiment)]
    notes += [_ROLLING] * (settings.history.mode == "rolling")
    notes += [_CANDIDATES] * (settings.task.candidates is not None)
    notes += [_BY_POPULARITY] * (settings.task.sampling == "popularity")
    notes += [_ON_VALIDATION] * (settings.score_on == "valid")
    inert = dict.fromkeys(_NOT_ITS_OWN, "An export trains and asks no model")
    notes += unused_notes(experiment.set_by_user, inert | inert_for_rows(experiment))
    return notes + ([leak.outside_note] if leak and leak.outside and leak.outside_note else [])
