"""The typed documents that commands return and store."""
