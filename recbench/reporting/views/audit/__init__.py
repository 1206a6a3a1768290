"""The view of one audit."""
