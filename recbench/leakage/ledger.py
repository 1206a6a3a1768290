"""The exposure ledger: what a leak gave away about each test row."""

import pandas as pd


def exposure_ledger(test: pd.DataFrame, leaked: pd.DataFrame) -> pd.DataFrame:
    """Mark each test row `seen` (its pair was a leak target), `hinted` (the pair occurs only in
    a leaked history) or `unexposed`."""
    targets = set(zip(leaked["user_id"], leaked["item_id"], strict=True))
    histories = zip(leaked["user_id"], leaked["history"], strict=True)
    mentioned = {(user, item) for user, history in histories for item in history}
    exposure = [
        "seen" if pair in targets else "hinted" if pair in mentioned else "unexposed"
        for pair in zip(test["user_id"], test["item_id"], strict=True)
    ]
    return test[["user_id", "item_id"]].assign(exposure=exposure)
