"""The libraries of the extra `neural`."""

from importlib.util import find_spec

from mdpkit.errors import ArgumentError


def require_extra(user: str) -> None:
    if not all(map(find_spec, ("jax", "equinox", "optax"))):
        raise ArgumentError(f"{user} needs JAX, Equinox and Optax: pip install 'mdpkit[neural]'")
