"""Policy gradients where the model is known, so that nothing is sampled."""
