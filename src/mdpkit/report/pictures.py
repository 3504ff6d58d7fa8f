"""Chooses the picture that suits a policy, or values, over these states."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from matplotlib.figure import Figure

from mdpkit._jit import Codes, Floats
from mdpkit.model.mdp import MDP
from mdpkit.model.policy import TablePolicy
from mdpkit.report import charts, maps
from mdpkit.report.layout import Layout, Panel, View, lay_out, thinned
from mdpkit.report.style import literal

_UNKNOWN = "unknown"


def draw_policy(
    figure: Figure,
    policy: TablePolicy,
    values: Floats,
    *,
    title: str = "Policy",
    value_name: str = "value",
    mdp: MDP | None = None,
    step: int | None = None,
    **view: Unpack[View],
) -> None:
    """A heat map or arrows over tuple states, a map over states and steps, bars, or a curve.

    `values` are those at `step`. With the model, maps show the start's slice, and grid worlds get arrows.
    """
    states, actions, chosen = policy.states, policy.actions, policy.likeliest(step or 0)
    layout = lay_out(states, mdp, view)
    remarks = ["likeliest action"] if policy.stochastic else []
    if layout is None and step is None and (policy.horizon or 0) > 1:
        layout, chosen = _over_steps(policy)
    elif policy.horizon:
        remarks.append(f"step {step or 0:,}")
    if layout is not None and layout.arrows is not None:
        maps.value_map(figure, layout, values, value_name, chosen, _UNKNOWN, layout.arrows)
    elif layout is not None:
        maps.policy_map(figure, layout, actions, chosen)
    elif len(states) <= charts.MOST_BARS:
        charts.value_bars(figure, states, values, value_name, actions, chosen, _UNKNOWN)
    else:
        charts.action_curve(figure, states, actions, chosen)
    head(figure, title, remarks, layout)


def draw_values(
    figure: Figure,
    policy: TablePolicy,
    values: Floats,
    *,
    title: str = "Values",
    value_name: str = "value",
    missing: str = _UNKNOWN,
    mdp: MDP | None = None,
    step: int | None = None,
    **view: Unpack[View],
) -> None:
    """A heat map over tuple states, bars, or a curve. `missing` says what a NaN means."""
    states, chosen = policy.states, policy.likeliest(step or 0)
    layout = lay_out(states, mdp, view)
    if layout is not None:
        maps.value_map(figure, layout, values, value_name, chosen, missing)
    elif len(states) <= charts.MOST_BARS:
        charts.value_bars(figure, states, values, value_name, policy.actions, chosen, missing)
    else:
        charts.value_curve(figure, states, values, value_name, (chosen < 0) & (values == 0), missing)
    head(figure, title, [] if step is None else [f"step {step:,}"], layout)


def shows_both(policy: TablePolicy) -> bool:
    """Whether the picture of the policy is also that of its values."""
    few = len(policy.states) <= charts.MOST_BARS and (policy.horizon or 0) <= 1
    return few and lay_out(policy.states, None, {}) is None


def _over_steps(policy: TablePolicy) -> tuple[Layout, Codes]:
    states, steps = thinned(len(policy.states)), thinned(policy.horizon or 1)
    chosen = np.asarray(policy.table, np.int32)[:: steps.step, :: states.step].T
    panel = Panel("", policy.states[:: states.step], steps, np.arange(chosen.size).reshape(chosen.shape))
    remarks = ["evenly spaced states and steps"] if max(states.step, steps.step) > 1 else []
    return Layout([panel], "state", "step", remarks), chosen.ravel()


def head(figure: Figure, title: str, remarks: Sequence[str] = (), layout: Layout | None = None) -> None:
    """The title, with what the picture leaves out."""
    remarks = [*remarks, *(layout.remarks if layout else [])]
    text = ", ".join(remarks)
    text = f"{title} ({text})" if title and text else title or (text and f"Shown: {text}")
    if text:
        figure.suptitle(literal(text, 240), size=11 if title else 9.5, wrap=True)
