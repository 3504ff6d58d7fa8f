"""Linear features: each turns a state, or a state and an action, into a sparse vector."""

import dataclasses
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._checks import whole_number
from mdpkit._jit import Floats, Indices, kernel, plain
from mdpkit.errors import ArgumentError, LimitError
from mdpkit.files.storable import storable
from mdpkit.model.labels import Labels, native
from mdpkit.model.validate import numbers

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_FEATURES = 10**8
_NO_BOUND = 1e30  # Gymnasium also spells infinity as the largest float32


class Rows(NamedTuple):
    """Sparse vectors that each have the same number of entries."""

    feature: Indices  # [rows, entries]
    value: Floats  # [rows, entries]


class Domain(NamedTuple):
    """What is known of the states before any is seen."""

    example: Any
    states: Labels | None = None  # if they can be listed
    actions: Labels | None = None
    low: Any = None  # of each part, if they are vectors
    high: Any = None


class Features(ABC):
    """A feature map. `settle` completes it for a source; then it has a `size`, and can `encode`."""

    @property
    def by_action(self) -> bool:
        """Whether it takes an action too. If not, each action gets its own weights."""
        return False

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def settle(self, domain: Domain) -> Self: ...

    @abstractmethod
    def encode(self, states: Sequence[Any], actions: Sequence[Any] | None = None) -> Rows:
        """A row for each state. With `by_action`, `actions` has as many labels as `states`."""

    def matrix(self, states: Sequence[Any], actions: Sequence[Any] | None = None) -> "csr_array":
        """The same as a sparse matrix."""
        from scipy.sparse import csr_array

        index, value = self.encode(states, actions)
        starts = np.arange(len(index) + 1) * index.shape[1]
        return csr_array((value.ravel(), index.ravel().astype(np.int64), starts), (len(index), self.size))


FeaturesLike = Features | Callable[..., ArrayLike] | ArrayLike


def as_features(given: FeaturesLike | None, domain: Domain) -> Features:
    """The settled features. By default they are one-hot where states can be listed, and else tile coding."""
    if given is None:
        given = TileCoding() if domain.states is None else OneHot()
    elif isinstance(given, type | str):
        raise ArgumentError(
            f"features is {given!r}; it must be mk.OneHot(), mk.TileCoding(), a function or an array."
        )
    elif not isinstance(given, Features):
        given = FunctionFeatures(given) if callable(given) else ArrayFeatures(numbers(given, "features"))
    return given.settle(domain)


def _positions(labels: Labels | None, wanted: Sequence[Any], kind: str) -> Indices:
    assert labels is not None
    if wanted is labels:
        return np.arange(len(labels), dtype=np.uint32)
    return np.array([labels.locate(label, kind) for label in wanted], np.uint32)


def _listed(domain: Domain, name: str) -> Labels:
    if domain.states is None:
        raise ArgumentError(f"{name} needs states that can be listed. Use mk.TileCoding(), or a function.")
    return domain.states


def _dense(vectors: Floats) -> Rows:
    if not np.isfinite(vectors).all():
        raise ArgumentError(f"A feature is {vectors[~np.isfinite(vectors)][0]}. All must be finite numbers.")
    index = np.arange(vectors.shape[1], dtype=np.uint32)
    return Rows(np.repeat(index[None], len(vectors), axis=0), plain(vectors, np.float64))


@dataclass(frozen=True, kw_only=True)
class OneHot(Features):
    """A feature for each state, which makes a linear method tabular."""

    states: Labels | None = dataclasses.field(default=None, repr=False, hash=False)

    @property
    def size(self) -> int:
        return len(self.states or ())

    def settle(self, domain: Domain) -> Self:
        return dataclasses.replace(self, states=_listed(domain, "OneHot"))

    def encode(self, states: Sequence[Any], actions: Sequence[Any] | None = None) -> Rows:
        return Rows(_positions(self.states, states, "state")[:, None].copy(), np.ones((len(states), 1)))


@dataclass(frozen=True, kw_only=True)
class TileCoding(Features):
    """`tilings` shifted grids, each with `tiles` to a side, over the box from `low` to `high`.

    The box is by default the observation space. A state outside counts as the nearest one inside. The size
    grows exponentially with the parts of the state, so past about six use a function or a network.
    """

    tiles: int = 8
    tilings: int = 8
    low: Any = None
    high: Any = None

    def __post_init__(self) -> None:
        for name in "tiles", "tilings":
            object.__setattr__(self, name, whole_number(getattr(self, name), name))
        for name in "low", "high":
            if (bound := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(numbers(bound, name).ravel().tolist()))

    @property
    def size(self) -> int:
        return int(self.tilings * (self.tiles + 1) ** len(self.low))

    def settle(self, domain: Domain) -> Self:
        low, high, parts = domain.low, domain.high, numbers(domain.example, "A state for TileCoding").size
        if low is None and domain.states is not None:
            points = numbers(list(domain.states), "The states for TileCoding").reshape(-1, parts)
            low, high = points.min(axis=0), np.maximum(points.max(axis=0), points.min(axis=0) + 1)
        bounds = {}
        for name, given, known in ("low", self.low, low), ("high", self.high, high):
            bound = np.ravel(np.inf if given is None and known is None else known if given is None else given)
            if len(bound) not in (1, parts):
                raise ArgumentError(f"{name} has {len(bound)} numbers, but a state has {parts}.")
            bounds[name] = np.broadcast_to(bound, parts).astype(np.float64)
        width = np.clip(bounds["high"], -_NO_BOUND, _NO_BOUND) - np.clip(bounds["low"], -_NO_BOUND, _NO_BOUND)
        for part in np.flatnonzero(~((width > 0) & (width < _NO_BOUND / 2)))[:1]:
            raise ArgumentError(
                f"Part {part} of the state runs from {bounds['low'][part]:g} to {bounds['high'][part]:g}. "
                "Tiles need a finite range: give mk.TileCoding(low=…, high=…) as the features."
            )
        settled = dataclasses.replace(self, low=bounds["low"], high=bounds["high"])
        if settled.size > MAX_FEATURES:
            raise LimitError(
                f"Tiles over {parts} parts make more than {MAX_FEATURES:,} features. "
                "Use fewer tiles, a function, or a neural method."
            )
        return settled

    def encode(self, states: Sequence[Any], actions: Sequence[Any] | None = None) -> Rows:
        points = plain(numbers(states, "A state"), np.float64).reshape(len(states), -1)
        index = np.empty((len(states), self.tilings), np.uint32)
        fits = points.shape[1] == len(self.low) == len(self.high)
        if not (fits and _find_tiles(points, np.array([self.low, self.high]), self.tiles, index)):
            raise ArgumentError(f"A state must be {len(self.low)} numbers, none of them NaN, to have tiles.")
        return Rows(index, np.ones(index.shape))


@kernel()
def _find_tiles(points: Floats, box: Floats, tiles: int, index: Indices) -> bool:
    tilings = index.shape[1]
    for row in range(len(points)):
        for tiling in range(tilings):
            tile = tiling
            for part in range(points.shape[1]):
                share = (points[row, part] - box[0, part]) / (box[1, part] - box[0, part])
                if share != share:
                    return False
                # Odd multiples keep the tilings from lining up along the diagonal.
                shift = tiling * (2 * part + 1) % tilings / tilings
                tile = tile * (tiles + 1) + int(min(max(share, 0.0), 1.0) * tiles + shift)
            index[row, tiling] = tile
    return True


@storable
@dataclass(frozen=True, eq=False)
class ArrayFeatures(Features):
    """Vectors listed as states × features, or states × actions × features, in the order of the labels."""

    array: Floats
    states: Labels | None = None
    actions: Labels | None = None

    @property
    def by_action(self) -> bool:
        return self.array.ndim == 3

    @property
    def size(self) -> int:
        return int(self.array.shape[-1])

    def settle(self, domain: Domain) -> Self:
        states, actions = len(_listed(domain, "An array of features")), len(domain.actions or ())
        if self.array.shape[:-1] not in ((states,), (states, actions)) or not self.size:
            raise ArgumentError(
                f"features has shape {self.array.shape}. It must be ({states}, features) or "
                f"({states}, {actions}, features)."
            )
        return dataclasses.replace(self, states=domain.states, actions=domain.actions)

    def encode(self, states: Sequence[Any], actions: Sequence[Any] | None = None) -> Rows:
        rows = _positions(self.states, states, "state")
        if actions is None or not self.by_action:
            return _dense(self.array[rows])
        return _dense(self.array[rows, _positions(self.actions, actions, "action")])


@storable
@dataclass(frozen=True)
class FunctionFeatures(Features):
    """The user's function of a state, or of a state and an action. An archive holds no code, so not this."""

    function: Callable[..., ArrayLike] | None
    length: int = 0
    takes_action: bool = False
    array_form: tuple[str, tuple[int, ...]] | None = None  # the states' dtype and shape, if they are arrays

    @property
    def by_action(self) -> bool:
        return self.takes_action

    @property
    def size(self) -> int:
        return self.length

    def settle(self, domain: Domain) -> Self:
        function = self._function()
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # a built-in
            parameters = []
        needed = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
        actions = domain.actions[:1] if len(needed) == 2 and domain.actions else []
        length = numbers(function(domain.example, *actions), "What features returns").size
        example = domain.example
        form = (example.dtype.name, example.shape) if isinstance(example, np.ndarray) else None
        return dataclasses.replace(self, length=max(length, 1), takes_action=bool(actions), array_form=form)

    def encode(self, states: Sequence[Any], actions: Sequence[Any] | None = None) -> Rows:
        function, vectors = self._function(), np.empty((len(states), self.length))
        for row, state in enumerate(map(self._as_in_training, states)):
            answer = function(state, actions[row]) if actions and self.takes_action else function(state)
            vector = numbers(answer, "What features returns")
            if vector.size != self.length:
                raise ArgumentError(
                    f"features returns {vector.size} numbers for state {native(state)!r}, "
                    f"but {self.length} for another."
                )
            vectors[row] = vector.ravel()
        return _dense(vectors)

    def _as_in_training(self, state: Any) -> Any:
        """To a function that was written for arrays, 2 * state would repeat a list."""
        if self.array_form is None or isinstance(state, np.ndarray):
            return state
        (dtype, shape), given = self.array_form, numbers(state, "A state")
        if given.size != math.prod(shape):
            raise ArgumentError(f"The state is {state!r}; it must be {math.prod(shape)} numbers.")
        return given.astype(dtype).reshape(shape)

    def _function(self) -> Callable[..., ArrayLike]:
        if self.function is None:
            raise ArgumentError(
                "A saved file holds no code, so the function that gave the features is missing. "
                "Use policy.with_features(function), or resume with the method given again."
            )
        return self.function

    def to_stored(self) -> dict[str, Any]:
        return vars(self) | {"function": None}


@dataclass(frozen=True, kw_only=True)
class WithFeatures:
    """The settings of a method that takes features."""

    features: FeaturesLike | None = None

    def to_stored(self) -> dict[str, Any]:
        """An archive holds no code, so a function is replaced by a stand-in that says so."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return fields | {"features": FunctionFeatures(None)} if callable(self.features) else fields
