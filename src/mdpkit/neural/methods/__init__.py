"""The settings of the neural methods. They can be made, listed and loaded without JAX."""
