"""Methods × seeds, on an executor."""
