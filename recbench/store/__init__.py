"""The workspace and its result folders. No other package imports MLflow."""
