"""The cases of `features.py`, a module for each of its sections."""
