"""Taking a model away, and using it on new recordings."""
