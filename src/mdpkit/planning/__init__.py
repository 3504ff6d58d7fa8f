"""Planning when the model is known."""
