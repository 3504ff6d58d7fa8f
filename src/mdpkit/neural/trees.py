"""Trees of JAX arrays as lists of NumPy's, which an archive can hold."""

from typing import Any

import jax
import numpy as np

from mdpkit.files.storable import require


def _is_key(leaf: Any) -> bool:
    return bool(jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key))


def stored(tree: Any) -> list[Any]:
    return [np.array(jax.random.key_data(leaf) if _is_key(leaf) else leaf) for leaf in jax.tree.leaves(tree)]


def restored(arrays: list[Any], like: Any, *, short: bool = False) -> Any:
    """A tree with the structure of `like`. With `short`, a table may lack last rows, which are zeros."""

    def leaf(array: Any, model: Any) -> Any:
        if _is_key(model):
            array = jax.random.wrap_key_data(array)
        elif short and np.ndim(array) > 1 and len(array) < model.shape[0]:
            array = np.pad(array, [(0, model.shape[0] - len(array))] + [(0, 0)] * (array.ndim - 1))
        require(np.shape(array) == model.shape, f"an array of shape {model.shape}, not {np.shape(array)}")
        return array if _is_key(model) else np.array(array, model.dtype)

    models, structure = jax.tree.flatten(like)
    require(len(arrays) == len(models), f"{len(models)} arrays, not {len(arrays)}")
    return jax.tree.unflatten(structure, list(map(leaf, arrays, models)))
