"""Small models solved in rational arithmetic, by trying every deterministic policy.

A model is {state: {action: [(probability, next_state or None, reward), ...]}}, with states 0, 1, ….
"""

import itertools
import math
from fractions import Fraction

import mdpkit as mk


class NoFiniteTotal(Exception):
    pass


def build(model, **options):
    def outcomes(state, action):
        return model[state][action]

    return mk.MDP.from_function(
        outcomes, actions=lambda state: list(model[state]), states=list(model), **options
    )


def exact_pair(outcomes, states):
    """The row and the mean reward of the given doubles, divided by their exact sum."""
    total = sum(Fraction(probability) for probability, _, _ in outcomes)
    row, mean = [Fraction(0)] * states, Fraction(0)
    for probability, successor, reward in outcomes:
        mean += Fraction(probability) / total * Fraction(reward)
        if successor is not None:
            row[successor] += Fraction(probability) / total
    return row, mean


def exact_chain(model, policy):
    """`policy` gives each state an action, or a mapping from actions to probabilities."""
    rows, rewards = [], []
    for state, choice in enumerate(policy):
        weights = choice if isinstance(choice, dict) else {choice: 1}
        total = sum(map(Fraction, weights.values()))
        parts = [(Fraction(w) / total, *exact_pair(model[state][a], len(model))) for a, w in weights.items()]
        rows.append([sum(w * row[k] for w, row, _ in parts) for k in range(len(model))])
        rewards.append(sum(w * mean for w, _, mean in parts))
    return rows, rewards


def solve_linear(matrix, right):
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for k in range(len(rows)):
        pivot = next(i for i in range(k, len(rows)) if rows[i][k])
        rows[k], rows[pivot] = rows[pivot], rows[k]
        rows[k] = [Fraction(entry) / rows[k][k] for entry in rows[k]]
        for i, row in enumerate(rows):
            if i != k and row[k]:
                rows[i] = [a - row[k] * b for a, b in zip(row, rows[k], strict=True)]
    return [row[-1] for row in rows]


def total_until(rows, rewards, fixed, discount=1):
    """v = r + γPv, but for the states whose values are `fixed`."""
    states = range(len(rows))
    matrix = [[(i == j) - (0 if i in fixed else discount * rows[i][j]) for j in states] for i in states]
    return solve_linear(matrix, [fixed.get(i, rewards[i]) for i in states])


def reachable(rows, state):
    found = [state]
    for known in found:
        found += [k for k, probability in enumerate(rows[known]) if probability and k not in found]
    return frozenset(found)


def recurrent_classes(rows):
    """Each closed class, as a mapping from its states to their stationary probabilities."""
    reach = [reachable(rows, state) for state in range(len(rows))]
    for members in {own for own in reach if all(reach[k] == own and sum(rows[k]) == 1 for k in own)}:
        order = sorted(members)
        balance = [[rows[i][j] - (i == j) for i in order] for j in order[1:]]
        yield dict(
            zip(order, solve_linear([[1] * len(order), *balance], [1] + [0] * len(balance)), strict=True)
        )


def gains(rows, rewards):
    fixed = {}
    for shares in recurrent_classes(rows):
        fixed |= dict.fromkeys(shares, sum(share * rewards[k] for k, share in shares.items()))
    return total_until(rows, [0] * len(rows), fixed)


def biases(rows, rewards):
    excess = [reward - gain for reward, gain in zip(rewards, gains(rows, rewards), strict=True)]
    relative = total_until(rows, excess, {min(shares): 0 for shares in recurrent_classes(rows)})
    return [value - mean for value, mean in zip(relative, gains(rows, relative), strict=True)]


def totals(rows, rewards):
    fixed, losing = {}, set()
    for shares in recurrent_classes(rows):
        fixed |= dict.fromkeys(shares, 0)
        if any(rewards[k] for k in shares):
            if sum(share * rewards[k] for k, share in shares.items()) >= 0:
                raise NoFiniteTotal
            losing |= set(shares)
    values = total_until(rows, rewards, fixed)
    return [-math.inf if reachable(rows, state) & losing else value for state, value in enumerate(values)]


def backed_up(rows, rewards, discount, values):
    pairs = zip(rows, rewards, strict=True)
    return [r + Fraction(discount) * sum(p * v for p, v in zip(row, values, strict=True)) for row, r in pairs]


def policy_values(model, policy, *, discount=1, average=False):
    rows, rewards = exact_chain(model, policy)
    if average:
        return gains(rows, rewards)
    return totals(rows, rewards) if discount == 1 else total_until(rows, rewards, {}, Fraction(discount))


def best_values(model, **objective):
    every = [policy_values(model, policy, **objective) for policy in itertools.product(*model.values())]
    return [max(column) for column in zip(*every, strict=True)]


def horizon_values(model, horizon, discount, final, policy=None):
    """The best values at step 0, or those of `policy(state, step)`."""
    values = list(map(Fraction, final))
    for step in reversed(range(horizon)):
        allowed = [list(model[s]) if policy is None else [policy(s, step)] for s in model]
        pairs = [[exact_pair(model[s][a], len(model)) for a in allowed[s]] for s in model]
        values = [max(backed_up(*zip(*own, strict=True), discount, values)) for own in pairs]
    return values


def random_model(rng):
    """Sparse and often degenerate: ties, free cycles, several classes, rare moves, repeats and odd scales."""
    states, ending = int(rng.integers(1, 6)), rng.choice([0, 0.15, 0.4])
    kind = rng.choice(["real", "whole", "costs", "free"])
    scale, eighths = rng.choice([1, 1, 1, 2.0**-40, 2.0**40]), rng.random() < 0.5

    def reward(ends):
        if kind == "real":
            return rng.normal() - (0 if ends else 0.7)
        if kind == "costs":
            return -rng.random()
        return rng.integers(-2, 3) if kind == "whole" or ends else -int(rng.random() < 0.3)

    def outcomes():
        count = int(rng.choice([1, 1, 2, 3]))
        weights = rng.random(count) ** rng.choice([1, 6])
        weights = (1 + rng.multinomial(8 - count, weights / weights.sum())) if eighths else weights
        ends = rng.random(count) < ending
        rewards = [reward(end) for end in ends] if rng.random() < 0.5 else [reward(ends.all())] * count
        return [
            (float(weight / weights.sum()), None if end else int(rng.integers(states)), float(paid * scale))
            for weight, end, paid in zip(weights, ends, rewards, strict=True)
        ]

    return {state: {action: outcomes() for action in range(rng.integers(1, 4))} for state in range(states)}


def assert_within(values, truth, bound):
    for value, true in zip(values, truth, strict=True):
        if abs(true) == math.inf or abs(value) == math.inf:
            assert value == true or bound == math.inf
        else:
            assert bound == math.inf or abs(Fraction(value) - true) <= Fraction(bound), (
                float(value),
                float(true),
            )
