"""One reader for each corpus format. Each has a `LAYOUT`, and a `read` that finds nothing in another format."""
