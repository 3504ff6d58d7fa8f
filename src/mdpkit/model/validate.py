"""The one validator: turns a description into a model's arrays, or says what is wrong with it."""

from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mdpkit._jit import Codes, Flags, Floats, Ints, offsets_of, plain, spread
from mdpkit._ranks import left_to_others
from mdpkit.errors import ArgumentError, ModelError
from mdpkit.model.description import Description, Options, Sense, listed
from mdpkit.model.dynamics import END, NO_ACTION, UNIT, Dynamics, Outcomes
from mdpkit.model.labels import Labels
from mdpkit.model.rows import RawRows, expected_rewards, pack, survey

SUM_TOLERANCE = 1.0000001e-5  # a hair over 1e-5, so that a typed 0.99999 passes
LARGEST_REWARD = 1e290  # leaves room for values a trillion times larger


class GivenOutcomes(NamedTuple):
    """The user's outcomes, where they say more than the merged rows do."""

    outcomes: Outcomes  # in the order given, with probabilities as given
    source: Ints  # [pairs] each pair's place in that order, or -1


class Validated(NamedTuple):
    dynamics: Dynamics
    pair_action: Codes
    sense: Sense
    start: Floats | None
    given: GivenOutcomes | None


def validate(model: Description) -> Validated:
    sense = check_options(model.options)
    if not len(model.states):
        raise ModelError("The model has no states.")
    states = len(model.states)
    successor = (
        model.successor if model.ends is None else np.where(model.ends, np.int32(END), model.successor)
    )
    end = np.zeros(len(model.pair_state)) if model.end_probability is None else model.end_probability
    rows = RawRows(
        plain(model.offsets, np.int64),
        plain(successor, np.int32),
        plain(model.probability, np.float64),
        plain(end, np.float64),
    )
    checked = survey(rows, states)
    if not checked.valid or not np.isfinite(checked.total).all() or end.min(initial=0) < 0:
        _refuse_entries(model, rows)

    reward, reward_error, varies = _rewards(model, rows, sense)
    terminal = np.zeros(states, np.bool_)
    for label in listed(model.options.get("terminal")):
        terminal[model.states.locate(label, "state")] = True
    if model.ends is not None:
        # A state without actions needs no declaring if episodes always end on reaching it.
        needs_actions = np.zeros(states + 1, np.bool_)
        needs_actions[model.pair_state] = needs_actions[rows.successor] = True
        terminal |= ~needs_actions[:-1]
    kept = reward > -np.inf
    if terminal.any():
        leaving = terminal[model.pair_state]
        _check_terminal_pairs(model, rows, reward, np.flatnonzero(leaving & kept))
        kept &= ~leaving
    _check_sums(model, checked.total, kept)
    if model.own is not None:
        terminal |= left_to_others(model.own, states)

    source = _in_order(model, kept)
    counts = np.bincount(model.pair_state[source], minlength=states)
    if not (counts + terminal).all():
        _refuse_stranded(model, counts, int(np.argmin(counts + terminal)), sense)
    pair_action, pair_reward = model.pair_action[source], reward[source]
    if terminal.any():
        places = offsets_of(counts)[:-1][terminal]
        source = np.insert(source, places, -1)
        pair_action, pair_reward = (
            np.insert(pair_action, places, NO_ACTION),
            np.insert(pair_reward, places, 0),
        )
    first_pair = offsets_of(counts + terminal, np.uint32)
    dynamics = pack(rows, checked, first_pair, pair_reward, source)
    if varies:
        dynamics = dynamics._replace(reward_error=reward_error, reward_rounding=2 * UNIT)

    given = None
    if model.outcome_reward is not None and (varies or model.ends is not None):
        outcomes = (model.successor, rows.probability, model.outcome_reward, rows.successor == END)
        given = GivenOutcomes(Outcomes(rows.offsets, *outcomes), source)
    start = start_vector(model.states, model.options)
    return Validated(dynamics, plain(pair_action, np.int32), sense, start, given)


def start_vector(states: Labels, options: Options) -> Floats | None:
    """The probability of starting in each state, from `start` or `start_distribution`."""
    start, given = options.get("start"), options.get("start_distribution")
    if start is None and given is None:
        return None
    if start is not None and given is not None:
        raise ArgumentError("Give start= or start_distribution=, not both.")
    weights = {start: 1.0} if given is None else given
    if isinstance(weights, Mapping):
        vector = np.zeros(len(states))
        places = [states.locate(label, "state") for label in weights]
        vector[places] = numbers(list(weights.values()), "start_distribution")
    else:
        vector = numbers(weights, "start_distribution")
        if vector.shape != (len(states),):
            raise ModelError(
                f"start_distribution has shape {vector.shape}, but there are {len(states)} states."
            )
    if not (vector >= 0).all():
        state = int(np.argmin(vector >= 0))
        raise ModelError(
            f"State {states[state]!r} has start probability {vector[state]}; it must be 0 or more."
        )
    total = float(vector.sum())
    if not (abs(total - 1) <= SUM_TOLERANCE or (options.get("normalise") and 0 < total < np.inf)):
        raise ModelError(f"The start probabilities sum to {total:.10g}, not 1.")
    return vector / total


def numbers(values: Any, name: str) -> Floats:
    """The values as doubles, or an error naming the argument."""
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be an array of numbers: {error}") from None


def check_options(options: Options) -> Sense:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(sorted(Options.__optional_keys__))
        raise ArgumentError(f"There is no option {min(unknown)!r}. Every builder takes {known}.")
    sense = options.get("sense", "reward")
    if sense not in ("reward", "cost"):
        raise ArgumentError(f"sense is {sense!r}; it must be 'reward' or 'cost'.")
    return sense


def _name(model: Description, pair: int, outcome: int | None = None) -> str:
    state, action = model.states[model.pair_state[pair]], model.actions[model.pair_action[pair]]
    outcome = int(model.offsets[pair]) if outcome is None else outcome
    return f"State {state!r}, action {action!r}" + (f" ({model.place(outcome)})" if model.place else "")


def _name_outcome(model: Description, outcome: int) -> str:
    return _name(model, int(np.searchsorted(model.offsets, outcome, "right")) - 1, outcome)


def _refuse_entries(model: Description, rows: RawRows) -> NoReturn:
    fix = "A probability must be a number from 0 to 1."
    for outcome in np.flatnonzero(~np.isfinite(rows.probability) | (rows.probability < 0))[:1]:
        raise ModelError(
            f"{_name_outcome(model, outcome)} has probability {rows.probability[outcome]}. {fix}"
        )
    for pair in np.flatnonzero(~np.isfinite(rows.end) | (rows.end < 0))[:1]:
        raise ModelError(f"{_name(model, pair)} has end_probability {rows.end[pair]}. {fix}")
    for outcome in np.flatnonzero((rows.successor < END) | (rows.successor >= len(model.states)))[:1]:
        raise ModelError(
            f"{_name_outcome(model, outcome)} leads to state number {rows.successor[outcome]}, "
            f"but there are only {len(model.states)} states."
        )
    raise ModelError(f"The probabilities are too large to add up. {fix}")


def _rewards(model: Description, rows: RawRows, sense: Sense) -> tuple[Floats, float, bool]:
    """Each pair's expected reward, to be maximised; its error; and whether outcomes pay differently."""
    by_pair = model.outcome_reward is None
    given = plain(np.asarray(model.pair_reward if by_pair else model.outcome_reward), np.float64)
    forbidding = -np.inf if sense == "reward" else np.inf
    if not -LARGEST_REWARD <= given.min(initial=0) <= given.max(initial=0) <= LARGEST_REWARD:
        for at in np.flatnonzero(~(abs(given) <= LARGEST_REWARD) & (given != forbidding))[:1]:
            raise ModelError(
                f"{_name(model, at) if by_pair else _name_outcome(model, at)} has {sense} {given[at]}. "
                f"Give a number no larger than {LARGEST_REWARD:g}, or {forbidding} to forbid the action."
            )
    mean, error, varies = (given, 0.0, False) if by_pair else expected_rewards(rows, given)
    return (mean if sense == "reward" else 0.0 - mean), error, varies


def _check_terminal_pairs(model: Description, rows: RawRows, reward: Floats, pairs: Ints) -> None:
    outcomes, offsets = spread(rows.offsets[pairs], rows.offsets[pairs + 1])
    owner = np.repeat(pairs, np.diff(offsets))
    target = model.successor[outcomes]
    moves = (target != model.pair_state[owner]) & (target != END) & (rows.probability[outcomes] > 0)
    for pair in np.concatenate([owner[moves], pairs[reward[pairs] != 0]])[:1]:
        raise ModelError(
            f"{_name(model, pair)} moves or pays, but the state is declared terminal. "
            "Remove its rows, or take it out of terminal."
        )


def _check_sums(model: Description, total: Floats, kept: Flags) -> None:
    fine = total > 0 if model.options.get("normalise") else abs(total - 1) <= SUM_TOLERANCE
    wrong = np.flatnonzero(kept & ~fine)
    if len(wrong):
        pair = wrong[0]
        others = f" The same goes for {len(wrong) - 1:,} more." if len(wrong) > 1 else ""
        fix = (
            "Correct them, or ask to normalise."
            if total[pair] > 0
            else "To forbid the action, give it a reward of -inf (a cost of inf); "
            "to end episodes in the state, declare it terminal."
        )
        raise ModelError(
            f"{_name(model, pair)}: the probabilities sum to {total[pair]:.10g}, not 1.{others} {fix}"
        )


def _in_order(model: Description, kept: Flags) -> Ints:
    """The kept pairs, by state and then by action."""
    key = model.pair_state * np.int64(len(model.actions)) + model.pair_action
    if (key[1:] > key[:-1]).all():
        return np.flatnonzero(kept)
    order = np.argsort(key, kind="stable")
    for at in np.flatnonzero(np.diff(key[order]) == 0)[:1]:
        raise ModelError(f"{_name(model, order[at + 1])} is given twice. Give each pair once.")
    return np.compress(kept[order], order)


def _refuse_stranded(model: Description, counts: Ints, state: int, sense: Sense) -> NoReturn:
    label = model.states[state]
    if (model.pair_state == state).any():
        raise ModelError(
            f"Every action in state {label!r} is forbidden by an infinite {sense}. "
            "Allow one, or declare the state terminal."
        )
    arrivals = np.flatnonzero(model.successor == state)
    subject = (
        f"{_name_outcome(model, arrivals[0])} leads to {label!r}, which"
        if len(arrivals)
        else f"State {label!r}"
    )
    hint = model.states.hint(label, among=np.flatnonzero(counts)) if isinstance(label, str) else ""
    raise ModelError(f"{subject} has no actions.{hint} If episodes end there, declare it terminal.")
