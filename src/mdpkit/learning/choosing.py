"""How rules choose among a state's pairs, given a value for each."""

import numpy as np

from mdpkit._jit import Floats, jitable
from mdpkit.experience.loop import Scene, pairs_of
from mdpkit.experience.stream import uniform


@jitable()
def best_value(q: Floats, scene: Scene, state: int) -> float:
    best = -np.inf
    for pair in range(scene.first_pair[state], scene.first_pair[state + 1]):
        best = max(best, q[pair] if scene.allowed[pair] else -np.inf)
    return best


@jitable()
def _any_reaching(q: Floats, scene: Scene, state: int, least: float) -> int:
    """One of the allowed pairs whose value is not below `least`, each as likely as the others."""
    count = 0
    for pair in pairs_of(scene, state):
        count += scene.allowed[pair] & (not q[pair] < least)
    left, found = int(uniform(scene.stream) * count), int(np.int64(scene.first_pair[state]))
    for pair in pairs_of(scene, state):
        reaches = scene.allowed[pair] & (not q[pair] < least)
        found, left = pair if reaches & (left == 0) else found, left - reaches
    return found


@jitable()
def mostly_greedy(q: Floats, scene: Scene, state: int, exploration: float) -> int:
    """With probability `exploration`, any allowed pair. Ties are broken at random."""
    best = -np.inf
    if exploration == 0 or uniform(scene.stream) >= exploration:
        found, second = scene.first_pair[state], best
        for pair in range(scene.first_pair[state], scene.first_pair[state + 1]):
            value = q[pair] if scene.allowed[pair] else -np.inf
            found, second = pair if value > best else found, max(second, min(best, value))
            best = max(best, value)
        if second < best:
            return int(np.int64(found))
    return _any_reaching(q, scene, state, best)


@jitable()
def greedy(q: Floats, scene: Scene, state: int) -> int:
    return mostly_greedy(q, scene, state, 0.0)


@jitable()
def untried(times: Floats, scene: Scene, state: int) -> int:
    """One of the allowed pairs that was never taken, each as likely as the others, or -1."""
    count, found = 0, -1
    for pair in pairs_of(scene, state):
        if times[pair] == 0 and scene.allowed[pair]:
            count += 1
            found = pair if uniform(scene.stream) * count < 1 else found
    return found


@jitable()
def reward_unit(scene: Scene) -> float:
    """The range of the rewards seen and 0. While all are 0, any unit gives the same choices."""
    cursor = scene.cursor[0]
    width = max(cursor["most"], 0.0) - min(cursor["least"], 0.0)
    return float(width) if width > 0 else 1.0


@jitable()
def first_best(q: Floats, scene: Scene, state: int) -> int:
    found, best = int(np.int64(scene.first_pair[state])), -np.inf
    for pair in pairs_of(scene, state):
        if scene.allowed[pair] and q[pair] > best:
            found, best = pair, q[pair]
    return found
