"""The built-in study, on synthetic speech."""
