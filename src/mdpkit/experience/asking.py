"""Asks a user's policy what it does in an environment."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from mdpkit.errors import ArgumentError, PolicyError
from mdpkit.experience.access import simulator_of
from mdpkit.experience.gym_world import MAX_ACTIONS
from mdpkit.experience.spaces import number_space, size_of
from mdpkit.model.as_policy import is_random, policy_for, unwrapped
from mdpkit.model.labels import Labels, native
from mdpkit.model.policy import Policy
from mdpkit.model.validate import SUM_TOLERANCE

Asker = Callable[[Any, Any, int], Any]  # from a state, its action mask or None, and the step


def policy_in(source: Any, policy: Any) -> Any:
    """`unwrapped`, and for "random" the policy that takes each of the source's actions equally often."""
    if not is_random(policy):
        return unwrapped(policy)
    if (simulator := simulator_of(source)) is not None:
        return policy_for(simulator.outline, policy)
    if getattr(source, "access", None) == "logs":
        actions = source.actions
    elif size_of(space := source.action_space) <= MAX_ACTIONS:
        actions = number_space(space).labels
    else:
        raise ArgumentError(f"The actions {space} cannot be listed. Give the policy as a function.")
    chances = dict.fromkeys(actions, 1 / len(actions))
    return lambda state: chances


def asker(policy: Any) -> Asker:
    """Only a policy that takes a mask is given it."""
    if isinstance(policy, Policy):
        if "mask" in inspect.signature(probabilities := policy.probabilities).parameters:
            return lambda state, mask, step: probabilities(state, step=step, mask=mask)  # type: ignore[call-arg]
        return lambda state, mask, step: probabilities(state, step=step)
    if isinstance(policy, Mapping):
        return lambda state, mask, step: policy.get(native(state))
    if not callable(policy):
        raise PolicyError("These states cannot be listed, so the policy must be a function or a Policy.")
    return lambda state, mask, step: policy(state)


def chances_in(answer: Any, actions: Labels, state: Any, name: str = "policy") -> dict[int, float]:
    """A policy's answer in a state, checked: the position of each possible action, with its probability."""
    if answer is None or (isinstance(answer, Mapping) and not answer):
        raise PolicyError(f"The {name} gives no action for state {native(state)!r}, which it can reach.")
    given = answer if isinstance(answer, Mapping) else {native(answer): 1.0}
    total, chances = sum(given.values()), dict[int, float]()
    if not (min(given.values()) >= 0 and abs(total - 1) <= SUM_TOLERANCE):
        raise PolicyError(
            f"In state {native(state)!r} the {name} gives {answer!r}. Probabilities must sum to 1."
        )
    for action, chance in given.items():
        if chance > 0:
            if (position := actions.match(action)) < 0:
                raise PolicyError(
                    f"In state {native(state)!r} the {name} takes an unknown action {action!r}."
                )
            chances[position] = chances.get(position, 0.0) + chance / total
    return chances
