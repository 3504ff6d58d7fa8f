"""The model that a simulator's samples suggest, in the user's labels."""

import numpy as np

from mdpkit import progress
from mdpkit._jit import offsets_of
from mdpkit.experience.counts import count_draws, new_counts, with_room
from mdpkit.experience.simulator import Simulator
from mdpkit.experience.stream import new_stream
from mdpkit.model.description import Description
from mdpkit.model.dynamics import END
from mdpkit.model.mdp import MDP

_BATCH = 1 << 15


def sampled_model(simulator: Simulator, samples: int, seed: int) -> MDP:
    outline, pairs = simulator.outline, simulator.real_pairs
    counts, done, total = new_counts(len(outline.states), len(outline.pair_action)), 0, samples * len(pairs)
    stream, rng = new_stream(seed, 1), np.random.default_rng(seed)
    while done < total:
        counts, room = with_room(counts)
        first, size = done % len(pairs), min(total - done, room, _BATCH)
        count_draws(counts, pairs, first, simulator.draw_many(first, size, stream, rng))
        done += size
        progress.report("Sample {:,} of {:,}", done, total, done=done / total)
    entries = np.argsort(counts.pair[: counts.size[0]], kind="stable")
    successor = counts.successor[entries].astype(np.int32)
    description = Description(
        states=outline.states,
        actions=outline.actions,
        pair_state=outline.pair_state[pairs].astype(np.int32),
        pair_action=outline.pair_action[pairs],
        offsets=offsets_of(np.bincount(counts.pair[entries], minlength=len(counts.total))[pairs]),
        successor=np.where(successor == counts.states, np.int32(END), successor),
        probability=counts.times[entries] / samples,
        outcome_reward=outline.sign * counts.reward[entries] + 0.0,
        options={"terminal": outline.terminal, "sense": outline.sense},
    )
    model = MDP(description)
    model.start_distribution, model.objective = outline.start_distribution, outline.objective
    return model
