"""The study file, and the plan that it expands to."""
