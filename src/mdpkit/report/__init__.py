"""Presents results: in a terminal, in a notebook, as plots and as a page."""
