"""Samples of any state and action, on demand."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdpkit._checks import whole_number
from mdpkit._jit import Floats, Indices, kernel
from mdpkit.errors import ArgumentError, ModelError
from mdpkit.experience.stream import Stream, uniform
from mdpkit.model.description import Sense, listed
from mdpkit.model.dynamics import END, Outcomes
from mdpkit.model.labels import native
from mdpkit.model.mdp import MDP
from mdpkit.planning.analysis.lottery import Lottery, draw, make_lottery, single_lottery
from mdpkit.planning.lookups import pair_of

if TYPE_CHECKING:
    from mdpkit.experience.environment import ModelEnv


class Draws(NamedTuple):
    """Samples of consecutive `real_pairs`, going round to the first after the last."""

    successor: Indices  # the position after the last state's, where the episode ends
    reward: Floats  # to be maximised


class Simulator:
    """A source that can be put in any state. `mdp.simulator()` makes one; so does a function of your own.

    `sample(state, action, rng)` returns (next_state, reward), where a next state of None ends the episode.
    It must take its randomness from `rng`, a NumPy generator, for a seed to repeat a run. The other
    arguments are those of `MDP.from_function`.
    """

    access = "simulator"

    def __init__(
        self,
        sample: Callable[[Any, Any, np.random.Generator], tuple[Any, float]],
        *,
        states: Iterable[Any],
        actions: Iterable[Any] | Callable[[Any], Iterable[Any]],
        terminal: Iterable[Any] = (),
        start: Any = None,
        start_distribution: Mapping[Any, float] | ArrayLike | None = None,
        sense: Sense = "reward",
    ) -> None:
        if not callable(sample):
            raise ArgumentError(f"sample is {sample!r}; it must be a function of a state, an action and rng.")
        # A model in which every step ends lists and checks the states and their actions.
        outline = MDP.from_function(
            lambda state, action: [(1.0, None, 0.0)],
            states=states,
            actions=actions,
            terminal=listed(terminal),
            start=start,
            start_distribution=start_distribution,
            sense=sense,
        )
        self._adopt(outline, sample)

    @classmethod
    def of(cls, mdp: MDP) -> "Simulator":
        simulator = cls.__new__(cls)
        simulator._adopt(mdp, None)
        return simulator

    def _adopt(self, outline: MDP, function: Callable[..., Any] | None) -> None:
        self.outline, self._function = outline, function
        self.mdp = outline if function is None else None
        self.states, self.actions, self.sign = outline.states, outline.actions, outline.sign
        self.first_pair, self.pair_action = outline.dynamics.first_pair, outline.pair_action

    @cached_property
    def starts(self) -> Lottery:
        return single_lottery(self.outline.require_start("An environment"))

    @cached_property
    def luck(self) -> Lottery:
        return make_lottery(self.outline.outcomes.start, self.outline.outcomes.probability)

    @cached_property
    def real_pairs(self) -> Indices:
        """Those of the states that are not terminal."""
        return np.flatnonzero(self.pair_action >= 0).astype(np.uint32)

    def env(self, *, max_steps: int | None = None) -> "ModelEnv":
        """A Gymnasium environment that plays episodes from the start."""
        from mdpkit.experience.environment import ModelEnv

        return ModelEnv(self, max_steps=max_steps)

    def sample(self, state: Any, action: Any, rng: np.random.Generator) -> tuple[Any, float]:
        """A next state and a reward (or cost), in labels. The next state is None if the episode ends."""
        successor, reward, ended = self.draw_one(pair_of(self.outline, state, action), rng)
        return None if ended else self.states[successor], reward

    def fit(self, samples: int, *, seed: int = 0) -> MDP:
        """The model of the frequencies and mean rewards in this many samples of each state and action."""
        from mdpkit.experience.sampled_model import sampled_model

        return sampled_model(self, whole_number(samples, "samples"), whole_number(seed, "seed", least=0))

    def draw_one(self, pair: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        """A pair's successor by position, its reward in the user's units, and whether the episode ends."""
        outline = self.outline
        if self._function is None or self.pair_action[pair] < 0:
            outcomes, at = outline.outcomes, draw(self.luck, pair, rng.random())
            return int(outcomes.successor[at]), float(outcomes.reward[at]), bool(outcomes.ends[at])
        state, action = self._pair_labels[pair]
        answer = self._function(state, action, rng)
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            problem = f"returned {answer!r}. It must return (next_state, {outline.sense})"
        elif not (isinstance(answer[1], float | int | Real | np.bool_) and math.isfinite(answer[1])):
            problem = f"gave the {outline.sense} {answer[1]!r}. It must be a finite number"
        elif answer[0] is None:
            return END, float(answer[1]), True
        elif (successor := self.states.find(answer[0])) >= 0:
            return successor, float(answer[1]), bool(outline.is_terminal[successor])
        else:
            problem = f"led to {native(answer[0])!r}, which is not among the states"
        raise ModelError(f"For state {state!r} and action {action!r}, the sampling function {problem}.")

    @cached_property
    def _pair_labels(self) -> list[tuple[Any, Any]]:
        states, actions = list(self.states), [*self.actions, None]
        pairs = zip(self.outline.pair_state.tolist(), self.pair_action.tolist(), strict=True)
        return [(states[state], actions[action]) for state, action in pairs]

    def draw_many(self, first: int, count: int, stream: Stream, rng: np.random.Generator) -> Draws:
        """One sample each of `count` pairs from `first` on. A model uses `stream`, and a function `rng`."""
        draws, pairs, end = (
            Draws(np.empty(count, np.uint32), np.empty(count)),
            self.real_pairs,
            len(self.states),
        )
        if self._function is None:
            _draw_pairs(self.outline.outcomes, self.luck, self.sign, end, stream, pairs, first, draws)
            return draws
        for place in range(count):
            successor, reward, ended = self.draw_one(pairs[(first + place) % len(pairs)], rng)
            draws.successor[place], draws.reward[place] = end if ended else successor, self.sign * reward
        return draws

    def __repr__(self) -> str:
        return f"Simulator({len(self.states):,} states, {len(self.actions):,} actions)"


@kernel()
def _draw_pairs(
    outcomes: Outcomes,
    luck: Lottery,
    sign: float,
    end: int,
    stream: Stream,
    pairs: Indices,
    turn: int,
    draws: Draws,
) -> None:
    for place in range(len(draws.reward)):
        at = draw(luck, pairs[turn], uniform(stream))
        draws.successor[place] = end if outcomes.ends[at] else outcomes.successor[at]
        draws.reward[place] = sign * outcomes.reward[at]
        turn = turn + 1 if turn + 1 < len(pairs) else 0
