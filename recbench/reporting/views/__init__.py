"""From each kind of result to blocks."""
