"""Action masks, as environments give them and policies take them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdpkit.errors import ModelError, PolicyError

MASK_KEY = "action_mask"


def mask_method(env: Any) -> Callable[[], Any] | None:
    """Maskable environments of other libraries have a method in place of the entry in `info`."""
    return env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None


def environment_mask(given: Any, count: int, seen: Any) -> Any:
    if (mask := _flags(given, count)) is None:
        raise ModelError(
            f"For the observation {repr(seen)[:80]} the action mask is {given!r}. It must have an entry "
            f"for each of the {count:,} actions, and allow at least one."
        )
    return mask


def policy_mask(given: Any, count: int) -> Any:
    if (mask := _flags(given, count)) is None:
        raise PolicyError(f"mask is {given!r}; it must allow at least one of the {count:,} actions.")
    return mask


def _flags(given: Any, count: int) -> Any:
    """One for each action, also from a tuple with a mask for each part of the action. None if unusable."""
    if isinstance(given, tuple) and given and np.ndim(given[0]):
        mask = np.ones(1, np.bool_)
        for part in given:
            mask = np.logical_and.outer(mask, np.ravel(part)).ravel()
    else:
        mask = np.asarray(given, np.bool_)
    return mask if mask.shape == (count,) and np.count_nonzero(mask) else None
