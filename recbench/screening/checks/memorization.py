"""Is the lead over a classic model larger on items that the backbone recites, at equal popularity?

Items are recited or not, so items are what is resampled.
"""

from pathlib import Path
from typing import Final

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints
from recbench.core.digests import generator
from recbench.core.errors import InputError
from recbench.experiment.chosen import Experiment
from recbench.outcomes.audit import Audit
from recbench.results.audit import AuditResult
from recbench.results.files import AUDIT, REPLIES
from recbench.screening.evidence import Evidence, Excess, Finding, figures_of
from recbench.tasks.rewrites import PUBLISHED

FEWEST_ITEMS = 10
"""Recited ones, and others."""
_BAND = 10
"""Items are compared with this many that are next to them in popularity."""
_DRAWS = 1000

_NAME: Final = "memorization-gain"
_NO_AUDIT = "an audit of the backbone on this data (--audit)"


def recited_items(audit: str | Path | Audit, experiment: Experiment) -> pd.Series:
    """By item id, whether the audit's item probe got its title back exactly."""
    folder = audit.folder if isinstance(audit, Audit) else Path(audit).expanduser()
    folder = folder.parent if folder.is_file() else folder
    if not ((folder / AUDIT).is_file() and (folder / REPLIES).is_file()):
        raise InputError(f"{folder} is no result folder of `recbench audit`.")
    result, backbone = AuditResult.read(folder / AUDIT), experiment.backbone
    if result.fingerprint != experiment.interactions.fingerprint:
        raise InputError(f"The audit {folder} is of other data: {result.dataset}.")
    if backbone:
        is_other = not any(own.startswith(backbone.revision) for own in result.model_versions)
    else:
        is_other = bool(experiment.endpoint and experiment.endpoint.model != result.backbone)
    if is_other:
        raise InputError(f"The audit {folder} is of another backbone: {result.backbone}.")
    replies = pd.read_parquet(folder / REPLIES)
    asked = replies[(replies["probe"] == "item") & replies["control"].isna()]
    listing = experiment.dataset.listing("items", experiment.interactions)
    if asked.empty or listing is None:
        raise InputError(f"The audit {folder} has no item probe. Run it with the items' titles.")
    # The data may be another copy of the audited one, with its lines in another order.
    items = asked["asked"].str.removesuffix(listing.separator)
    return asked["exact"].groupby(items).any()


def check_memorization(evidence: Evidence, recited: pd.Series | None) -> Finding:
    if recited is None:
        return Finding(_NAME, _NO_AUDIT)
    scorer = evidence.scorer
    items = scorer.rows["item_id"].to_numpy()
    recited = recited[recited.index.isin(items)]
    if min(recited.sum(), (~recited).sum()) < FEWEST_ITEMS:
        return Finding(
            _NAME,
            f"{FEWEST_ITEMS} recited items and as many others: the audit asked for "
            f"{len(recited):,} of the scored items, and {recited.sum():,} came back "
            "(--set audit.rows=all asks for all)",
        )

    references = {name: own[PUBLISHED] for name, own in evidence.references().items()}
    best = max(references, key=lambda name: scorer.overall(references[name]).values[0])
    lead = scorer.by_row(evidence.suspect[PUBLISHED]) - scorer.by_row(references[best])
    by_item = pd.Series(lead).groupby(items).agg(["mean", "size"]).loc[recited.index]
    popularity = evidence.task.rows.labelled("train")["item_id"].value_counts()
    places = popularity.reindex(recited.index, fill_value=0).rank(method="first").to_numpy(np.int64)
    bands = (places - 1) * max(1, len(places) // _BAND) // len(places)

    random = generator(evidence.seed, "recited items")
    counts = [np.ones(len(bands)), *random.poisson(1, (_DRAWS, len(bands)))]
    given = by_item["mean"].to_numpy(), recited.to_numpy(float), bands
    draws = [_within_bands(*given, each * by_item["size"].to_numpy()) for each in counts]
    gain = Excess(np.array(draws), min(recited.sum(), (~recited).sum()))
    if gain.ci is None:
        return Finding(_NAME, "recited items and others of like popularity")
    text = (
        f"The backbone recites {recited.sum():,} of the {len(recited):,} scored items that were "
        f"audited. At equal popularity, they add {evidence.amount(gain)} to the lead over {best}."
    )
    return Finding(_NAME, text, gain.p, figures_of(gain))


def _within_bands(lead: Floats, recited: Floats, bands: Ints, weights: Floats) -> float:
    """The weighted least-squares effect of being recited, with an intercept for each band."""
    shares = np.bincount(bands, weights * recited) / np.bincount(bands, weights).clip(1e-12)
    surprise = recited - shares[bands]
    spread = weights @ surprise**2
    return float(weights @ (surprise * lead) / spread) if spread > 1e-9 else np.nan
