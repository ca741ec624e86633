"""Error counts."""
