"""What each task asks of a fitted model."""
