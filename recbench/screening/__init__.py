"""A check of one suspect backbone, with no clean twin and no ledger."""
