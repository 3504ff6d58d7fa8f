"""Builds a function's model where this process is not to hold all of it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdpkit._jit import Flags, Floats
from mdpkit._ranks import ranks
from mdpkit.errors import ModelError
from mdpkit.model import computed
from mdpkit.model.description import Description, Options, Sense
from mdpkit.model.exploration import Search
from mdpkit.model.labels import Labels, encode
from mdpkit.model.share import Share, share_of
from mdpkit.model.sizing import ranks_here, require_memory, sample
from mdpkit.model.validate import check_options, start_vector, validate

_BYTES_A_STATE = 64  # while solving


class InPart(NamedTuple):
    states: Labels
    actions: Labels
    sense: Sense
    start: Floats | None
    terminal: Flags
    part: computed.Computed | Share


def never_stored(search: Search, options: Options, describe: Callable[[Search], Description]) -> InPart:
    count = len(search.seeds)
    needed = _BYTES_A_STATE * count * ranks_here(search)
    require_memory(needed, f"Even unstored, the model has {count:,} values", "Give a smaller grid.")
    sense, sampled = check_options(options), sample(search)
    sign = 1.0 if sense == "reward" else -1.0
    rules, actions = computed.compile_rules(search, sign)
    work = computed.WORK_AN_OUTCOME * sampled.outcomes + 20 * count
    census, terminal = computed.take_census(search, rules, bool(options.get("normalise")), work)
    if census.suspect >= 0:
        validate(describe(search._replace(own=[range(census.suspect, census.suspect + 1)])))
        raise ModelError(
            f"State {search.seeds[census.suspect]!r} leads outside the grid, or does not always give the "
            "same outcomes. With stored=False, the function must depend on its arguments alone."
        )
    part = computed.Computed(rules, terminal, sign, census, search.own, sampled.identity)
    return InPart(search.seeds, actions, sense, start_vector(search.seeds, options), terminal, part)


def shared_out(search: Search, described: Description) -> InPart:
    assert search.own is not None
    if not isinstance(search.actions, Labels):  # each rank has met only some of them
        actions, _ = encode(
            [action for found in ranks().collect(list(described.actions)) for action in found]
        )
        places = np.fromiter(map(actions.find, described.actions), np.int32, len(described.actions))
        described = replace(described, actions=actions, pair_action=places[described.pair_action])
    dynamics, pair_action, sense, start, _ = validate(described)
    part = share_of(dynamics, pair_action, search.own, sample(search).identity)
    return InPart(search.seeds, described.actions, sense, start, search.terminal_flags(), part)
