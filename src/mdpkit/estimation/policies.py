"""The policy to judge and the one that acts, as probabilities that rules can read."""

from typing import Any, NamedTuple

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.errors import ArgumentError, PolicyError
from mdpkit.estimation.method import EstimationTask, Estimator
from mdpkit.experience.asking import asker, chances_in
from mdpkit.experience.divergence import DivergenceError
from mdpkit.experience.gym_world import GymWorld
from mdpkit.experience.loop import NO_CHOICE, Move, Scene, pairs_of
from mdpkit.experience.playing import Playing, open_world
from mdpkit.experience.stream import uniform
from mdpkit.experience.world import Watcher, World, mean_over
from mdpkit.model.as_policy import as_policy
from mdpkit.model.policy import Policy, TablePolicy, check_horizon
from mdpkit.planning.following import chances_by_pair


class Policies(NamedTuple):
    """[layers or 1, pairs] each. On-policy they are one array. A state with no action has only zeros."""

    target: Floats
    behaviour: Floats


@jitable()
def _chance(chances: Floats, layer: int, pair: int) -> float:
    return float(chances[layer if len(chances) > 1 else 0, pair])


@jitable()
def follow(memory: Any, scene: Scene, layer: int, state: int) -> int:
    left, found = uniform(scene.stream), NO_CHOICE
    for pair in pairs_of(scene, state):
        chance = _chance(memory.policies.behaviour, layer, pair)
        found, left = pair if left >= 0 and chance > 0 else found, left - chance
    return found


@jitable()
def ratio_of(policies: Policies, move: Move) -> float:
    return _chance(policies.target, move.layer, move.pair) / _chance(
        policies.behaviour, move.layer, move.pair
    )


def open_with_policies(method: object, task: EstimationTask, *, tabular: bool) -> tuple[World, Policies]:
    world = open_world(task, type(method).__name__, tabular=tabular)
    if isinstance(world, GymWorld):
        world.obeys_masks = False  # a policy is judged as it is
        if world.domain.actions is None:
            return world, _act_in_python(world, task)
    target = _chances(world, task.policy, "policy")
    if task.behaviour is None:
        return world, Policies(target, target)
    return world, Policies(target, _chances(world, task.behaviour, "behaviour"))


def _chances(world: World, policy: Any, name: str) -> Floats:
    simulator = world.task.simulator
    if simulator is not None:
        policy = as_policy(policy, simulator.states, simulator.actions, simulator.outline.is_terminal)
    elif (isinstance(policy, TablePolicy) or not callable(policy)) and world.states is not None:
        policy = as_policy(policy, world.states, world.actions)
    check_horizon(steps := getattr(policy, "horizon", None), world.task.objective.horizon, name)
    chances = np.zeros((steps or 1, len(world.pair_action)))
    if simulator is None:
        assert isinstance(world, GymWorld)
        world.watch(_filler(world, policy, name, chances))
        return chances
    for step, row in enumerate(chances):
        row[:] = chances_by_pair(simulator.outline, policy, step)
    chances[:, world.pair_action < 0] = 1
    return chances


def _filler(world: World, policy: Any, name: str, chances: Floats) -> Watcher:
    """Asks the policy about each state as it is met."""
    ask, width = asker(policy), len(world.actions)
    labels = world.states if isinstance(policy, TablePolicy) else None

    def fill(state: int, seen: Any, mask: Any) -> None:
        for step, row in enumerate(chances[:, state * width : (state + 1) * width]):
            answer, row[:] = ask(seen if labels is None else labels[state], mask, step), 0.0
            for action, chance in chances_in(answer, world.actions, seen, name).items():
                row[action] = chance

    return fill


def _act_in_python(world: GymWorld, task: EstimationTask) -> Policies:
    """Actions that cannot be listed are left to the policy, and count as one."""
    policy, rng = task.policy, np.random.default_rng([task.seed, 2])
    if task.behaviour is not None or not callable(policy):
        raise ArgumentError(
            "With continuous actions, the policy must be a function or a Policy, and act itself."
        )
    keywords = {"rng": rng} if isinstance(policy, Policy) else {}
    world.choose = lambda seen: policy(seen, **keywords)
    only = np.ones((1, len(world.pair_action)))
    return Policies(only, only)


class PlayingEstimator(Playing, Estimator):
    """For a rule whose memory has `policies`."""

    @property
    def off_policy(self) -> bool:
        return self.knowledge.policies.target is not self.knowledge.policies.behaviour

    def advance(self, steps: int, episodes: int) -> None:
        super().advance(steps, episodes)
        world = self.world
        if world.cursor["pair"] == NO_CHOICE:
            self._refuse_silence("behaviour" if self.off_policy else "policy", world.cursor["state"])

    def check(self) -> None:
        if not self.off_policy:
            return
        world, (target, behaviour) = self.world, self.knowledge.policies
        first = self.scene.first_pair[:-1]
        reached = np.add.reduceat(self.scene.visits, first, axis=1) > 0
        for state in np.nonzero(reached & (np.add.reduceat(target, first, axis=1) == 0))[1][:1]:
            self._refuse_silence("policy", state)
        for pair in np.nonzero(reached[:, world.pair_state] & (target > 0) & (behaviour == 0))[1][:1]:
            place = "" if world.states is None else f" in state {world.states[world.pair_state[pair]]!r}"
            raise PolicyError(
                f"The policy takes action {world.actions[world.pair_action[pair]]!r}{place}, but the "
                "behaviour never does, so no sample can show its worth. Let the behaviour take it sometimes."
            )

    def require_an_end(self) -> None:
        """For a method with no interval to say so in."""
        if self.world.never_ended:
            raise DivergenceError(
                f"No episode ended in {self.tally.steps:,} steps, so at discount 1 the value may be "
                "infinite. Give a discount below 1 or a horizon, or more steps."
            )

    def _refuse_silence(self, name: str, state: int) -> None:
        assert self.world.states is not None
        raise PolicyError(
            f"The {name} gives no action for state {self.world.states[state]!r}, which was reached. Add one."
        )

    def by_state(self, values: Floats) -> dict[str, Any]:
        """The findings from each state's value, to be maximised, with NaN for those never visited."""
        world = self.world
        values = np.where(
            world.pair_action[self.scene.first_pair[:-1]] < 0, 0.0, self.task.sign * values + 0.0
        )
        value = mean_over(world.start_shares, values)
        return {"value": np.nan if value is None else value, "states": world.states, "values": values}
