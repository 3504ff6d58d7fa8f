"""The one interaction loop. A rule says how to act and how to update; this says when."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Flags, Floats, Indices, jitable, kernel
from mdpkit.experience.stream import Stream, uniform
from mdpkit.model.dynamics import Outcomes
from mdpkit.planning.analysis.lottery import Lottery, draw

BETWEEN_EPISODES, NO_CHOICE = -1, -2  # in place of a pair

CURSOR = np.dtype(
    [(name, np.int64) for name in ("state", "pair", "step", "steps", "episodes", "cut_off", "longest")]
    # This episode's rewards, and the earlier ones'; the range of rewards, and of those that end nothing.
    + [(name, np.float64) for name in ("earned", "total", "least", "most", "least_on", "most_on")],
    align=True,
)


class Scene(NamedTuple):
    """What every rule can see. A layer is a step under a horizon; otherwise there is only layer 0.

    Where states cannot be listed there are two, which take turns to stand for the newest observation.
    """

    cursor: NDArray[Any]  # [1] of CURSOR
    stream: Stream
    first_pair: Indices  # [states + 1]
    allowed: Flags  # [pairs] as the state's last mask had it
    starts: Floats  # [states] episodes begun there
    visits: Floats  # [layers, pairs] counting the move that is being learned from
    discount: float
    horizon: int  # 0 for none
    max_steps: int


class Move(NamedTuple):
    layer: int
    state: int
    pair: int
    reward: float  # to be maximised
    carry: float  # the next state's weight: the discount, or 0 after termination or the horizon's last step
    next_layer: int
    next_state: int  # meaningless after termination
    next_pair: int  # only for a rule that looks ahead, and only where `carry` is positive
    terminated: bool
    over: bool  # for any reason


@jitable()
def pairs_of(scene: Scene, state: int) -> range:
    """As signed numbers: Numba turns a mixture with unsigned ones into floats."""
    return range(np.int64(scene.first_pair[state]), np.int64(scene.first_pair[state + 1]))


@jitable()
def nothing(memory: Any, scene: Scene) -> None:
    pass


class Rule(NamedTuple):
    """`jitable` functions over a NamedTuple of the rule's own, its memory."""

    act: Callable[[Any, Scene, int, int], int]  # the pair to take in a layer and a state, or NO_CHOICE
    update: Callable[[Any, Scene, Move], None]
    prepare: Callable[[Any, Scene], None] = nothing  # before each episode
    looks_ahead: bool = False  # the update needs the next action, so that is chosen first


class Table(NamedTuple):
    """A model as the compiled loop samples it."""

    starts: Lottery
    outcomes: Outcomes
    luck: Lottery
    sign: float
    stream: Stream


class Loops(NamedTuple):
    react: Callable[[Any, Scene, float, int, bool, bool], int]
    play: Callable[[Any, Scene, Table, int, int], None]


@cache
def make_loops(rule: Rule) -> Loops:
    """Both drivers of a rule: one call for each step of an environment, and whole stretches of a model."""
    act, update, prepare, looks_ahead = rule

    @jitable()
    def take_in(
        memory: Any, scene: Scene, reward: float, state: int, terminated: bool, truncated: bool
    ) -> int:
        cursor, pair = scene.cursor[0], BETWEEN_EPISODES
        if cursor.pair == BETWEEN_EPISODES:
            cursor.step, cursor.earned = 0, 0.0
            scene.starts[state] += 1
            prepare(memory, scene)
            layer, over = 0, False
        else:
            step = cursor.step + 1
            before, layer = (step - 1, step) if scene.horizon else (0, 0)
            final = terminated or step == scene.horizon
            over = final or truncated or step >= scene.max_steps
            _count(scene, before, reward, final, over)
            if not terminated:
                cursor.least_on, cursor.most_on = min(cursor.least_on, reward), max(cursor.most_on, reward)
            carry = 0.0 if final else scene.discount
            if looks_ahead and not final:
                pair = act(memory, scene, layer, state)
            move = Move(
                before, cursor.state, cursor.pair, reward, carry, layer, state, pair, terminated, over
            )
            update(memory, scene, move)
        if over:
            pair = BETWEEN_EPISODES
        elif pair == BETWEEN_EPISODES:
            pair = act(memory, scene, layer, state)
        cursor.state, cursor.pair = state, pair
        return pair

    parts = act, update, prepare

    @kernel(parts=parts)
    def react(memory: Any, scene: Scene, reward: float, state: int, terminated: bool, truncated: bool) -> int:
        """Take in what followed the last action, or an episode's first state. Returns the next pair."""
        return take_in(memory, scene, reward, state, terminated, truncated)

    @kernel(parts=parts)
    def play(memory: Any, scene: Scene, table: Table, steps: int, episodes: int) -> None:
        cursor, outcomes, never = scene.cursor[0], table.outcomes, bool(0)  # a literal would compile twice
        while cursor.steps < steps and cursor.episodes < episodes and cursor.pair != NO_CHOICE:
            if cursor.pair == BETWEEN_EPISODES:
                reward, state, ends = 0.0, draw(table.starts, 0, uniform(table.stream)), False
            else:
                at = draw(table.luck, cursor.pair, uniform(table.stream))
                reward, ends = table.sign * outcomes.reward[at], outcomes.ends[at]
                state = 0 if ends else outcomes.successor[at]
            take_in(memory, scene, reward, state, ends, never)

    return Loops(react, play)


@jitable()
def _count(scene: Scene, layer: int, reward: float, final: bool, over: bool) -> None:
    cursor = scene.cursor[0]
    scene.visits[layer, cursor.pair] += 1
    cursor.step += 1
    cursor.steps += 1
    cursor.earned += reward
    cursor.least, cursor.most = min(cursor.least, reward), max(cursor.most, reward)
    if over:
        cursor.episodes += 1
        cursor.cut_off += not final
        cursor.total += cursor.earned
        cursor.longest = max(cursor.longest, cursor.step)
