"""What a model was asked: the data, its split, the histories and the candidates."""

from collections.abc import Iterator
from typing import TypeAlias

from recbench.core.notes import ALTERED_DATA, NO_TIMES
from recbench.data.cuts import COLLM_WINDOWS
from recbench.data.options import SplitOptions
from recbench.reporting.formatting import listed
from recbench.reporting.methods.citations import known_works
from recbench.results.audit import AuditResult
from recbench.results.evaluation import EvalResult
from recbench.results.headline import Measured
from recbench.results.screen import ScreenResult
from recbench.settings import Settings
from recbench.tasks.choice import TASKS

Scored: TypeAlias = EvalResult | ScreenResult

PART_NAMES = {"train": "training", "valid": "validation", "test": "test"}
_BY_TIME = ("user-time", "global-time", "leave-one-out")
_TIES = {"hash": "a hash of their ids", "file": "their order in the file"}
_SAMPLINGS = {"uniform": "uniformly", "popularity": "in proportion to their number of rows"}


def protocol_line(result: Scored) -> str:
    settings, task = result.settings, result.settings.task
    length = _history_length(settings)
    size = "all that fits" if length is None else f"up to {length:,}"
    history = "no history" if length == 0 else f"{settings.history.mode} history of {size}"
    asked = "full ranking" if TASKS[task.name].ranks else "yes/no"
    if task.candidates:
        asked = f"sampled ranking against {task.candidates:,} {task.sampling} negatives"
    if task.threshold is not None:
        asked += f" (likes ≥ {task.threshold:g})"
    rows = f"{PART_NAMES[settings.score_on]} rows"
    rows += f" of up to {task.users:,} sampled users" if task.users else ""
    return f"{used_data(result)}; {settings.split.name} split; {history}; {asked}; {rows}"


def used_data(result: Measured) -> str:
    """Its name, and the part of it that was kept."""
    data = data_source(result)
    if isinstance(result, AuditResult):
        return data
    if (core := result.settings.split.core) > 1:
        data += f" ({core}-core)"
    if sample := result.settings.sample:
        data += f" ({sample.users:,}-user slice)"
    return data


def data_source(result: Measured) -> str:
    """The data set as a paper names it. Other rows never pass for the publisher's."""
    options = result.settings.dataset.options
    if result.dataset == "file":
        return f"the data in {options['path']}" if options.get("path") else "our own data"
    name = str(known_works()["names"].get(result.dataset, f"the data set {result.dataset}"))
    name += f" ({options['edition']} edition)" if options.get("edition") else ""
    if any(words in note for note in result.notes for words in ALTERED_DATA):
        return f"a partial or altered copy of {name}"
    # Only these two are checked against what their publisher gives.
    is_unchecked = options.get("path") and result.dataset not in ("ml-100k", "ml-1m")
    return f"a local copy of {name}" if is_unchecked else name


def rows_sentences(result: Scored) -> str:
    settings = result.settings
    sentences = [f"We used {data_source(result)}.", *_filters(settings), *_split(result)]
    if isinstance(result, EvalResult) and result.rows:
        counts = (f"{n:,} {PART_NAMES[part]}" for part, n in result.rows.items() if n)
        sentences.append(f"That gave {listed(counts)} rows.")
    return " ".join([*sentences, *_task(settings)])


def history_sentence(result: Scored) -> str:
    settings, length = result.settings, _history_length(result.settings)
    if length == 0:
        return "Histories were empty."
    source = "the training rows alone"
    if settings.history.mode == "rolling":
        source = "all earlier rows, held-out ones included"
    elif (settings.history.mode, settings.score_on) == ("with-validation", "test"):
        source = "the training and validation rows"
    size = "as many of the" if length is None else f"up to {length:,} of the"
    fitting = " as fitted the prompt" * (length is None)
    before = "" if TASKS[settings.task.name].ranks else " before it"
    owner = "a scored row" if before else "a scored user"
    items = "items" if settings.task.threshold is None else "liked items"
    # What an outside model made of it is not known.
    history = "exported history" if getattr(result, "is_outside", False) else "history"
    held = f"{size} user's latest {items}{before}{fitting}"
    return f"The {history} of {owner} held {held}, from {source}."


def writes_titles(settings: Settings) -> bool:
    """Whether the model is an `LLMLister`, whose plugin may be gone."""
    return "tokens_per_title" in settings.model.options


def _history_length(settings: Settings) -> int | None:
    """A model that writes lists has a limit of its own, and a generative one may add one."""
    options, length = settings.model.options, settings.history.length
    if writes_titles(settings):
        return options.get("history")
    return min(length, options.get("history") or length) if "beams" in options else length


def _filters(settings: Settings) -> Iterator[str]:
    split, kept = settings.split, []
    if split.protocol:
        first, *_, end = COLLM_WINDOWS[split.protocol]
        kept.append(f"the rows from {first} until before {end} (UTC)")
    if split.protocol == "amazon-book":
        kept.append("the users and items with over 20 of those rows, in one pass")
    if split.titled:
        kept.append("the items that have a title")
    if split.repeats in ("first", "last"):
        kept.append(f"the {split.repeats} row of any repeated user and item")
    if split.core > 1:
        kept.append(f"the {split.core}-core")
    if kept:
        yield f"We kept only {', then '.join(kept)}."
    if sample := settings.sample:
        yield (
            f"We took a dense slice: {sample.users:,} users, picked by a hash of their id from "
            f"those with at least {sample.rows_per_user:,} rows on the {sample.items:,} most "
            f"frequent items, each with their first {sample.rows_per_user:,} such rows."
        )


def _split(result: Scored) -> Iterator[str]:
    split = result.settings.split
    yield _cut(split)
    if split.test:
        rounded = "Training" if split.name == "file-order" else "Held-out"
        yield f"{rounded} counts were rounded down."
    if any(note.startswith(NO_TIMES) for note in result.notes):
        yield f"{NO_TIMES}, so its own order counted."
    # Release 0.1.0 did not record how it broke ties.
    elif "ties" in split.model_fields_set and split.name in _BY_TIME:
        yield f"Rows were ordered by time, and ties by {_TIES[split.ties]}."


def _cut(split: SplitOptions) -> str:
    test, valid = (f"{100 * (share or 0):g}%" for share in (split.test, split.valid))
    before = f"the {valid} before them for validation" if split.valid else "none for validation"
    match split.name:
        case "user-time":
            return f"We held out the latest {test} of each user's rows for testing, and {before}."
        case "global-time":
            return f"We held out the latest {test} of all rows for testing, and {before}."
        case "file-order":
            rows = f"the last {test} of each user's rows in the file's order"
            return f"We held out {rows} for testing, and {before}."
        case "random":
            others = f"another {valid}" if split.valid else "none"
            rows = f"a random {test} of each user's rows (split seed {split.seed})"
            return f"We held out {rows} for testing, and {others} for validation."
        case "leave-one-out":
            return (
                "We held out each user's last row for testing and the one before it for validation "
                "(leave-one-out); users with fewer than three rows gave training rows only."
            )
        case "collm":
            _, valid_from, test_from, _ = COLLM_WINDOWS[split.protocol or ""]
            later = "the later half" if valid_from == test_from else f"those from {test_from} on"
            held_out = f"As in CoLLM, we held out the rows from {valid_from} on"
            return f"{held_out}: {later} for testing, and the others for validation."
    return "We kept the split that came with the data."


def _task(settings: Settings) -> Iterator[str]:
    task, part = settings.task, PART_NAMES[settings.score_on]
    like = None if task.threshold is None else f"a rating of at least {task.threshold:g}"
    if not TASKS[task.name].ranks:
        yield f"The task was to predict whether a {part} row is a like, which is {like}."
    else:
        known = "training and validation" if settings.score_on == "test" else "training"
        targets = f"Each user's {part} items" + (f" with {like}" if like else "")
        rivals = "all items of these rows (full ranking)"
        if task.candidates:
            rivals = f"up to {task.candidates:,} other items, drawn {_SAMPLINGS[task.sampling]} "
            rivals += "and the same for all models (sampled ranking)"
        yield f"{targets} were ranked against {rivals}, without the user's {known} items."
    if task.users:
        seed = settings.split.seed
        yield f"We scored a random sample of up to {task.users:,} users (split seed {seed})."
    if settings.score_on == "valid":
        yield "All figures are on the validation rows, which may also choose a model's checkpoints."
