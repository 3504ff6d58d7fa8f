"""What is asked of the logs, and what every estimator needs to know of it."""

import math
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse

from mdpkit._jit import Codes, Flags, Floats, Ints
from mdpkit.errors import ArgumentError, PolicyError
from mdpkit.estimation.offline.span import Span, widened
from mdpkit.estimation.offline.target import Target
from mdpkit.experience.logs.logs import Logs
from mdpkit.experience.logs.tally import Tally, pooled, tally, tally_folds
from mdpkit.model.as_policy import PolicyLike
from mdpkit.model.dynamics import END
from mdpkit.model.nearest import nearest
from mdpkit.model.objective import Objective
from mdpkit.model.policy import check_horizon
from mdpkit.planning.numerics.graph import Graph, reached

Work = TypeVar("Work", bound=Callable[..., Any])

_COINCIDENCE = 1e-5  # below this chance, episodes did not all end at one step by themselves
_ALL_ALIKE = 20
_SMALL_PLAN = 10**7
_NEGLIGIBLE = 1e-12


class Episodes:
    """The logs as an objective sees them: steps past its horizon do not count."""

    def __init__(self, logs: Logs, objective: Objective, seed: int, reward_range: Any = None) -> None:
        self.logs, self.seed, self.discount = logs, seed, objective.discount
        self.notes: list[str] = []
        lengths, horizon = logs.lengths, objective.horizon
        limit = _time_limit(logs) if (horizon or math.inf) >= lengths.max() else None
        self.timed_out: Ints = np.flatnonzero(lengths == limit)
        if limit and limit != horizon and self.discount**limit > _NEGLIGIBLE:
            horizon = limit
            self.note(
                f"No episode goes on after step {limit:,}, and many end there: that is taken as a horizon."
            )
        self.horizon = horizon
        self.lengths: Ints = np.minimum(lengths, horizon) if horizon else lengths
        self.stop: Ints = logs.start[:-1] + self.lengths
        self.cut: Flags = ~logs.terminated & (self.lengths != horizon)  # their tails count, and are not seen
        ended = np.count_nonzero(logs.terminated) - len(self.timed_out)
        if not (ended or horizon or self.discount < 1):
            raise ArgumentError(
                "Every episode was cut off, so the logs cannot show the total of a whole one. "
                "Give a discount below 1, or a horizon."
            )
        counted = Objective(discount=self.discount, horizon=horizon)
        self.span = Span(
            counted, widened(logs.extremes, reward_range), logs.reward.mean(), ended / logs.steps
        )

    def note(self, text: str) -> None:
        """Say something in the result, once."""
        if text not in self.notes:
            self.notes.append(text)

    def folds(self, count: int) -> Codes:
        """A random fold for each episode, of near equal sizes."""
        return (np.random.default_rng(self.seed).permutation(self.logs.episodes) % count).astype(np.int32)

    def tallies(self, count: int) -> list[Tally]:
        if count == 2:
            return self._halves
        return tally_folds(self.logs, self.stop, self.folds(count), count, self.timed_out)

    @cached_property
    def _halves(self) -> list[Tally]:
        return tally_folds(self.logs, self.stop, self.folds(2), 2, self.timed_out)

    @cached_property
    def tally(self) -> Tally:
        return pooled(self._halves)

    @cached_property
    def first_state(self) -> Codes:
        return self.logs.state_at(self.logs.start[:-1])

    @cached_property
    def counted(self) -> Flags:
        """For each step, whether it comes before the horizon."""
        return np.less(self.logs.step_numbers(), self.horizon or math.inf)


class Question(Episodes):
    """The value of a target policy, which is None if the logs' target_probability column stands for it."""

    def __init__(
        self,
        logs: Logs,
        policy: PolicyLike | None,
        objective: Objective,
        *,
        level: float = 0.95,
        seed: int = 0,
        reward_range: Any = None,
        behaviour: PolicyLike | None = None,
    ) -> None:
        super().__init__(logs, objective, seed, reward_range)
        self.level, self.target = level, None if policy is None else Target(policy, logs)
        self.behaviour = None if behaviour is None else Target(behaviour, logs)
        self.cache: dict[Any, Any] = {}
        if self.target is None:
            if logs.target_probability is None:
                raise ArgumentError("Give a policy to judge, or logs with a target_probability column.")
            return
        check_horizon(self.target.horizon, objective.horizon)
        if self.target.silent[:, logs.moves.pair_state].any():
            self._refuse_silence(self.target)
        for action in self.target.never_logged()[:3]:
            self.note(f"The logs never take the policy's action {action!r}.{logs.actions.hint(action)}")

    def require_target(self, method: str) -> Target:
        if self.target is None:
            raise ArgumentError(
                f"{method} needs the policy itself: a target_probability column says nothing of the actions "
                "that were not taken. Give the policy, or use ImportanceSampling."
            )
        return self.target

    def _refuse_silence(self, target: Target) -> None:
        """A policy may leave out only states that it cannot reach, as far as the logs show."""
        moves, count = self.logs.moves, len(self.logs.states)
        open_ = (moves.successor >= 0) & (target.chance.max(axis=0) > 0)[moves.pair] & (self.tally.count > 0)
        edges = moves.pair_state[moves.pair[open_]], moves.successor[open_]
        sources = np.bincount(self.first_state, minlength=count) > 0
        met = reached(graph_of(sparse.csr_array((np.ones(len(edges[0])), edges), (count, count))), sources)
        acted = np.bincount(moves.pair_state, minlength=count) > 0
        for state in np.flatnonzero(met & acted & target.silent.all(axis=0))[:1]:
            label, known = self.logs.states[state], self.logs.states
            spare = {str(each).casefold(): each for each in target.listed if known.match(each) < 0}
            alike = nearest(str(label).casefold(), spare)
            hint = "" if alike is None else f" It lists {spare[alike]!r}, which the logs lack."
            raise PolicyError(
                f"The policy gives no action for state {label!r}, which it can reach. Add one.{hint}"
            )


def remembered(work: Work) -> Work:
    """Do a piece of work once for each question, however many estimators ask for it."""

    @wraps(work)
    def recall(question: Question, *arguments: Any) -> Any:
        if (work, arguments) not in question.cache:
            question.cache[work, arguments] = work(question, *arguments)
        return question.cache[work, arguments]

    return cast(Work, recall)


def graph_of(matrix: Any) -> Graph:
    """The graph whose edges are a CSR matrix's entries."""
    offsets = matrix.indptr.astype(np.uint32)
    return Graph(offsets[:-1], offsets[1:], matrix.indices.astype(np.uint32))


def _time_limit(logs: Logs) -> int | None:
    """The step at which a clock ends episodes: many end there that their states would have let go on."""
    lengths = logs.lengths
    longest = np.flatnonzero(lengths == lengths.max())
    if len(longest) < 3 or lengths.max() == 1 or not logs.terminated[longest].all():
        return None
    hazard: Floats = np.full(len(longest), np.count_nonzero(logs.terminated) / logs.steps)
    if not logs.continuous:
        moves, count = logs.moves, tally(logs).count
        # The state may hold the clock. Then only the lengths show it: all alike, whatever was done.
        fixed = len(longest) == logs.episodes >= _ALL_ALIKE and (np.diff(moves.pair_state) == 0).any()
        if fixed and lengths[0] * len(moves.pair) <= _SMALL_PLAN:
            return int(lengths[0])
        by_pair = np.bincount(moves.pair, count * (moves.successor == END)) / np.bincount(moves.pair, count)
        hazard = by_pair[moves.pair[logs.move[logs.start[longest + 1] - 1]]]
    return int(lengths.max()) if np.log(hazard).sum() < math.log(_COINCIDENCE) else None
