"""The view of many stored runs."""
