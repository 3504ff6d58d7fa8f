"""Each logged episode as a policy sees it: its probability, its importance ratio and its score."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mdpkit._checks import whole_number
from mdpkit._frozen import frozen
from mdpkit._jit import Codes, Floats, spread
from mdpkit.errors import ArgumentError
from mdpkit.estimation.offline.behaviour import probabilities
from mdpkit.estimation.offline.question import Question
from mdpkit.experience.access import objective_for
from mdpkit.experience.asking import policy_in
from mdpkit.experience.logs.logs import Logs
from mdpkit.experience.logs.rows import UNKNOWN
from mdpkit.model.as_policy import PolicyLike, places_among
from mdpkit.model.dynamics import END
from mdpkit.model.labels import Labels
from mdpkit.model.mdp import MDP

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories:
    """Arrays have an entry for each episode, and leave out steps past the horizon."""

    _question: Question
    _mdp: MDP | None

    @property
    def states(self) -> Labels:
        return self._question.logs.states

    @property
    def actions(self) -> Labels:
        """The logged ones, and then any others that the policy takes."""
        return self._question.require_target("trajectories").actions

    @cached_property
    def returns(self) -> Floats:
        """Σ γᵗ·reward."""
        logs = self._question.logs
        return frozen(self._sums(logs.reward * self._question.discount ** logs.step_numbers()))

    @cached_property
    def log_probability(self) -> Floats:
        """Σ log π(a|s). With the model it also has the start's and the transitions' terms."""
        if self._mdp is None:
            return self._log_choices
        question, places = self._question, places_among(self.states, self._mdp.states)
        start = np.append(self._mdp.require_start("An episode's probability"), 0.0)[places]
        moves = _log(_move_chances(question.logs, self._mdp, places))[question.logs.move]
        return frozen(self._log_choices + _log(start[question.first_state]) + self._sums(moves))

    @cached_property
    def ratios(self) -> Floats:
        """The product of π(a|s) over the logging policy's probability. The model's terms cancel."""
        with np.errstate(over="ignore"):
            return frozen(np.exp(self._log_choices - self._sums(np.log(probabilities(self._question)))))

    def score(self, episode: int) -> Floats:
        """∇ log probability of one episode, in the logits of a softmax policy, as states × actions."""
        if whole_number(episode, "episode", least=0) >= (count := self._question.logs.episodes):
            raise ArgumentError(f"episode is {episode!r}, but the logs' positions run from 0 to {count - 1}.")
        return self._weighted_score(np.equal(np.arange(count), episode) * 1.0)

    def gradient(self) -> Floats:
        """The sampled policy gradient: the mean of ratio × return × score."""
        return self._weighted_score(self.ratios * self.returns / len(self.returns))

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        columns = {"return": self.returns, "log_probability": self.log_probability, "ratio": self.ratios}
        return pl.DataFrame({"episode": np.arange(len(self.returns)), **columns})

    def _sums(self, by_step: Floats) -> Floats:
        question = self._question
        return np.add.reduceat(np.where(question.counted, by_step, 0.0), question.logs.start[:-1])

    @cached_property
    def _log_choices(self) -> Floats:
        logs, chance = self._question.logs, self._question.require_target("trajectories").chance
        layer = np.minimum(logs.step_numbers(), len(chance) - 1)
        return frozen(self._sums(_log(chance[layer, logs.moves.pair[logs.move]])))

    def _weighted_score(self, by_episode: Floats) -> Floats:
        logs, target = self._question.logs, self._question.require_target("trajectories")
        if target.horizon:
            raise ArgumentError("A score needs a policy that is the same at every step.")
        taken = np.zeros((len(self.states), len(self.actions)))
        weight = np.repeat(by_episode, logs.lengths) * self._question.counted
        np.add.at(taken, (logs.state_at(), logs.action_at()), weight)
        return np.asarray(taken - taken.sum(axis=1, keepdims=True) * target.tables[0].toarray())

    def __repr__(self) -> str:
        return f"Trajectories({len(self.returns):,} episodes: returns, log_probability, ratios)"


def trajectories(
    logs: Logs,
    policy: PolicyLike,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    behaviour: PolicyLike | None = None,
    mdp: MDP | None = None,
) -> Trajectories:
    """Each logged episode's return, and its probability, importance ratio and score under the policy.

    The arguments are those of `estimate`. With `mdp`, a probability includes that of the moves made.
    """
    if not isinstance(logs, Logs):
        raise ArgumentError(f"trajectories needs Logs, not a {type(logs).__name__}. Use mk.Logs.collect.")
    if not isinstance(mdp, MDP | None):
        raise ArgumentError(f"mdp is a {type(mdp).__name__}; it must be an MDP, or be left out.")
    objective = objective_for(logs, discount, horizon)
    question = Question(logs, policy_in(logs, policy), objective, behaviour=policy_in(logs, behaviour))
    return Trajectories(question, mdp)


def _log(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(chances)


def _move_chances(logs: Logs, mdp: MDP, places: Codes) -> Floats:
    """The model's probability for each distinct move: of ending, or of going on to where the logs say."""
    moves, outcomes = logs.moves, mdp.outcomes
    state, action = places[moves.pair_state], places_among(logs.actions, mdp.actions)[moves.pair_action]
    pair = np.where((state >= 0) & (action >= 0), mdp.find_pairs(state, action), -1)[moves.pair]
    first = outcomes.start[pair]
    entries, offsets = spread(first, np.where(pair < 0, first, outcomes.start[pair + 1]))
    move = np.repeat(np.arange(len(pair)), np.diff(offsets))
    logged, ends = moves.successor[move], outcomes.ends[entries]
    arrives = (logged == UNKNOWN) | (outcomes.successor[entries] == places[np.maximum(logged, 0)])
    fits = np.where(logged == END, ends, ~ends & arrives)
    return np.bincount(move, outcomes.probability[entries] * fits, len(pair)).astype(np.float64)
