"""A model behind an OpenAI-compatible server: requests, retries and the budget."""
