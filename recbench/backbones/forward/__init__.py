"""The plain and the packed forward pass."""
