"""A few users of a top-N run: their histories, targets and lists, and what an LLM told them."""

import numpy as np
import pandas as pd

from recbench.core.digests import generator
from recbench.experiment.chosen import Experiment
from recbench.experiment.outcome.transcripts import Transcripts, replies_about
from recbench.results.evaluation import ShownItem, UserCase
from recbench.tasks.base import PAIR
from recbench.tasks.topn import TopN

_LEAKED_FIRST = {"seen": 0, "hinted": 1, "unexposed": 2}


def user_cases(
    experiment: Experiment, predictions: pd.DataFrame, lists: pd.DataFrame, transcripts: Transcripts
) -> list[UserCase]:
    """Those whose nDCG moved most; among equals, first those with a leaked target, then by lot."""
    task, settings = experiment.task, experiment.settings
    assert isinstance(task, TopN)
    arms, length = ["clean", "dirty"] if experiment.leak else ["clean"], settings.task.k[-1]
    targets, lists = predictions[predictions["label"] == 1], lists[lists["rank"] <= length]
    ndcg = pd.DataFrame({arm: _ndcg(lists, arm, targets, length) for arm in arms})
    keys = (
        generator(settings.seed, "cases").random(len(ndcg)),
        ~ndcg.index.isin(targets.loc[targets["exposure"] == "seen", "user_id"]),
        -(ndcg[arms[-1]] - ndcg["clean"]).abs(),
    )
    histories = task.users.set_index("user_id")["history_titles"]

    def case(user: str) -> UserCase:
        own, listed = targets[targets["user_id"] == user], lists[lists["user_id"] == user]
        # The first target is the one whose prompt and record are shown.
        order = np.lexsort([own[f"{arms[-1]}_above"], own["exposure"].map(_LEAKED_FIRST)])
        exposures = dict(own[["item_id", "exposure"]].to_numpy()[order])

        def shown(item: str) -> ShownItem:
            return ShownItem(item_id=item, title=task.titles[item], exposure=exposures.get(item))

        def entries(arm: str) -> list[ShownItem | None]:
            places = listed.dropna(subset=arm).set_index("rank")[arm]
            ranks = range(1, max(places.index, default=0) + 1)
            return [shown(places[rank]) if rank in places else None for rank in ranks]

        first = next(iter(exposures))
        replies = {arm: replies_about(user, first, file) for arm, file in transcripts.items()}
        return UserCase(
            user_id=user,
            history=list(histories[user]),
            targets=list(map(shown, exposures)),
            lists={arm: entries(arm) for arm in arms},
            ndcg=ndcg.loc[user].to_dict(),
            replies={arm: found[0] for arm, found in replies.items() if found},
        )

    return list(map(case, ndcg.index[np.lexsort(keys)[: settings.cases]]))


def _ndcg(lists: pd.DataFrame, arm: str, targets: pd.DataFrame, length: int) -> pd.Series:
    """By user. Lots have settled the ties of a list, whereas the run's metric averages them."""
    counts = targets.groupby("user_id").size().clip(upper=length)
    ideal = np.cumsum(1 / np.log2(np.arange(counts.max()) + 2))[counts - 1]
    hits = lists.merge(targets[PAIR], left_on=["user_id", arm], right_on=PAIR)
    gained = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user_id"]).sum()
    return gained.reindex(counts.index, fill_value=0.0) / ideal
