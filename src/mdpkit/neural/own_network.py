"""A network that the user builds, as an Equinox module."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from mdpkit.errors import ArgumentError
from mdpkit.files.storable import storable
from mdpkit.neural.network import Network

# Called with an example input, the number of outputs and a random key.
Builder = Callable[[Any, int, Any], Any]


@storable
@dataclass(frozen=True)
class MissingBuilder:
    def __call__(self, example: Any, outputs: int, key: Any) -> Any:
        raise ArgumentError(
            "A saved file holds no code, so the function that builds the network is missing. "
            "Use policy.with_network(function), or resume with the method given again."
        )


@storable
@dataclass(frozen=True)
class OwnNetwork(Network):
    """An archive holds no code, so it keeps the shapes of the weights and leaves `build` out."""

    build: Builder
    stored_shapes: tuple[tuple[int, ...], ...] = ()

    ours: ClassVar[bool] = False

    @cached_property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        return self.stored_shapes or tuple(leaf.shape for leaf in self._first[0])

    @cached_property
    def _first(self) -> tuple[list[Any], Callable[[list[Any]], Any]]:
        import jax

        with jax.ensure_compile_time_eval():  # it may first be needed while a function is traced
            return self._make(0)

    def _make(self, seed: int) -> tuple[list[Any], Callable[[list[Any]], Any]]:
        """The weights of a new module, and how to put others in their place."""
        import equinox as eqx
        import jax

        example = _as_given(self.inputs.examples())
        module = self.build(example, self.own_outputs, jax.random.key(seed))
        weights, rest = eqx.partition(module, eqx.is_inexact_array)
        leaves, structure = jax.tree.flatten(weights)
        if not leaves or not callable(module):
            raise ArgumentError(
                f"network returned {repr(module)[:80]}. It must return an Equinox module that has weights."
            )
        if (size := jax.eval_shape(lambda seen: module(seen), example).size) != self.own_outputs:
            raise ArgumentError(f"The network gives {size:,} outputs, where {self.own_outputs:,} were asked.")
        return leaves, lambda layers: eqx.combine(jax.tree.unflatten(structure, layers), rest)

    def initial(self, rng: np.random.Generator, last_gain: float) -> list[Any]:
        return self._make(int(rng.integers(2**31)))[0]

    def _run(self, xp: Any, layers: list[Any], blocks: list[Any]) -> Any:
        import jax

        module = self._first[1](layers)
        return jax.vmap(lambda seen: module(seen).ravel())(_as_given(blocks))

    def to_stored(self) -> dict[str, Any]:
        return {
            "inputs": self.inputs,
            "outputs": self.outputs,
            "build": MissingBuilder(),
            "stored_shapes": self.shapes,
        }


def _as_given(blocks: list[Any]) -> Any:
    return blocks[0] if len(blocks) == 1 else tuple(blocks)
