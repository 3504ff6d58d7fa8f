"""A policy's value in the fitted model, with everything that can be wrong with it if the state is Markov."""

from typing import NamedTuple

import numpy as np

from mdpkit._jit import Codes, Floats, Ints, kernel
from mdpkit.estimation.offline.behaviour import FEWEST_EXAMPLES, Support, logger, support_of
from mdpkit.estimation.offline.fitted import Fitted, Values
from mdpkit.estimation.offline.question import Question, remembered
from mdpkit.estimation.offline.reading import Interval, Reading, gap
from mdpkit.experience.logs.rows import UNKNOWN

_BORROWED = 2.0  # observations of spread that a pair borrows from its state, and a state from all the logs
_FEW_VISITS = 5.0  # that are expected of a state's rarest action
_RARELY_LOST = 0.02


class Modelled(NamedTuple):
    reading: Reading
    leverage: Floats  # [pairs] the policy's discounted visits for each logged one
    unseen: Floats  # [nodes] the discounted chance of first meeting an unseen action there
    unsupported: Floats  # [nodes] likewise for actions that the logging policy does not take


class _Split(NamedTuple):
    """A policy as a mixture of the logging policy and the rest. Each has a row for every step, or one."""

    shared: Floats  # [rows, nodes]
    chance: Floats  # [rows, pairs] the rest
    unseen: Floats  # [rows, nodes] the rest that falls on unseen actions


class Noise(NamedTuple):
    """The spread of a step's reward plus the value of where it leads."""

    surprise: Floats  # [moves] the mean for the move, less that for its pair
    variance: Floats  # [pairs]
    jumps: Interval  # the typical size of a surprise, down and up
    skew: Floats  # [pairs] the third moment


@remembered
def fitted_model(question: Question) -> Fitted:
    return Fitted(question, question.tally)


@remembered
def modelled(question: Question) -> Modelled:
    model, target = fitted_model(question), question.require_target("The fitted model")
    chance = (target.chance * (model.count > 0))[: model.rows]
    support = Support(
        *(np.pad(part[: model.rows], ((0, 0), (0, 1))) for part in support_of(question, chance))
    )
    return _judge(question, model, _split(question, model, chance, support), support)


@remembered
def modelled_logger(question: Question) -> Reading:
    """The logging policy's value, where the model must supply the tails of cut-off episodes."""
    model = fitted_model(question)
    none = np.zeros((1, model.nodes))
    return _judge(
        question, model, _Split(none + 1, np.zeros((1, len(model.state))), none), Support(none, none)
    ).reading


def _split(question: Question, model: Fitted, chance: Floats, support: Support) -> _Split:
    """Where a state has few visits, its logged frequencies stand for the part that the policies share.

    They are noisy but unbiased, whereas filling in that part's unseen actions would favour the common ones.
    """
    known = logger(question)
    if not known.exact:
        return _Split(0 * support.unseen, chance, support.unseen)
    own = known.chance * (model.count > 0)
    spare = np.append(known.spare, 0.0) + model.by_state(known.chance - own)
    shared = np.where(spare > 1e-6, np.minimum(support.unseen / np.maximum(spare, 1e-6), 1), 1.0)
    rarest, seen = np.where(spare > 1e-6, spare, 1.0), model.count > 0
    np.minimum.at(rarest, model.state, known.chance)
    for part, row in zip(shared, chance, strict=True):
        np.minimum.at(part, model.state[seen], (row / known.chance)[seen])
    shared /= 1 + (model.by_state(model.count) * rarest / _FEW_VISITS) ** 2
    rest = np.maximum(chance - shared[:, model.state] * own, 0)
    return _Split(shared, rest, np.maximum(support.unseen - shared * spare, 0))


def _judge(question: Question, model: Fitted, policy: _Split, support: Support) -> Modelled:
    values = model.values(model.leaning(policy.chance))
    visits = model.visits(values.taken)
    at_pair, advantage = visits[:, model.state], values.pair - values.state[:, model.state]
    # Leaning is a bias of known size: compare the policy that leans only where it must.
    plain = policy.chance + (policy.shared + policy.unseen)[:, model.state] * model.share
    plain *= ~model.lost[model.state]
    unleaned = float((at_pair * (plain - values.taken) * advantage).sum())
    flow = at_pair * values.taken
    noise = noise_of(model, values.after, flow)
    leverage = flow.sum(axis=0) / np.maximum(model.count, 1)

    # Which actions happened to be logged matters to the shared part.
    drawn = (at_pair * policy.shared[:, model.state] * values.pair).sum(axis=0)
    drawn = (
        (drawn - model.by_state(model.share * drawn)[model.state]) * model.share / np.maximum(model.count, 1)
    )
    first = values.state[0, question.first_state]
    value, episodes = float(first.mean()), len(first)
    influence = (first - value) / episodes
    of_starts = influence @ influence * episodes / max(episodes - 1, 1)
    weight = leverage**2 * model.count
    variance = of_starts + weight @ noise.variance + drawn**2 @ model.count
    skew = (leverage * weight) @ noise.skew / variance if variance else 0.0
    typical = weight.sum() / max(float(leverage @ model.count), 1e-300)
    jumps = max(-skew, typical * noise.jumps[0]), max(skew, typical * noise.jumps[1])
    _add_influence(question, model, noise.surprise, flow.sum(axis=0), drawn, influence)
    freedom = max(float(model.count.sum() - np.count_nonzero(model.count)), 1.0)
    if of_starts > 1e-9 * variance:
        freedom = min(freedom, max(episodes - 1, 1) * (variance / of_starts) ** 2)

    by_chance = np.where(support.unsupported > 0, 0.0, policy.unseen)
    guessed = _guesswork(model, policy.chance, values, visits, noise, (visits * by_chance).sum(axis=0))
    unsupported = support.unsupported + (0.0 if guessed else by_chance)
    allowance, doubt = guessed or (0.0, 0.0)
    unseen, unsupported = (
        _first_meeting(model, values, part, visits) for part in (support.unseen, unsupported)
    )
    below, above = _worst_case(question, model, values, unsupported)
    bias = max(-unleaned, 0) + allowance + below, max(unleaned, 0) + allowance + above
    reading = Reading(value, influence, float(variance + doubt), freedom, jumps, bias, grain=typical)
    return Modelled(reading, leverage, unseen.sum(axis=0), unsupported.sum(axis=0))


def noise_of(model: Fitted, after: Floats, flow: Floats) -> Noise:
    """`flow` weighs the steps at which each pair is taken, where values depend on the step."""
    moves, tally, pairs = model.episodes.logs.moves, model.tally, len(model.state)
    successor = np.maximum(moves.successor, 0)
    if len(after) == 1:
        onward = after[0, successor]
    else:
        onward, flow = np.zeros(len(successor)), flow + 1e-200
        for row, weight in zip(after, flow / flow.sum(axis=0), strict=True):
            onward += weight[moves.pair] * row[successor]
    onward = np.where(moves.successor >= 0, model.discount * onward, 0.0)

    def by_pair(terms: Floats) -> Floats:
        return np.bincount(moves.pair, terms, pairs).astype(np.float64, copy=False)

    paid, placed = tally.total / np.maximum(tally.count, 1), np.maximum(by_pair(model.chance), 1e-300)
    onward -= (by_pair(model.chance * onward) / placed)[moves.pair]
    onward[(moves.successor == UNKNOWN) | (model.chance == 0)] = 0.0
    surprise = onward + paid + (tally.origin - model.reward)[moves.pair]
    within = np.maximum(tally.squares - paid * tally.total, 0)
    squares = by_pair(tally.count * surprise**2 + within)
    cubes = tally.count * surprise**3

    freedom = np.maximum(model.count - 1, 0)
    overall = (squares.sum() + _spread(model, after) ** 2 / 4) / (freedom.sum() + 1)
    in_state = (model.by_state(squares) + _BORROWED * overall) / (model.by_state(freedom) + _BORROWED)
    variance = (squares + _BORROWED * in_state[model.state]) / (freedom + _BORROWED)
    # Rewards that vary within a move are taken to reach, now and then, the extremes of all logged rewards.
    low, high = model.episodes.logs.extremes.overall
    mean = tally.origin + paid
    room = np.array([mean - low, high - mean])
    filled = np.minimum(within / np.maximum(tally.count * room.prod(axis=0), 1e-300), 1)
    cubes += within * filled * (room[1] - room[0])
    total = max(squares.sum(), 1e-300)
    jumps = -cubes[cubes < 0].sum() / total, cubes[cubes > 0].sum() / total
    return Noise(surprise, variance, jumps, by_pair(cubes) / np.maximum(model.count, 1))


def _spread(model: Fitted, after: Floats) -> float:
    """How much the fitted worth of one step's outcome differs from that of another."""
    seen = model.count > 0
    return float(np.ptp(model.backup(after[0])[seen])) if seen.any() else 0.0


def _guesswork(
    model: Fitted, chance: Floats, values: Values, visits: Floats, noise: Noise, met: Floats
) -> Interval | None:
    """The bias and the variance that come of valuing unseen actions as the others in their states.

    An action that chance left unseen is like those that were seen once or twice, so their distance from their
    states' other actions is the measure. None if there are too few of those.
    """
    if met.sum() < 1e-9:
        return 0.0, 0.0
    at_pair, others = visits[:, model.state], model.by_state(model.count)[model.state] - model.count
    pooled = np.array([model.by_state(model.share * row)[model.state] for row in values.pair])
    # The policy's own actions are the fairest examples. If they are too few, any will do.
    for favour in chance, 1.0:
        by_step = at_pair * favour * ((others > 0) & (model.count > 0))
        some = np.flatnonzero(by_step.sum(axis=0) > 1e-100)
        mass = by_step.sum(axis=0)[some]
        weight = mass / (model.count[some] + 1)
        if len(some) and weight.sum() ** 2 >= FEWEST_EXAMPLES * weight @ weight:
            break
    else:
        return None
    distance = (by_step * (values.pair - pooled)).sum(axis=0)[some] / mass / (1 - model.share[some])
    weight /= weight.sum()
    blur = model.by_state(model.share * noise.variance)[model.state[some]] / others[some]
    blur += noise.variance[some] / model.count[some]
    mean, square = weight @ distance, weight @ distance**2
    typical = max(abs(mean), np.sqrt(max(square - weight @ blur, 0)))
    return met.sum() * typical, square * (met.sum() ** 2 * (weight @ weight) + met @ met)


def _first_meeting(model: Fitted, values: Values, chance: Floats, visits: Floats) -> Floats:
    """The discounted chance, shaped [rows, nodes], of first meeting there such an action or a lost node."""
    if chance.any():
        visits = model.visits(values.taken * (1 - chance[:, model.state]))
    return visits * np.where(model.lost, 1.0, chance)


def _worst_case(question: Question, model: Fitted, values: Values, met: Floats) -> Interval:
    """How far the value moves if all that follows those meetings is as bad, or as good, as can be."""
    steps = np.arange(model.rows)[:, None]
    low, high = (side(steps) + np.zeros(model.nodes) for side in (question.span.low, question.span.high))
    if met[:, model.lost].sum() < _RARELY_LOST:
        # A rare state in which an episode happened to be cut off is no reason for an endless interval.
        reach = np.ptp(values.state)
        low[:, model.lost] = np.maximum(low[:, model.lost], values.state.min() - reach)
        high[:, model.lost] = np.minimum(high[:, model.lost], values.state.max() + reach)
    return gap(met, values.state - low), gap(met, high - values.state)


def _add_influence(
    question: Question, model: Fitted, surprise: Floats, flow: Floats, drawn: Floats, influence: Floats
) -> None:
    logs, tally = question.logs, model.tally
    leverage = (flow / np.maximum(model.count, 1))[logs.moves.pair]
    offset = leverage * (surprise - tally.origin - tally.total / np.maximum(tally.count, 1))
    offset += drawn[logs.moves.pair]
    _sum_by_episode(logs.start, question.stop, logs.move, logs.reward, leverage, offset, influence)


@kernel()
def _sum_by_episode(
    start: Ints, stop: Ints, move: Codes, reward: Floats, leverage: Floats, offset: Floats, sums: Floats
) -> None:
    for episode in range(len(stop)):
        total = 0.0
        for row in range(np.uint64(start[episode]), np.uint64(stop[episode])):
            made = np.uint32(move[row])
            total += leverage[made] * reward[row] + offset[made]
        sums[episode] += total
