"""The memorization audit, from end to end."""
