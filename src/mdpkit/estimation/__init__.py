"""The value of a policy, from samples."""
