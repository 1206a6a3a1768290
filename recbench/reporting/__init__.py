"""From stored runs to what they show over seeds. Nothing here trains."""
