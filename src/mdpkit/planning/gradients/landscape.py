"""A discounted model's value, as a function of the probabilities of its pairs."""

from functools import cached_property

import numpy as np

from mdpkit._jit import Floats, Indices, kernel, offsets_of
from mdpkit.model.dynamics import Dynamics
from mdpkit.model.mdp import MDP
from mdpkit.planning.following import Taken, chain_of
from mdpkit.planning.gradients.exact import state_maxima, state_sums
from mdpkit.planning.methods.adaptive import Adaptive
from mdpkit.planning.numerics.bellman import Bellman, relative_rounding
from mdpkit.planning.numerics.expectation import pair_values
from mdpkit.planning.objectives.converge import Job
from mdpkit.planning.objectives.discounted import SpanProof, solve_discounted
from mdpkit.planning.occupancy import discounted_visits

_NEGLIGIBLE = 1e-100  # a probability; products of smaller ones would be subnormal, and slow


class Landscape:
    def __init__(self, mdp: MDP, discount: float, restart: Floats) -> None:
        self.mdp, self.model, self.discount, self.restart = mdp, mdp.dynamics, discount, restart
        self.choices = np.diff(self.model.first_pair).astype(np.int64)  # [states]
        self.deciding, self.most_actions = max(int((~mdp.is_terminal).sum()), 1), int(self.choices.max())
        self.uniform = 1.0 / self.choices.take(mdp.pair_state)
        self.guess = np.zeros(len(restart))  # the values last found

    @cached_property
    def reward_range(self) -> float:
        """What the theorems, which assume rewards from 0 to 1, take as their unit."""
        rewards = np.append(self.model.reward, 0.0) if self.model.can_end else self.model.reward
        return float(np.ptp(rewards)) or 1.0

    @cached_property
    def least_reward(self) -> float:
        """The least size of a reward other than 0."""
        return float(abs(self.model.reward).min(where=self.model.reward != 0, initial=self.reward_range))

    def by_pair(self, by_state: Floats) -> Floats:
        return by_state.take(self.mdp.pair_state)

    def below_top(self, by_pair: Floats) -> Floats:
        return by_pair - self.by_pair(state_maxima(self.mdp, by_pair))

    def softmax(self, logits: Floats) -> "Point":
        logits = self.below_top(logits)
        weights = np.exp(logits)
        totals = self.by_pair(state_sums(self.mdp, weights))
        return Point(self, weights / totals, logits - np.log(totals))

    def project(self, target: Floats) -> "Point":
        """The policy nearest to `target`."""
        target = self.below_top(target)
        _project(self.model.first_pair, target)
        return Point(self, target)


class Point:
    """One policy. Its values and visits are found when first asked for. Everything is to be maximised."""

    def __init__(self, landscape: Landscape, chances: Floats, logits: Floats | None = None) -> None:
        self._land, self._logits = landscape, logits
        self.chances = np.where(chances > _NEGLIGIBLE, chances, 0.0)

    @property
    def logits(self) -> Floats:
        return np.log(self.chances) if self._logits is None else self._logits

    @cached_property
    def chain(self) -> Dynamics:
        pairs = np.flatnonzero(self.chances)
        offsets = offsets_of(self.chances > 0)[self._land.model.first_pair]
        return chain_of(self._land.model, Taken(offsets, pairs, self.chances[pairs]))

    @cached_property
    def values(self) -> Floats:
        land, chain = self._land, self.chain
        job = Job(method=Adaptive(), tol=self.rounding(land.guess) if land.guess.any() else None)
        land.guess = solve_discounted(chain, land.discount, job, land.guess).values
        return land.guess

    def rounding(self, values: Floats) -> float:
        """About the least bound that rounding allows for values of this size."""
        relative = max(relative_rounding(self._land.model), relative_rounding(self.chain))
        return 4 * (relative * float(abs(values).max()) + self.chain.reward_error) / (1 - self._land.discount)

    @cached_property
    def advantage(self) -> Floats:
        land = self._land
        q = land.below_top(pair_values(land.model, land.discount, self.values))
        return q - land.by_pair(state_sums(land.mdp, self.chances * q))

    @cached_property
    def visits(self) -> Floats:
        """For each pair, the discounted visits to its state."""
        return self._land.by_pair(discounted_visits(self.chain, self._land.discount, self._land.restart))

    @cached_property
    def bound(self) -> float:
        """Covers both the error of `values`, taken as the best ones, and the policy's loss."""
        return sum(self._distance(model) for model in (self._land.model, self.chain))

    def _distance(self, model: Dynamics) -> float:
        bellman = Bellman(model, self._land.discount)
        return SpanProof(bellman).prove(bellman.backup(self.values), True).bound

    def logit_gradient(self, barrier: float) -> Floats:
        """Of the value, plus `barrier` times the mean log-probability."""
        land, gradient = self._land, self.visits * self.chances * self.advantage
        return gradient + barrier / land.deciding * (land.uniform - self.chances) if barrier else gradient

    def gain_over(self, other: "Point") -> float:
        """By the performance-difference identity, which loses no digits to the size of the values."""
        return float(self.visits @ ((self.chances - other.chances) * other.advantage))


@kernel()
def _project(first_pair: Indices, target: Floats) -> None:
    """Lower each state's entries, whose greatest is 0, until the positive ones sum to 1."""
    for state in range(len(first_pair) - 1):
        level, settled = -1.0, False
        while not settled:
            total, count = -1.0, 0
            for pair in range(first_pair[state], first_pair[state + 1]):
                if target[pair] > level:
                    total, count = total + target[pair], count + 1
            settled, level = total / count <= level, max(total / count, level)
        for pair in range(first_pair[state], first_pair[state + 1]):
            target[pair] = max(target[pair] - level, 0.0)
