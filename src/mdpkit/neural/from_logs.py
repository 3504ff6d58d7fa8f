"""Off-policy REINFORCE with a network, on logs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from mdpkit import progress
from mdpkit._jit import spread
from mdpkit.estimation.offline.question import Episodes
from mdpkit.experience.features import Domain
from mdpkit.experience.logs.logs import Logs
from mdpkit.experience.logs.vectors import as_matrix
from mdpkit.learning.method import LearningTask
from mdpkit.learning.methods.reinforce import logged_probabilities
from mdpkit.learning.offline.method import HOLDOUT, Trained, train_and_judge
from mdpkit.learning.offline.policy import LoggedPolicy
from mdpkit.learning.run import Run
from mdpkit.model.policy import TablePolicy
from mdpkit.neural.agents.agent import Moves, Stage
from mdpkit.neural.agents.reinforce import ScoreFunction
from mdpkit.neural.learner import require_finite
from mdpkit.neural.methods.reinforce import NeuralREINFORCE
from mdpkit.neural.policy import NeuralPolicy
from mdpkit.neural.reader import Reader
from mdpkit.neural.scales import Scales
from mdpkit.neural.tables import listed_findings, rows_of

_USUAL_ROLLOUT = 512


def learn_from_logs(method: NeuralREINFORCE, task: LearningTask) -> Run:
    return train_and_judge(method, partial(_train, method), task, HOLDOUT)


def _read(logs: Logs, features: Any) -> tuple[Reader, Any, Any]:
    """With each state's row, and the actions that it allows."""
    allowed = np.full((len(logs.states), len(logs.actions)), logs.continuous)
    allowed[logs.moves.pair_state, logs.moves.pair_action] = True
    if logs.continuous:
        points = as_matrix(logs.states)
        low, high = points.min(axis=0), points.max(axis=0)
        space: Any = spaces.Box(-np.inf, np.inf, points.shape[1:])
        domain = Domain(points[0], None, logs.actions, low, high + (high == low))
    else:
        space, domain = spaces.Discrete(len(logs.states)), Domain(logs.states[0], logs.states, logs.actions)
    reader = Reader.of(space, features, domain)
    if logs.continuous and features is None:
        return reader, points.astype(np.float32), allowed
    return reader, rows_of(reader, logs.states, allowed, np.arange(len(allowed))), allowed


def _batches(lengths: Any, room: int, rng: np.random.Generator) -> Iterator[Any]:
    """All the episodes in a random order, as many at a time as fit."""
    order = rng.permutation(len(lengths))
    ends, first = np.cumsum(lengths[order]), 0
    while first < len(order):
        stop = int(np.searchsorted(ends, ends[first] - lengths[order[first]] + room, "right"))
        yield order[first:stop]
        first = stop


def _train(method: NeuralREINFORCE, episodes: Episodes, task: LearningTask) -> Trained:
    logs, sign = episodes.logs, 1.0 if episodes.logs.sense == "reward" else -1.0
    (reader, rows, allowed), state = _read(logs, method.features), logs.state_at()
    room = max(method.rollout or _USUAL_ROLLOUT, int(episodes.lengths.max()))
    networks = method.networks(reader.inputs, len(logs.actions), False)
    agent = ScoreFunction(**method.agent_fields(networks, episodes.discount, 1, room))
    scales = Scales(reader.inputs.numbers, method.standardise)
    scales.add(rows[:, : reader.inputs.numbers][state], logs.reward)

    last, following = episodes.stop - 1, np.roll(state, -1)
    # Where the logs do not say in which state an episode was cut off, the one before stands for it.
    following[last] = np.where(logs.last_state >= 0, logs.last_state, state[last])
    over, terminated = np.zeros((2, logs.steps), np.bool_)
    over[last], terminated[last] = True, ~episodes.cut
    action, reward = logs.action_at(), (sign * logs.reward).astype(np.float32)
    behaviour = logged_probabilities(episodes, task).astype(np.float32)

    rng, update = np.random.default_rng([task.seed, 2]), agent.compiled("update")
    training = agent.init(rng)
    for epoch in range(method.epochs):
        stage = Stage(rng, 0, 1, method.anneal * epoch / method.epochs, scales)
        rates = agent.plan(stage)["rates"][0]
        for batch in _batches(episodes.lengths, room, rng):
            steps = spread(logs.start[batch], episodes.stop[batch])[0]
            # The padding repeats a last step, which starts the next batch's episode afresh.
            at = np.pad(steps, (0, room - len(steps)), "edge")[:, None]
            now, then, real = state[at], following[at], np.arange(room)[:, None] < len(steps)
            facts = action[at], reward[at], rows[then], allowed[then], terminated[at], over[at], real
            plan = {"rates": rates, "behaviour": behaviour[at]}
            training = update(training, Moves(rows[now], allowed[now], *facts), plan, scales.inputs)
        require_finite(training.weights, (epoch + 1) * logs.steps)
        progress.report("Pass {:,}", epoch + 1, done=(epoch + 1) / method.epochs)

    weights, unit = np.array(training.weights), sign * scales.reward
    policy = NeuralPolicy(reader, networks, weights, scales.inputs, unit, stochastic=not method.greedy)
    if logs.continuous:
        return Trained(policy)
    table = listed_findings(policy, logs.states, allowed, None, {}).policy
    assert isinstance(table, TablePolicy)
    return Trained(LoggedPolicy.of(table, logs, task.behaviour))
