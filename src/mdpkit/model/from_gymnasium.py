"""Models from Gymnasium environments that publish their transition table."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, Unpack

import numpy as np

from mdpkit.errors import ArgumentError, ModelError
from mdpkit.model.description import Description, Options
from mdpkit.model.labels import encode
from mdpkit.model.validate import numbers

# Gymnasium's wrappers that only watch, check or cut an episode short.
_HARMLESS_WRAPPERS = (
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
)


def describe_gymnasium(env: Any, **options: Unpack[Options]) -> Description:
    """The model of a Gymnasium environment, or of its id, read from its table `P` as the toy-text ones have.

    The start is the environment's own unless one is given. A time limit is no part of the model: to plan
    for one, solve with that `horizon`.
    """
    with _opened(env) as layers:
        core = layers[-1]
        _check_table_is_true(layers)
        # Flat lists: a new tuple for each pair would keep the garbage collector walking the whole table.
        owners, taken, rows, offsets = [], [], list[Any](), [0]
        for state, choices in _items(core.P):
            for action, outcomes in _items(choices):
                owners.append(state)
                taken.append(action)
                rows.extend(outcomes)
                offsets.append(len(rows))
    for row in np.flatnonzero(np.fromiter(map(len, rows), np.int64) != 4)[:1]:
        pair = bisect(offsets, row) - 1
        raise ModelError(
            f"P[{owners[pair]!r}][{taken[pair]!r}] is {rows[offsets[pair] : offsets[pair + 1]]!r}. "
            "It must list (probability, next_state, reward, terminated)."
        )
    probability, successor, reward, ends = (list(map(itemgetter(part), rows)) for part in range(4))
    (states, codes), (actions, pair_action) = encode(owners + successor), encode(taken)
    if options.get("start") is None and options.get("start_distribution") is None:
        options["start_distribution"] = getattr(core, "initial_state_distrib", None)
    return Description(
        states=states,
        actions=actions,
        pair_state=codes[: len(owners)],
        pair_action=pair_action,
        offsets=np.array(offsets),
        successor=codes[len(owners) :],
        probability=numbers(probability, "The probabilities in P"),
        outcome_reward=numbers(reward, "The rewards in P"),
        ends=np.array(ends, np.bool_),
        options=options,
    )


def time_limit(env: Any) -> int | None:
    """The number of steps after which an environment, or the one with this id, cuts an episode off."""
    from gymnasium.wrappers import TimeLimit

    with _opened(env) as layers:
        limits = [layer._max_episode_steps for layer in layers if isinstance(layer, TimeLimit)]
    return min(limits, default=None)


@contextmanager
def _opened(env: Any) -> Iterator[list[Any]]:
    """The environment's wrappers from the outside in, and last the environment itself."""
    import gymnasium

    try:
        layers = [gymnasium.make(env) if isinstance(env, str) else env]
    except (gymnasium.error.Error, ImportError) as error:
        raise ArgumentError(f"Gymnasium cannot make {env!r}. {error}") from None
    if not isinstance(layers[0], gymnasium.Env):
        raise ArgumentError(f"env is {env!r}; it must be a single Gymnasium environment, or the id of one.")
    while isinstance(layers[-1], gymnasium.Wrapper):
        layers.append(layers[-1].env)
    try:
        yield layers
    finally:
        if isinstance(env, str):
            layers[0].close()


def _check_table_is_true(layers: list[Any]) -> None:
    import gymnasium

    *wrappers, core = layers
    name = core.spec.id if core.spec else type(core).__name__
    if not isinstance(getattr(core, "P", None), Mapping | list | tuple):
        raise ModelError(
            f"{name} has no transition table P, so its model is unknown. "
            "Learn from the environment instead, or describe it with from_function."
        )
    if getattr(core, "fickle_passenger", False):
        raise ModelError(
            f"The table P of {name} leaves out the fickle passenger. Make it with fickle_passenger=False."
        )
    harmless = [gymnasium.Wrapper, *(getattr(gymnasium.wrappers, known) for known in _HARMLESS_WRAPPERS)]
    for kind in [wrapper.__class__ for wrapper in wrappers]:
        if not any(kind.step is other.step and kind.reset is other.reset for other in harmless):
            raise ModelError(
                f"The wrapper {kind.__name__} may change what {name} does, which its table P does not show. "
                "For the model without wrappers, pass env.unwrapped."
            )


def _items(table: Any) -> Any:
    return table.items() if isinstance(table, Mapping) else enumerate(table)
