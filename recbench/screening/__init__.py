"""A check of one suspect backbone, with no clean counterpart and no ledger."""
