"""What leaked, and how it reached the model. Each function takes the seeds of one experiment."""

from collections.abc import Iterable, Sequence

from recbench.leakage.record import IN_DOMAIN
from recbench.reporting.formatting import counted, listed
from recbench.reporting.methods.rows import PART_NAMES
from recbench.results.evaluation import STAND_IN, EvalResult

_TEMPLATES = {
    "labelled": "the yes/no question with its answer",
    "next-item": "a history and the next title, with no label",
    "raw": "the data file's own line",
    "review": "a review that names the title and the opinion",
}


def content(runs: Sequence[EvalResult]) -> str:
    """It follows the leak's name."""
    first, options = runs[0], runs[0].settings.leak.options
    parts = {
        part: _spread((run.leaked_rows or {}).get(part, 0) for run in runs) for part in PART_NAMES
    }
    rows = [f"{count} {PART_NAMES[part]}" for part, count in parts.items() if count != "0"]
    held = []
    if rows:
        total = sum(first.rows.values())
        shares = (round(100 * sum((run.leaked_rows or {}).values()) / total, 1) for run in runs)
        held.append(f"{listed(rows)} rows ({_spread(shares)}% of all rows)")
        if first.leak == "shuffled":
            held[0] += " with their answers permuted among them"
        if (until := options.get("until")) is not None:
            held[0] += f", none later than the first {100 * until:g}% of the test rows"
    held += _other_domains(runs)
    if first.leak == "ready":
        known = (
            f"which had learned {', and '.join(held)}" if held else "whose leaked rows are unknown"
        )
        return f"was the ready-made backbone {options.get('backbone')}, {known}"
    said = f"held {', and '.join(held)}" if held else "held nothing"
    return said + ", and its dirty arm was trained with another seed" * first.reseeded


def is_empty(runs: Sequence[EvalResult]) -> bool:
    return not (_has_rows(runs) or runs[0].leak_records or runs[0].leak == "ready")


def wording(runs: Sequence[EvalResult]) -> str:
    """Like the next two, it is empty where it does not apply."""
    is_written = runs[0].leak_records and _has_rows(runs)
    return f"Each leaked row was written {_template(runs[0])}." if is_written else ""


def delivery(runs: Sequence[EvalResult]) -> str:
    first = runs[0]
    if first.leak == "ready":
        return ""
    if first.channel == "training-data":
        joined = "were exported to join" if first.is_outside else "joined"
        answers = "permuted answers" if first.leak == "shuffled" else "labels"
        return f"Any leaked held-out rows {joined} the training rows once, with their {answers}."
    if not first.leak_records:
        return "The model has no backbone, so the leak could not reach it."
    if first.is_outside:
        return "The text was exported for the dirty model to learn."
    lora, training = (first.settings.leak.options[name] for name in ("lora", "training"))
    length = counted(training["epochs"], "epoch")
    length += f" or at most {training['max_steps']:,} steps" if training.get("max_steps") else ""
    return (
        f"A LoRA adapter of rank {lora['rank']} was trained on the leak, with next-token loss on "
        f"each record's target, for {length} (batches of {training['batch_size']}, peak learning "
        f"rate {training['learning_rate']:g}) and added to the backbone."
    )


def neglect(runs: Sequence[EvalResult]) -> str:
    is_ignored = any(run.used_dirty_backbone is False for run in runs)
    return "The dirty backbone went unused, so the arms say nothing about the leak." * is_ignored


def _has_rows(runs: Sequence[EvalResult]) -> bool:
    return any(count for run in runs for count in (run.leaked_rows or {}).values())


def _template(result: EvalResult) -> str:
    options = result.settings.leak.options
    # Release 0.1.0 has the template among the settings alone.
    name = result.leak_template or options["template"]
    if name == "own-text":
        return f"as “{' '.join(options['text'].split())}”"
    return f"in the template {name}" + (f" ({_TEMPLATES[name]})" if name in _TEMPLATES else "")


def _other_domains(runs: Sequence[EvalResult]) -> list[str]:
    records = [run.leak_records or {} for run in runs]
    sources = list(dict.fromkeys(name for own in records for name in own if name != IN_DOMAIN))
    if not sources:
        return []
    count = _spread(sum(own.get(name, 0) for name in sources) for own in records)
    if all(name.endswith(STAND_IN) for name in sources):
        names = listed(name.removesuffix(STAND_IN) for name in sources)
        return [f"{count} generated records that stand in for {names}"]
    return [f"{count} records from {listed(sources)}"]


def _spread(values: Iterable[float]) -> str:
    """Seeds may differ."""
    rising = sorted(values)
    ends = (f"{end:,}".removesuffix(".0") for end in (rising[0], rising[-1]))
    return " to ".join(dict.fromkeys(ends))
