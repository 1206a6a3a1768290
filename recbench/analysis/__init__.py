"""What stored runs show over seeds, as numbers."""
