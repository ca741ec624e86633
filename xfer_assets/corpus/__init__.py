"""Corpora: reading them, storing their audio, and splitting them."""
