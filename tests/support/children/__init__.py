"""What the processes that a test starts import."""
