"""The backup and a policy's sweeps, for a model whose transitions are computed on the fly."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mdpkit._jit import Codes, Flags, Floats, Indices, Ints, jitable, plain, signed, unsigned
from mdpkit.model.computed import WORK_AN_OUTCOME, Computed, Rules
from mdpkit.model.dynamics import NO_ACTION
from mdpkit.model.policy import Mixture
from mdpkit.planning.numerics.bellman import Bellman, Step, make_backup, rounding_of
from mdpkit.planning.numerics.blocks import over_states

_NO_ACTION = NO_ACTION % 2**32
_NOTHING = np.empty(0)


class _Grid(NamedTuple):
    """What the kernels need beside the rules. A stochastic policy fills the last three."""

    terminal: Flags
    sign: float
    checks: bool  # that the policy's actions are allowed
    start: Ints
    action: Codes
    probability: Floats


def _make_backups(rules: Rules) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The backup that takes the best action, and the one that takes the policy's."""
    state_at, position_of, actions_in, first_action, outcomes_of, _ = rules

    @jitable(allocates=True)
    def look_ahead(state: Any, action: int, values: Floats) -> tuple[float, float, float]:
        mass, paid, later = 0.0, 0.0, 0.0
        for probability, successor, reward in outcomes_of(state, action):
            if probability > 0:
                position = unsigned(position_of(successor))
                mass, paid = mass + probability, paid + probability * reward
                later += probability * (values[position] if position < unsigned(len(values)) else 0.0)
        return mass, paid, later

    @jitable(allocates=True)
    def best(
        grid: _Grid,
        discount: float,
        values: Floats,
        paid: Floats,
        shift: float,
        position: int,
        choice: Indices,
    ) -> tuple[float, int]:
        if grid.terminal[position]:
            return 0.0, _NO_ACTION
        state, most, chosen = state_at(position), -np.inf, 0
        for label in actions_in(state):
            action = label - first_action
            mass, reward, later = look_ahead(state, action, values)
            q = (grid.sign * reward + discount * later) / mass
            if q > most or (q == most and action < chosen):
                most, chosen = q, action
        return most, chosen

    @jitable(allocates=True)
    def held(
        grid: _Grid,
        discount: float,
        values: Floats,
        paid: Floats,
        shift: float,
        position: int,
        choice: Indices,
    ) -> tuple[float, int]:
        if grid.terminal[position]:
            return 0.0, choice[position]
        state, mixes, total = state_at(position), len(grid.start) > 0, 0.0
        first, stop = (grid.start[position], grid.start[position + 1]) if mixes else (0, 1)
        for entry in range(first, stop):
            action = signed(grid.action[entry]) if mixes else signed(choice[position])
            allowed = not grid.checks
            if grid.checks:
                for label in actions_in(state):
                    allowed |= label - first_action == action
            if not allowed:
                return -np.inf, choice[position]
            mass, reward, later = look_ahead(state, action, values)
            q = ((0.0 if len(paid) else grid.sign * reward) + discount * later) / mass
            total += grid.probability[entry] * q if mixes else q
        total += paid[position] if len(paid) else 0.0
        return total - shift if stop > first else -np.inf, choice[position]

    return make_backup(best, cached=False), make_backup(held, cached=False)


class ComputedBellman(Bellman):
    """With a `policy`, the operator of that policy alone. A choice is the position of an action."""

    whole = False

    def __init__(
        self, part: Computed, discount: float, policy: Codes | Mixture | None = None, paid: Floats = _NOTHING
    ) -> None:
        """`paid` replaces each state's reward under the policy."""
        census, mixture = part.census, policy if isinstance(policy, Mixture) else None
        self._begin(len(part.terminal), discount, census.can_end, part.own)
        self.rounding = rounding_of(census.longest_row, part.reward_rounding)
        self.reward_error = part.reward_rounding * (census.cancellation + 2.0**-40 * census.largest_reward)
        self.choice, self._paid = np.zeros(self.states, np.uint32), paid
        if ComputedBellman not in part.kernels:
            part.kernels[ComputedBellman] = _make_backups(part.rules)
        best, self._held = part.kernels[ComputedBellman]
        self._task = best if policy is None else self._held
        self.pairs = max(census.pairs, 1) if policy is None else self.states
        self.sweep_work = 20 * self.states + WORK_AN_OUTCOME * census.outcomes * self.states // max(
            census.pairs, 1
        )
        self.work = self.sweep_work * self.pairs // self.states
        table = mixture or Mixture(np.empty(0, np.int64), np.empty(0, np.int32), _NOTHING)
        arrays = (
            plain(table.start, np.int64),
            plain(table.action, np.int32),
            plain(table.probability, np.float64),
        )
        self._grid = _Grid(part.terminal, part.sign, False, *arrays)
        if mixture:  # its weights are rounded, and its actions' rewards may cancel
            spread = rounding_of(int(np.diff(mixture.start).max()), part.reward_rounding)
            self.rounding += spread
            self.reward_error += spread * census.largest_reward
        elif policy is not None:
            self.choice[:] = np.asarray(policy).view(np.uint32)

    def backup(self, values: Floats | None, out: Floats | None = None) -> Step:
        values = np.zeros(self.states) if values is None else values
        self._share(values)
        return self._apply(self._task, self.work, self._grid, values, self._paid, 0.0, out)

    def first_wrong_choice(self) -> int | None:
        """A state in which the policy takes no action that is allowed."""
        step = self._apply(
            self._held,
            self.work,
            self._grid._replace(checks=True),
            np.zeros(self.states),
            _NOTHING,
            0.0,
            None,
        )
        return int(step.improved.argmin()) if step.low == -np.inf else None

    def actions_chosen(self) -> Codes:
        self._share(self.choice)
        return self.choice.view(np.int32)

    def rewards_chosen(self, step: Step) -> Floats:
        return np.zeros(1)

    def policy_chain(self) -> "_ComputedChain":
        return _ComputedChain(self)


class _ComputedChain:
    """The chain of the operator's own choice, which needs no copy."""

    def __init__(self, bellman: ComputedBellman) -> None:
        self._bellman, self.work = bellman, bellman.sweep_work

    def follow(self, choice: Indices) -> None:
        pass

    def sweep(
        self, discount: float, shift: float, values: Floats, count: int, paid: Floats | None = None
    ) -> tuple[Floats, float, float]:
        bellman, other, low, high = self._bellman, np.empty(len(values)), 0.0, 0.0
        for _ in range(count):
            rewards = bellman._paid if paid is None else paid
            arguments = bellman._grid, discount, values, rewards, shift, other, bellman.choice
            low, high, _, _ = over_states(bellman._held, other, bellman.own, self.work, *arguments)
            values, other = other, values
        return values, low, high
