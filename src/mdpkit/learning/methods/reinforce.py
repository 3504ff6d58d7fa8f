"""REINFORCE for tabular and linear softmax policies."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mdpkit import progress
from mdpkit._checks import number, whole_number
from mdpkit._jit import Floats, offsets_of, plain
from mdpkit.errors import ArgumentError
from mdpkit.estimation.offline.behaviour import probabilities
from mdpkit.estimation.offline.question import Episodes, Question
from mdpkit.estimation.offline.regression import Design
from mdpkit.experience.access import Access
from mdpkit.experience.divergence import DivergenceError
from mdpkit.experience.features import Features, Rows
from mdpkit.experience.linear import Linear, LinearSettings, row_values
from mdpkit.experience.loop import Rule
from mdpkit.experience.schedules import Decay, as_rate
from mdpkit.experience.world import World, mean_over
from mdpkit.files.storable import require
from mdpkit.learning.linear_policy import LinearPolicy
from mdpkit.learning.method import Findings, Learner, LearningMethod, LearningTask
from mdpkit.learning.offline.method import HOLDOUT, Trained, train_and_judge
from mdpkit.learning.offline.policy import LoggedPolicy
from mdpkit.learning.run import Run
from mdpkit.learning.score_function import (
    STEP,
    Choices,
    Gradient,
    Logged,
    reinforce,
    reinforce_from_logs,
    sample_action,
    weigh_all,
)
from mdpkit.learning.softmax_policy import SoftmaxPolicy
from mdpkit.learning.tabular import Layout, PlayingLearner, learning_world
from mdpkit.learning.values import ValueTable
from mdpkit.model.labels import Labels
from mdpkit.model.policy import TablePolicy, tabulate

_STEP_SIZE = Decay(start=0.1, power=0.0)
_CRITIC_STEP_SIZE = Decay(start=0.5, power=0.7, delay=10, floor=0.01)
_FIRST_ROOM = 256


def logged_probabilities(episodes: Episodes, task: LearningTask) -> Floats:
    """The logging policy's chance of each logged action: as logged, from `behaviour`, or estimated."""
    logs = episodes.logs
    if logs.probability is not None:
        return logs.probability
    anything = dict.fromkeys(logs.actions, 1 / len(logs.actions))
    question = Question(logs, lambda state: anything, task.objective, behaviour=task.behaviour)
    chances = probabilities(question)
    episodes.notes += [note for note in question.notes if note not in episodes.notes]
    return chances


def _with_room(memory: Gradient, room: int) -> Gradient:
    """With a tape for episodes of `room` steps, which begins with what the old one held."""

    def resized(old: Any, rows: int) -> Any:
        new = np.zeros((rows, *old.shape[1:]), old.dtype)
        new[: len(old)] = old[:rows]
        return new

    critic, rows = memory.critic, room * (len(memory.now) if memory.choices.by_action else 1)
    critic = critic._replace(feature=resized(critic.feature, rows), value=resized(critic.value, rows))
    return memory._replace(
        critic=critic, steps=resized(memory.steps, room), chances=resized(memory.chances, room)
    )


def _listed(memory: Gradient, states: Labels, actions: Labels) -> tuple[TablePolicy, Floats]:
    """The policy, and each state's learned value."""
    choices = memory.choices
    chances, values = np.empty(len(choices.pair_action)), np.empty(len(states))
    weigh_all(memory, chances, values)
    real, state = choices.pair_action >= 0, np.repeat(np.arange(len(states)), np.diff(choices.first_pair))
    table = tabulate(states, actions, state[real], choices.pair_action[real], chances[real])
    return TablePolicy(states, actions, table), values


def _unlisted(memory: Gradient, features: Features, actions: Labels, sign: float) -> SoftmaxPolicy:
    scores = LinearPolicy(features, actions, memory.weights.copy())
    return SoftmaxPolicy(scores, LinearPolicy(features, actions, memory.critic.weights.copy(), sign))


def _require_finite(memory: Gradient) -> None:
    if not (np.isfinite(memory.weights).all() and np.isfinite(memory.critic.weights).all()):
        raise DivergenceError(
            "The policy's weights became NaN or infinite. Lower step_size. Off-policy, the importance "
            "weights of long episodes may be the cause."
        )


class _Learner(PlayingLearner):
    learned = "weights", "sizes", "critic.weights", "critic.updates", "critic.sizes"

    def __init__(self, world: World, features: Features, memory: Gradient) -> None:
        super().__init__(world, Rule(sample_action, reinforce), memory)
        self._features = features

    def make_room(self) -> int:
        used = int(self.world.cursor["step"]) + 1
        if 2 * used > len(self.knowledge.steps):
            self.knowledge = _with_room(self.knowledge, 4 * used)
        return len(self.knowledge.steps) - used

    def check(self) -> None:
        _require_finite(self.knowledge)

    def findings(self) -> Findings:
        world, memory, sign = self.world, self.knowledge, self.task.sign
        weights = memory.weights.copy()
        if world.states is None:
            return Findings(policy=_unlisted(memory, self._features, world.actions, sign), weights=weights)
        policy, values = _listed(memory, world.states, world.actions)
        q = np.array([row_values(block, memory.choices.rows) for block in memory.critic.weights])
        q = q[0] if self._features.by_action else q[np.maximum(world.pair_action, 0), world.pair_state]
        layout = Layout.of(world)
        table = layout.findings(q[None], self.scene.first_pair[None, :-1].astype(np.int64), None, {}).table
        assert isinstance(table, ValueTable)
        values = np.where(world.pair_action[self.scene.first_pair[:-1]] < 0, 0.0, sign * values + 0.0)
        table = dataclasses.replace(table, step_values=values[None])
        return Findings(
            policy=policy, table=table, weights=weights, start_value=mean_over(world.start_shares, values)
        )

    def memory(self) -> dict[str, Any]:
        known = self.knowledge
        tape = {"feature": known.critic.feature, "value": known.critic.value, "chances": known.chances}
        return super().memory() | {
            "tape": tape | {name: known.steps[name].copy() for name in STEP.names or ()}
        }

    def restore(self, memory: dict[str, Any]) -> None:
        super().restore(memory)
        tape = memory["tape"]
        self.knowledge = known = _with_room(self.knowledge, len(tape["chances"]))
        known.critic.feature[:], known.critic.value[:] = tape["feature"], tape["value"]
        known.chances[:] = tape["chances"]
        for name in STEP.names or ():
            known.steps[name] = tape[name]
        first, count, taken = (known.steps[name] for name in ("first_pair", "choices", "taken"))
        fits = (first >= 0) & (first + count <= len(self.world.pair_action)) & (count <= len(known.now))
        require(fits & (taken >= 0) & (taken < np.maximum(count, 1)), "steps of this source")
        require(known.critic.feature < self._features.size, "these features")


@dataclass(frozen=True, kw_only=True)
class REINFORCE(LinearSettings, LearningMethod):
    """A softmax policy, moved along the sampled gradient after each episode. By default it is tabular.

    It can learn a policy that must be random, and its gradient is unbiased; but it is noisy, and a poor
    choice where rewards are rarely met. An episode that is cut off is completed by the learned value.
    With `exploration`, the chance of a uniformly random action, or from logs, it learns off-policy.
    """

    baseline: bool = True
    exploration: float = 0.0
    epochs: int = 20  # passes over logs

    access: ClassVar[tuple[Access, ...]] = ("environment", "logs")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "exploration", number(self.exploration, "exploration", 0, 1))
        object.__setattr__(self, "epochs", whole_number(self.epochs, "epochs"))

    def _memory(self, choices: Choices, weights: Floats, discount: float, room: int) -> Gradient:
        rows, most, values = choices.rows, int(np.diff(choices.first_pair).max()), np.zeros_like(weights)
        rate = as_rate(None, _CRITIC_STEP_SIZE)
        critic = Linear(
            rows.feature[:0], rows.value[:0], values, values, values.copy(), np.zeros(2), rate, True, 0
        )
        memory = Gradient(
            choices=choices,
            weights=weights,
            critic=critic,
            steps=np.zeros(0, STEP),
            chances=np.zeros((0, most)),
            now=np.zeros(most),
            sizes=np.zeros(2),
            step_size=as_rate(self.step_size, _STEP_SIZE),
            relative=self.step_size is None,
            baseline=bool(self.baseline),
            exploration=self.exploration,
            discount=discount,
        )
        return _with_room(memory, room)

    def begin(self, task: LearningTask) -> Learner:
        world = learning_world(self, task, tabular=False)
        features, linear = self.new_linear(world, True)
        # Those are a value's weights: a model's own are no start for a policy, and scores have no sign.
        weights = linear.weights * (0.0 if self.initial_weights is None else task.sign) + 0.0
        rows, scene = Rows(linear.feature, linear.value), world.scene
        choices = Choices(scene.first_pair, scene.allowed, world.pair_action, rows, features.by_action)
        return _Learner(world, features, self._memory(choices, weights, scene.discount, _FIRST_ROOM))

    def from_logs(self, task: LearningTask) -> Run:
        if self.initial_weights is not None:
            raise ArgumentError("The logs decide the features, so leave initial_weights out.")
        return train_and_judge(self, self._train, task, HOLDOUT)

    def _train(self, episodes: Episodes, task: LearningTask) -> Trained:
        logs, count = episodes.logs, len(episodes.logs.actions)
        features, sign = Design(logs, logs.actions, self.features).features, 1 - 2 * (logs.sense == "cost")
        if logs.continuous:
            state, action = np.divmod(np.arange(len(logs.states) * count), count)
            pair = logs.state_at().astype(np.int64) * count + logs.action_at()
        else:  # an action that a state's logs never show may not even be allowed there
            state, action, pair = logs.moves.pair_state, logs.moves.pair_action, logs.moves.pair[logs.move]
        if features.by_action:
            rows = features.encode([logs.states[at] for at in state], [logs.actions[at] for at in action])
        else:
            rows = features.encode(logs.states)
        first_pair = offsets_of(np.bincount(state, minlength=len(logs.states)), np.uint32)
        rows = Rows(plain(rows.feature, np.uint32), plain(rows.value, np.float64))
        choices = Choices(
            first_pair, np.ones(len(state), bool), plain(action, np.int32), rows, features.by_action
        )
        weights = np.zeros((1 if features.by_action else count, features.size))
        memory = self._memory(choices, weights, episodes.discount, int(episodes.lengths.max()))
        # Where the logs do not say in which state an episode was cut off, the one before stands for it.
        last = np.where(logs.last_state >= 0, logs.last_state, logs.state_at(episodes.stop - 1))
        places = logs.start[:-1], episodes.stop, np.where(episodes.cut, last, -1), logs.state_at(), pair
        amounts = sign * logs.reward, logged_probabilities(episodes, task)
        logged = Logged(
            *(plain(part, np.int64) for part in places), *(plain(part, np.float64) for part in amounts)
        )
        rng = np.random.default_rng([task.seed, 2])
        for epoch in range(self.epochs):
            reinforce_from_logs(memory, logged, rng.permutation(logs.episodes))
            _require_finite(memory)
            progress.report("Pass {:,}", epoch + 1, done=(epoch + 1) / self.epochs)
        if logs.continuous:
            return Trained(_unlisted(memory, features, logs.actions, sign))
        return Trained(LoggedPolicy.of(_listed(memory, logs.states, logs.actions)[0], logs, task.behaviour))
