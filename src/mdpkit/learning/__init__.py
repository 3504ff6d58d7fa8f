"""The best policy, from samples."""
