"""Models, policies and objectives."""
