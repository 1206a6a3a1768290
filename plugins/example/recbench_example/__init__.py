"""Three models, a metric and a detector, found by entry point."""
