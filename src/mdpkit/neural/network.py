"""The default networks. Weights are one flat vector, so that an optimiser's step is a few operations."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from mdpkit.files.storable import storable
from mdpkit.neural.inputs import Inputs

ACTIVATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "relu": lambda xp, x: xp.maximum(x, 0),
    "tanh": lambda xp, x: xp.tanh(x),
}
_CHANNELS = 16, 32
_LARGEST_BOARD = 12  # a larger picture is first shrunk to this


@dataclass(frozen=True)
class Network(ABC):
    """Maps rows of observations to `outputs` numbers each."""

    inputs: Inputs
    outputs: int

    ours: ClassVar[bool] = True

    @property
    @abstractmethod
    def shapes(self) -> tuple[tuple[int, ...], ...]: ...

    @property
    def runs_in_numpy(self) -> bool:
        return False

    @abstractmethod
    def initial(self, rng: np.random.Generator, last_gain: float) -> list[Any]: ...

    @abstractmethod
    def _run(self, xp: Any, layers: list[Any], blocks: list[Any]) -> Any: ...

    @property
    def own_outputs(self) -> int:
        """With features of the action, the network scores one action at a time."""
        return 1 if self.inputs.per_action else self.outputs

    def apply(self, xp: Any, layers: list[Any], scales: Any, rows: Any) -> Any:
        found = self._run(xp, layers, self.inputs.expand(xp, rows, scales))
        if self.inputs.per_action:
            found = found.reshape(len(rows), self.outputs, -1).mean(axis=2)
        return found


@storable
@dataclass(frozen=True)
class Layers(Network):
    """Convolutions for each picture, and then dense layers over all the parts."""

    hidden: tuple[int, ...]
    activation: str

    @property
    def runs_in_numpy(self) -> bool:
        return all(part.kind != "picture" for part in self.inputs.parts)

    @cached_property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        shapes: list[tuple[int, ...]] = []
        width = 0
        for part, example in zip(self.inputs.parts, self.inputs.examples(), strict=True):
            shape = example.shape
            if part.kind == "picture":
                shape = _channels_last(np, example[None]).shape[1:]
                for side, stride, channels in _convolutions(shape):
                    shapes += [(side, side, shape[2], channels), (channels,)]
                    shape = -(-shape[0] // stride), -(-shape[1] // stride), channels
            width += math.prod(shape)
        for units in *self.hidden, self.own_outputs:
            shapes += [(width, units), (units,)]
            width = units
        return tuple(shapes)

    def initial(self, rng: np.random.Generator, last_gain: float) -> list[Any]:
        layers = [
            _orthogonal(rng, shape) * math.sqrt(2) if len(shape) > 1 else np.zeros(shape)
            for shape in self.shapes
        ]
        layers[-2] *= last_gain / math.sqrt(2)
        return layers

    def _run(self, xp: Any, layers: list[Any], blocks: list[Any]) -> Any:
        at, flat = 0, []
        for part, block in zip(self.inputs.parts, blocks, strict=True):
            if part.kind == "picture":
                block = _channels_last(xp, block)
                for _, stride, _ in _convolutions(block.shape[1:]):
                    block = xp.maximum(_convolve(block, layers[at], stride) + layers[at + 1], 0)
                    at += 2
            flat.append(block if block.ndim == 2 else block.reshape(len(block), -1))
        x, activate = (
            flat[0] if len(flat) == 1 else xp.concatenate(flat, axis=1),
            ACTIVATIONS[self.activation],
        )
        product = np.matmul if xp is np else _traced_product
        for layer in range(at, len(layers) - 2, 2):
            x = activate(xp, product(x, layers[layer]) + layers[layer + 1])
        return product(x, layers[-2]) + layers[-1]


def _traced_product(rows: Any, weights: Any) -> Any:
    from mdpkit.neural.steering import product

    return product(rows, weights)


def _channels_last(xp: Any, pictures: Any) -> Any:
    if pictures.ndim == 3:
        return pictures[..., None]
    first, middle, last = pictures.shape[1:]
    channels_first = first != middle and (middle == last or first < last)
    return xp.moveaxis(pictures, 1, 3) if channels_first else pictures


def _convolutions(shape: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """The side, stride and channels of each."""
    side, strides = max(shape[:2]), list[int]()
    while side > _LARGEST_BOARD or len(strides) < 2:
        strides.append(4 if side >= 64 else 2 if side > _LARGEST_BOARD else 1)
        side = -(-side // strides[-1])
    return [(8 if stride == 4 else 3, stride, _CHANNELS[place > 0]) for place, stride in enumerate(strides)]


def _convolve(pictures: Any, kernel: Any, stride: int) -> Any:
    from jax import lax

    layout = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(pictures, kernel, (stride, stride), "SAME", dimension_numbers=layout)


def _orthogonal(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    rows, columns = math.prod(shape[:-1]), shape[-1]
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return (q if rows >= columns else q.T).reshape(shape)


@storable
@dataclass(frozen=True)
class Networks:
    """All that a method trains. For Q-learning the actor's outputs are Q, and there is no critic."""

    actor: Network
    critic: Network | None
    continuous: bool  # the weights then end with the logarithm of each action's standard deviation

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        spread = [(self.actor.outputs,)] if self.continuous else []
        return [*self.actor.shapes, *(self.critic.shapes if self.critic else ()), *spread]

    @cached_property
    def size(self) -> int:
        return sum(map(math.prod, self._shapes))

    def initial(self, rng: np.random.Generator) -> Any:
        # A policy starts out close to uniform.
        layers = self.actor.initial(rng, 0.01 if self.critic else 1.0)
        layers += self.critic.initial(rng, 1.0) if self.critic else []
        layers += [np.zeros(self.actor.outputs)] if self.continuous else []
        return np.concatenate([np.ravel(layer) for layer in layers], dtype=np.float32)

    def split(self, xp: Any, weights: Any) -> tuple[list[Any], list[Any], Any]:
        """The actor's layers, the critic's, and the logarithm of the spread. In NumPy they are views."""
        pieces = xp.split(weights, np.cumsum([math.prod(shape) for shape in self._shapes])[:-1].tolist())
        layers = [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
        spread, count = layers.pop() if self.continuous else None, len(self.actor.shapes)
        return layers[:count], layers[count:], spread

    def scores(self, xp: Any, weights: Any, scales: Any, rows: Any) -> Any:
        return self.actor.apply(xp, self.split(xp, weights)[0], scales, rows)

    def values(self, xp: Any, weights: Any, scales: Any, rows: Any) -> Any:
        assert self.critic is not None
        return self.critic.apply(xp, self.split(xp, weights)[1], scales, rows)[:, 0]

    def spread(self, xp: Any, weights: Any) -> Any:
        return xp.exp(weights[-self.actor.outputs :]) if self.continuous else None
