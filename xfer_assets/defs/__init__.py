"""Dagster assets over the plan."""
