"""Logged episodes: reading, collecting and fitting them."""
