"""Controls for the in-domain leak. Each takes away one thing that could explain its effect."""

import numpy as np
import pandas as pd

import recbench
from recbench.leakage import Leak
from recbench_plugins.scenarios.mixes import InDomain, in_leak_order


@recbench.register("scenario", "train-only")
class TrainOnly(InDomain):
    """As many records as in-domain, all of them training rows: the domain, without exposure."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        matched, is_train = self.sample(rows, seed), rows["part"] == "train"
        # Where repeats are kept, a training row can name a held-out pair.
        held_out = set(zip(rows["user_id"][~is_train], rows["item_id"][~is_train], strict=True))
        train = rows.loc[in_leak_order(rows[is_train], "train", seed)]
        harmless = [
            row
            for row, user, item, history in train[["user_id", "item_id", "history"]].itertuples()
            if not any((user, named) in held_out for named in (item, *history))
        ]
        if len(harmless) < len(matched):
            raise recbench.InputError(
                f"train-only needs {len(matched):,} training rows to match in-domain, and there "
                f"are {len(harmless):,}. Lower leak.in_domain."
            )
        return Leak(harmless[: len(matched)], would_be_seen=matched)


@recbench.register("scenario", "shuffled")
class Shuffled(InDomain):
    """The rows of in-domain, with their answers permuted: exposure, without the truth."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        chosen = sorted(self.sample(rows, seed))
        others = np.random.default_rng(recbench.derive_seed(seed, "shuffled")).permutation(chosen)
        return Leak(chosen, answers_from=dict(zip(chosen, others.tolist(), strict=True)))


@recbench.register("scenario", "reseeded")
class Reseeded(InDomain):
    """Leaks nothing, and trains the second arm with another seed: the noise floor."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        return Leak(would_be_seen=self.sample(rows, seed), reseeds=True)
