"""How a result came about, in words for a paper. All is read from its stored document."""
