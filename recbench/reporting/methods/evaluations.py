"""The methods of one evaluation, or of many over seeds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from recbench.analysis.measures import DRAWS, FUNCTION_DRAWS
from recbench.core.grouping import group_by
from recbench.reporting.formatting import counted, listed, named
from recbench.reporting.methods import leaks
from recbench.reporting.methods.rows import history_sentence, rows_sentences, writes_titles
from recbench.reporting.methods.software import language_model, software
from recbench.results.evaluation import EvalResult

_SEEN = "A scored row counts as seen if its user and item were the target of a leaked row."
_CLEAN = "Clean means not contaminated by us; pretraining may have included the data."
_OUTSIDE = "The predictions were made elsewhere, and recbench only measured them."
_LISTS = "In each list, repeats and known items were skipped, and unlisted items counted as misses."
_TITLES = (
    "The written titles were matched to items; repeats and known items were skipped, and invented "
    "titles and unlisted items counted as misses."
)


@dataclass(frozen=True)
class Seeds:
    """The runs of one model under one leak, and what the page calls those two."""

    runs: Sequence[EvalResult]
    model: str
    leak: str

    @property
    def first(self) -> EvalResult:
        return self.runs[0]


def one_run(result: EvalResult) -> str:
    sentences = [*_design([Seeds([result], result.model, result.leak or "")])]
    if result.leak:
        metrics = "HR, recall, nDCG and MRR" if result.ranks else "AUC and UAUC"
        sentences.append(
            f"Differences in {metrics} have 95% percentile intervals from "
            f"{result.settings.bootstrap_draws:,} paired bootstrap draws of users, which cover the "
            "choice of users and not the randomness of training."
        )
    return " ".join(sentences)


def over_seeds(experiments: Sequence[Seeds], functions: Sequence[str]) -> list[str]:
    """A paragraph for each set of rows. The last ends with the statistics of all.

    `functions` names the metrics that were given as plain functions.
    """
    by_rows = group_by(experiments, lambda each: rows_sentences(each.first))
    *others, last = (" ".join(_design(own)) for own in by_rows.values())
    statistics = " ".join(_statistics(experiments, functions))
    return [*others, last, statistics] if others else [f"{last} {statistics}"]


def _design(experiments: Sequence[Seeds]) -> Iterator[str]:
    leaking = [each for each in experiments if each.first.leak]
    yield rows_sentences(experiments[0].first)
    yield from _scoped(experiments, lambda each: history_sentence(each.first))
    yield _models(experiments)
    for aspect in (_baseline, _origin, _search, _decoding, _truncation):
        yield from _scoped(experiments, aspect)
    yield from _leaks(leaking, experiments)
    if not leaking:
        yield "No leak was injected."
    elif len(leaking) < len(experiments):
        alone = dict.fromkeys(each.model for each in experiments if not each.first.leak)
        yield f"We also ran {listed(alone)} with no leak."
    yield from _scoped(experiments, _seeds)


def _scoped(experiments: Sequence[Seeds], aspect: Callable[[Seeds], str]) -> Iterator[str]:
    """What does not hold for all is said with the models or leaks for which it does."""

    def names(each: Seeds) -> tuple[str, ...]:
        return each.model, each.leak, f"{each.model} under {each.leak}"

    for said, own in group_by(experiments, aspect).items():
        others = [names(each) for each in experiments if aspect(each) != said]
        if said and others:
            ways = list(zip(*map(names, own), strict=True))
            rest = zip(*others, strict=True)
            apart = (way for way, r in zip(ways, rest, strict=True) if not {*way} & {*r})
            about = listed(dict.fromkeys(next(apart, ways[-1])))
            yield f"For {about}, {said[0].lower()}{said[1:]}"
        elif said:
            yield said


def _models(experiments: Sequence[Seeds]) -> str:
    clauses = [
        listed(dict.fromkeys(each.model for each in own)) + (f" on {weights}" if weights else "")
        for weights, own in group_by(experiments, lambda e: language_model(e.first)).items()
    ]
    runs = (run for each in experiments for run in each.runs)
    return f"With {software(runs)}, we evaluated {'; and '.join(clauses)}."


def _baseline(each: Seeds) -> str:
    return f"The baseline was {each.first.settings.baseline}, fitted on clean rows."


def _origin(each: Seeds) -> str:
    return _OUTSIDE * each.first.is_outside


def _search(each: Seeds) -> str:
    if not (search := each.first.search):
        return ""
    trials = counted(len(search.trials), "trial")
    by = named(search.metric)
    return f"The settings were the best of {trials}, by {by} on clean validation rows."


def _decoding(each: Seeds) -> str:
    if beams := each.first.beams:
        return f"A search with {beams} beams found the top items, and all others tied for last."
    return (_TITLES if writes_titles(each.first.settings) else _LISTS) * bool(each.first.lists)


def _truncation(each: Seeds) -> str:
    is_cut = any(count for run in each.runs for count in run.truncated.values())
    return "Prompts that were too long lost their oldest history." * is_cut


def _leaks(leaking: Sequence[Seeds], experiments: Sequence[Seeds]) -> Iterator[str]:
    if not leaking:
        return
    yield "We compared a clean arm with a dirty one on the same rows."
    models = {each.model for each in experiments}
    for (leak, held), own in group_by(leaking, lambda e: (e.leak, leaks.content(e.runs))).items():
        given = dict.fromkeys(each.model for each in own)
        yield f"The leak {leak}{f', for {listed(given)},' * (given.keys() != models)} {held}."
    delivered = [each for each in leaking if not leaks.is_empty(each.runs)]
    yield from _scoped(delivered, lambda each: leaks.wording(each.runs))
    yield from _scoped(delivered, lambda each: leaks.delivery(each.runs))
    yield from _scoped(delivered, lambda each: leaks.neglect(each.runs))
    part = leaking[0].first.settings.score_on
    if any((run.leaked_rows or {}).get(part) for each in leaking for run in each.runs):
        yield _SEEN
    yield from _scoped(leaking, _mitigations)
    if any(each.first.backbone for each in leaking):
        yield _CLEAN


def _mitigations(each: Seeds) -> str:
    names = dict.fromkeys(own.mitigation for run in each.runs for own in run.mitigations)
    return f"We also measured the effect of mitigating by {listed(names)}." if names else ""


def _seeds(each: Seeds) -> str:
    seeds = [str(run.seed) for run in each.runs]
    return f"The seed{'s were' if seeds[1:] else ' was'} {listed(seeds)}."


def _statistics(experiments: Sequence[Seeds], functions: Sequence[str]) -> Iterator[str]:
    counts = {len(each.runs) for each in experiments}
    draws = f"{DRAWS:,} bootstrap draws"
    draws += f" ({FUNCTION_DRAWS:,} for {listed(functions)})" if functions else ""
    if max(counts) > 1:
        yield (
            "Figures are means over seeds. Their 95% intervals are t-intervals over seeds, widened "
            f"for the choice of users by {draws} that all seeds share."
        )
    if min(counts) == 1:
        yield f"With one seed, a 95% interval covers only the choice of users, by {draws}."
    if any(each.first.ranks and not each.first.leak for each in experiments):
        yield "With no leak, metrics of ranks have a binomial interval of like width."
    yield "The catalogue is taken as given."
    yield "We corrected p-values, but not intervals, by Holm's method in each family of tests."
