"""Lists the outcomes of a plain Python function."""

import math
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit import progress
from mdpkit.errors import ModelError
from mdpkit.model.dynamics import END
from mdpkit.model.exploration import (
    MAX_OUTCOMES_OF_A_PAIR,
    Found,
    Search,
    in_python,
    name_pair,
    refuse_endless,
    refuse_successor,
)
from mdpkit.model.labels import Labels, native

_OUTCOMES_HELD_AS_OBJECTS = 20_000
_NO_ACTION_YET = object()


def explore_plain(search: Search) -> Found:
    outcomes, actions, terminal = search.outcomes, in_python(search.actions), set(search.terminal)
    states = list(search.seeds)
    positions: dict[Any, int] = dict(zip(states, range(len(states)), strict=True))
    positions[None] = END
    action_positions = {label: k for k, label in enumerate(actions)} if isinstance(actions, Labels) else {}
    fixed = list(action_positions)
    # The pairs and outcomes since they were last turned into arrays.
    pending: tuple[list[Any], ...] = [], [], [], [], [], []
    pair_state, pair_action, stops, successors, probabilities, rewards = pending
    batches, listed, find = [], 0, positions.get

    def store() -> None:
        def owner(outcome: int) -> str:
            pair = int(np.searchsorted(stops, outcome, "right"))
            return name_pair(states[pair_state[pair]], list(action_positions)[pair_action[pair]])

        codes = [np.array(column, np.int32) for column in (pair_state, pair_action, successors)]
        doubles = [_doubles(probabilities, "probability", owner), _doubles(rewards, "reward", owner)]
        batches.append([*codes[:2], np.array(stops, np.int64) + listed, codes[2], *doubles])
        for column in pending:
            column.clear()

    for index, state in enumerate(states):  # grows as states are found
        if state in terminal:
            continue
        action = _NO_ACTION_YET
        try:
            for action in fixed or actions(state):
                before = len(successors)
                for probability, successor, reward in islice(outcomes(state, action), MAX_OUTCOMES_OF_A_PAIR):
                    position = find(successor)
                    if position is None:
                        if probability == 0 or reward in (-math.inf, math.inf):  # never followed
                            position = END
                        elif search.closed or len(states) >= search.max_states:
                            raise refuse_successor(search, state, action, successor)
                        else:
                            position = positions[successor] = len(states)
                            states.append(native(successor))
                    successors.append(position)
                    probabilities.append(probability)
                    rewards.append(reward)
                if len(successors) - before == MAX_OUTCOMES_OF_A_PAIR:
                    raise refuse_endless(state, action)
                pair_state.append(index)
                pair_action.append(action_positions.setdefault(action, len(action_positions)))
                stops.append(len(successors))
        except Exception as error:
            where = f"State {state!r}" if action is _NO_ACTION_YET else name_pair(state, action)
            if error.__traceback__ and error.__traceback__.tb_next:  # raised in the user's own code
                error.add_note(f"{where} was being listed.")
            elif type(error) in (TypeError, ValueError):
                raise ModelError(
                    f"{where}: {error}. outcomes(state, action) must yield (probability, next_state, "
                    "reward), and actions(state) give a sequence. States and actions must be hashable, "
                    "as tuples, strings and numbers are."
                ) from None
            raise
        if len(successors) > _OUTCOMES_HELD_AS_OBJECTS:
            count = len(successors)
            store()
            listed += count
            done = index / len(states) if search.closed else None
            progress.report("Listing outcomes: {:,} states so far", index, done=done)
    store()
    state_of, action_of, ends, *columns = map(np.concatenate, zip(*batches, strict=True))
    action_labels = actions if isinstance(actions, Labels) else Labels(list(map(native, action_positions)))
    labels = search.seeds if search.closed else Labels(states)
    return Found(labels, action_labels, state_of, action_of, np.append(0, ends), *columns)


def _doubles(values: list[Any], name: str, owner: Any) -> NDArray[np.float64]:
    remaining = iter(values)
    try:
        return np.fromiter(remaining, np.float64, len(values))
    except (TypeError, ValueError, OverflowError):
        at = len(values) - len(list(remaining)) - 1
        raise ModelError(
            f"{owner(at)} has {name} {values[at]!r}, which is no number. "
            "Yield (probability, next_state, reward), in that order."
        ) from None
