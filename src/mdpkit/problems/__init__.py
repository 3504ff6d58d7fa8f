"""Ready-made models with known answers."""
