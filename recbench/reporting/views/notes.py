"""Which of a run's notes apply, once its figures are known."""

from recbench.metrics.results import WOULD_BE_SEEN
from recbench.results.evaluation import EvalResult

# By these words, so that the notes of older runs are found too.
DID_NOT_TAKE = "a small effect may mean only that the leak did not take"
POSITIVE_CONTROL = "is a positive control"
LARGE_MODEL = "The quick preset gives no estimate for a large model."


def notes_that_apply(result: EvalResult, has_moved: bool = False) -> list[str]:
    """Each once. `has_moved` says that the effect is clear over all seeds, if not in this one."""
    slices = {each.slice: each for each in result.results if each.metric == result.headline}
    intervals = (slices[rows].ci for rows in ("seen", "all") if rows in slices)
    has_moved |= any(ci and not ci[0] <= 0 <= ci[1] for ci in intervals)
    is_control = WOULD_BE_SEEN in slices or result.leak == "shuffled"
    beside_the_point = [DID_NOT_TAKE] * has_moved
    if is_control or result.used_dirty_backbone is False:
        beside_the_point = [DID_NOT_TAKE, POSITIVE_CONTROL]
    notes = dict.fromkeys(result.notes)
    return [note for note in notes if not any(words in note for words in beside_the_point)]
