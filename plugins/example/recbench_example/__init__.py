"""A classic model and an LLM recommender, found by entry point."""
