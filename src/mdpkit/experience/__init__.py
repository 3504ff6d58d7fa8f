"""Where samples come from, and the one loop that feeds them to a rule."""
