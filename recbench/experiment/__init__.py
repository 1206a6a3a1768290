"""Running an evaluation from end to end, and recording it."""
