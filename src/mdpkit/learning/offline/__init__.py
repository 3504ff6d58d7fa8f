"""A better policy, learned from logs."""
