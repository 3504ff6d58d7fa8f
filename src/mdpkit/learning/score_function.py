"""The sampled gradient of a softmax policy over linear features, for environments and logs alike.

An episode's gradient is Σ γᵗ wₜ (Gₜ − b(sₜ)) ∇log π(aₜ|sₜ). The weight wₜ is the product of the ratios
π/behaviour up to step t, and Gₜ = rₜ + γ·ratioₜ₊₁·Gₜ₊₁. The baseline b is the policy's mean of a linear Q.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mdpkit._jit import Codes, Flags, Floats, Indices, Ints, jitable, kernel, signed
from mdpkit.experience.features import Rows
from mdpkit.experience.linear import Linear, descend, dot, note_sample
from mdpkit.experience.loop import Move, Scene
from mdpkit.experience.schedules import Rate, rate_at
from mdpkit.experience.stream import uniform

STEP = np.dtype(
    [(name, np.float64) for name in ("reward", "ratio", "weight", "baseline", "credit")]
    + [(name, np.int64) for name in ("first_pair", "choices", "taken")],
    align=True,
)
_MEMORY = 100  # episodes, over which the size of gradients is averaged


class Choices(NamedTuple):
    first_pair: Indices
    allowed: Flags
    pair_action: Codes
    rows: Rows  # for each pair if `by_action`, or else each state
    by_action: bool


class Gradient(NamedTuple):
    choices: Choices
    weights: Floats  # [blocks, features]
    critic: Linear  # its rows are those of the episode so far, for unlisted states pass
    steps: NDArray[Any]  # [room] of STEP
    chances: Floats  # [room, most choices] the policy's, at each step
    now: Floats  # [most choices] room to work in
    sizes: Floats  # [2] episodes, and the mean square of their credits
    step_size: Rate
    relative: bool  # step sizes are divided by the sizes of credits and features
    baseline: bool
    exploration: float
    discount: float


@jitable()
def _block(choices: Choices, pair: int) -> int:
    return 0 if choices.by_action else max(choices.pair_action[pair], 0)


@jitable()
def weigh(memory: Gradient, state: int) -> float:
    """Puts the policy's chances in `now`, and returns the state's learned value."""
    choices, now = memory.choices, memory.now
    first, count = signed(choices.first_pair[state]), _count(choices, state)
    top, total, value = -np.inf, 0.0, 0.0
    for at in range(count):
        row = first + at if choices.by_action else state
        score = dot(memory.weights[_block(choices, first + at)], choices.rows, row)
        now[at] = score if choices.allowed[first + at] else -np.inf
        top = max(top, now[at])
    for at in range(count):
        now[at] = math.exp(now[at] - top)
        total += now[at]
    for at in range(count):
        row = first + at if choices.by_action else state
        now[at] /= total
        value += now[at] * dot(memory.critic.weights[_block(choices, first + at)], choices.rows, row)
    return value


@jitable()
def _count(choices: Choices, state: int) -> int:
    return signed(choices.first_pair[state + 1]) - signed(choices.first_pair[state])


@jitable()
def _tape_row(memory: Gradient, step: int, choice: int) -> int:
    return step * len(memory.now) + choice if memory.choices.by_action else step


@jitable()
def _record(memory: Gradient, step: int, state: int, pair: int, value: float, behaviour: float) -> None:
    """Just after `weigh`."""
    choices, entry, tape = memory.choices, memory.steps[step], memory.critic
    first, count = signed(choices.first_pair[state]), _count(choices, state)
    entry.first_pair, entry.choices, entry.taken = first, count, pair - first
    entry.baseline, entry.ratio = value if memory.baseline else 0.0, memory.now[pair - first] / behaviour
    entry.weight = entry.ratio * (memory.discount * memory.steps[step - 1].weight if step else 1.0)
    for at in range(count):
        memory.chances[step, at] = memory.now[at]
    for at in range(count if choices.by_action else 1):
        source, row = first + at if choices.by_action else state, _tape_row(memory, step, at)
        for place in range(tape.value.shape[1]):
            tape.feature[row, place] = choices.rows.feature[source, place]
            tape.value[row, place] = choices.rows.value[source, place]


@jitable()
def _finish(memory: Gradient, length: int, rest: float) -> None:
    """Learn from the episode. `rest` is the value of the state where it was cut off, or 0."""
    critic, sizes, square, relative = memory.critic, memory.sizes, 0.0, 1.0
    for step in range(length - 1, -1, -1):
        entry = memory.steps[step]
        returned = entry.reward + memory.discount * rest
        entry.credit, rest = entry.weight * (returned - entry.baseline), entry.ratio * returned
        square += entry.credit**2
        block, row = (
            _block(memory.choices, entry.first_pair + entry.taken),
            _tape_row(memory, step, entry.taken),
        )
        predicted = dot(critic.weights[block], critic, row)
        relative = note_sample(critic, row, 1.0, predicted)
        descend(critic, block, row, relative * (returned - predicted), True)
    sizes[0] += 1
    sizes[1] += (square - sizes[1]) / min(sizes[0], _MEMORY)
    step_size = rate_at(memory.step_size, sizes[0])
    if memory.relative:
        step_size *= relative / math.sqrt(max(sizes[1], square, 1e-300))
    for step in range(length):
        entry = memory.steps[step]
        for at in range(entry.choices):
            push = step_size * entry.credit * ((at == entry.taken) - memory.chances[step, at])
            block, row = _block(memory.choices, entry.first_pair + at), _tape_row(memory, step, at)
            for place in range(critic.value.shape[1]):
                memory.weights[block, critic.feature[row, place]] += push * critic.value[row, place]


@jitable()
def sample_action(memory: Gradient, scene: Scene, layer: int, state: int) -> int:
    value, first, count = weigh(memory, state), signed(scene.first_pair[state]), _count(memory.choices, state)
    open_choices = 0
    for at in range(count):
        open_choices += scene.allowed[first + at]
    left, pair, behaviour = uniform(scene.stream), first, 1.0
    for at in range(count):
        chance = (1 - memory.exploration) * memory.now[at] + memory.exploration / open_choices
        if left >= 0 and chance > 0 and scene.allowed[first + at]:
            left, pair, behaviour = left - chance, first + at, chance
    _record(memory, scene.cursor[0].step, state, pair, value, behaviour)
    return pair


@jitable()
def reinforce(memory: Gradient, scene: Scene, move: Move) -> None:
    length = scene.cursor[0].step
    memory.steps[length - 1].reward = move.reward
    if move.over:
        _finish(memory, length, weigh(memory, move.next_state) if move.carry else 0.0)


class Logged(NamedTuple):
    start: Ints  # [episodes]
    stop: Ints
    onward: Ints  # the state whose value completes each, or -1
    state: Ints  # [steps]
    pair: Ints
    reward: Floats  # to be maximised
    probability: Floats


@kernel()
def reinforce_from_logs(memory: Gradient, logged: Logged, episodes: Ints) -> None:
    for episode in episodes:
        start, onward = logged.start[episode], logged.onward[episode]
        for row in range(start, logged.stop[episode]):
            value = weigh(memory, logged.state[row])
            _record(memory, row - start, logged.state[row], logged.pair[row], value, logged.probability[row])
            memory.steps[row - start].reward = logged.reward[row]
        _finish(memory, logged.stop[episode] - start, weigh(memory, onward) if onward >= 0 else 0.0)


@kernel()
def weigh_all(memory: Gradient, chances: Floats, values: Floats) -> None:
    """Fills each pair's chance and each state's value."""
    for state in range(len(values)):
        values[state] = weigh(memory, state)
        for at in range(_count(memory.choices, state)):
            chances[signed(memory.choices.first_pair[state]) + at] = memory.now[at]
