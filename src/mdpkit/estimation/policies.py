"""The policy to judge and the one that acts, as probabilities that rules can read."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.errors import ArgumentError, PolicyError
from mdpkit.estimation.method import EstimationTask, Estimator
from mdpkit.experience.divergence import DivergenceError
from mdpkit.experience.gym_world import MAX_ACTIONS, GymWorld
from mdpkit.experience.loop import NO_CHOICE, Move, Scene, pairs_of
from mdpkit.experience.playing import Playing, open_world
from mdpkit.experience.spaces import number_space, size_of
from mdpkit.experience.stream import uniform
from mdpkit.experience.world import World, mean_over
from mdpkit.model.as_policy import as_policy
from mdpkit.model.labels import Labels, native
from mdpkit.model.policy import Policy, TablePolicy
from mdpkit.model.validate import SUM_TOLERANCE
from mdpkit.planning.following import pairs_taken
from mdpkit.planning.numerics.derived import STOP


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
    steps = getattr(policy, "horizon", None)
    if steps and steps != world.task.objective.horizon:
        raise PolicyError(f"The {name} is for {steps:,} steps. Estimate with horizon={steps}.")
    chances = np.zeros((steps or 1, len(world.pair_action)))
    if simulator is None:
        assert isinstance(world, GymWorld)
        world.watch(partial(_fill, world, _asker(policy, world.states), name, chances))
        return chances
    for step, row in enumerate(chances):
        taken = pairs_taken(simulator.outline, policy, step)
        row[taken.pair[taken.pair != STOP]] = taken.probability[taken.pair != STOP]
    chances[:, world.pair_action < 0] = 1
    return chances


def _mask_keywords(function: Callable[..., Any]) -> Callable[[Any], dict[str, Any]]:
    takes_mask = "mask" in inspect.signature(function).parameters
    return lambda mask: {"mask": mask} if takes_mask and mask is not None else {}


def _asker(policy: Any, states: Labels | None) -> Callable[[int, Any, Any, int], Any]:
    """A function of the position, the observation, the mask and the step."""
    if isinstance(policy, TablePolicy) and states is not None:
        return lambda state, seen, mask, step: policy.probabilities(states[state], step=step)
    if isinstance(policy, Policy):
        keywords = _mask_keywords(policy.probabilities)
        return lambda state, seen, mask, step: policy.probabilities(seen, step=step, **keywords(mask))
    if isinstance(policy, Mapping):
        return lambda state, seen, mask, step: policy.get(native(seen))
    if not callable(policy):
        raise PolicyError("These states cannot be listed, so the policy must be a function or a Policy.")
    return lambda state, seen, mask, step: policy(seen)


def _fill(
    world: World, ask: Callable[..., Any], name: str, chances: Floats, state: int, seen: Any, mask: Any
) -> None:
    width = len(world.actions)
    for step in range(len(chances)):
        answer, row = ask(state, seen, mask, step), [0.0] * width
        if answer is None or (isinstance(answer, Mapping) and not answer):
            raise PolicyError(f"The {name} gives no action for state {native(seen)!r}, which it can reach.")
        for action, chance in answer.items() if isinstance(answer, Mapping) else ((answer, 1.0),):
            if (position := world.actions.find(native(action))) < 0:
                raise PolicyError(f"In state {native(seen)!r} the {name} takes an unknown action {action!r}.")
            row[position] += chance
        if not (min(row) >= 0 and abs(sum(row) - 1) <= SUM_TOLERANCE):
            raise PolicyError(
                f"In state {native(seen)!r} the {name} gives {answer!r}. Probabilities must sum to 1."
            )
        chances[step, state * width : (state + 1) * width] = row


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


def uniform_policy(env: Any) -> Callable[[Any], Any]:
    """Takes each action of a Gymnasium environment as often as the others."""
    if size_of(env.action_space) > MAX_ACTIONS:
        raise ArgumentError(
            f"The actions {env.action_space} cannot be listed. Give the policy as a function."
        )
    actions = number_space(env.action_space).labels
    chances = dict.fromkeys(actions, 1 / len(actions))
    return lambda _: chances
