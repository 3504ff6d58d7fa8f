"""Learning with neural networks. Only this package imports JAX, and only once a run begins."""
