"""What the summaries, plots and pages of solutions and evaluations share."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit._jit import Floats, Ints
from mdpkit.errors import ArgumentError
from mdpkit.model.mdp import MDP
from mdpkit.planning.results import Result
from mdpkit.report.choices import describe_choice
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.text import bound, counted, label, method_name, number, numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUMMARY_ROWS = 10, 20  # how many states to show of many, and up to how many to show them all
_PAGE_ROWS = 15, 60


def summarise(result: Result, title: str, optimal: bool) -> Summary:
    mdp, objective, error = result.mdp, result.objective, result.error_bound
    quantity = f"average {mdp.sense} per step" if objective.average else f"expected {_total(result)}"
    quantity = f"{'least' if mdp.sense == 'cost' else 'best'} {quantity}" if optimal else quantity
    values = result.values if mdp.is_terminal.all() else result.values[~mdp.is_terminal]
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    one_value = low == high or (objective.average and high - low <= 2 * error < 1e-4 * abs(high))
    if result.start_value is not None or one_value:
        value = (low + high) / 2 if result.start_value is None else result.start_value
        place = "" if result.start_value is None else f" from {_start_name(mdp)}"
        answer = number(value, error, 10 if abs(value) < 1 else 8 if abs(value) < 100 else 6)
    else:
        place, answer = ", depending on the start", " to ".join(numbers([low, high], error))
    method = method_name(type(result.method).__name__)
    covered = (
        "the error of every value, and what the policy can lose" if optimal else "the error of every value"
    )
    return Summary(
        title=title,
        setting=f"{counted(len(mdp.states), 'state')}, {counted(len(mdp.actions), 'action')}, {objective}",
        question=quantity.capitalize() + place,
        answer=answer,
        meaning=f"{_meaning(result)} The error bound is proven, for the model as given. It covers {covered}.",
        facts={"Error bound": bound(error), "Method": f"{method}, {counted(result.iterations, 'iteration')}"},
        table=state_table(result, *_SUMMARY_ROWS),
        data={
            "start_value": result.start_value,
            "error_bound": error,
            "smallest_value": low,
            "largest_value": high,
            "sense": mdp.sense,
            "objective": asdict(objective),
            "states": len(mdp.states),
            "actions": len(mdp.actions),
            "method": method,
            "iterations": result.iterations,
        },
    )


def _total(result: Result) -> str:
    return f"{'discounted' if result.objective.discount < 1 else 'total'} {result.mdp.sense}"


def _start_name(mdp: MDP) -> str:
    starts = np.flatnonzero(mdp.require_start("The answer"))
    return f"state {label(mdp.states[starts[0]], 40)}" if len(starts) == 1 else "the start"


def _meaning(result: Result) -> str:
    objective, sense = result.objective, result.mdp.sense
    if objective.average:
        return f"This is the {sense} of a typical step, when the policy is followed for a long time."
    span = f"over {counted(objective.horizon, 'step')}" if objective.horizon else "over all steps to come"
    weights = f", each step counting {objective.discount:.15g} times as much as the one before"
    return (
        f"This adds up the {sense}s {span}{weights if objective.discount < 1 else ''}, averaged over chance."
    )


def state_table(result: Result, few: int, complete: int) -> Table:
    """Every state if there are at most `complete`, or else `few`, the likeliest starts first."""
    mdp, count = result.mdp, len(result.mdp.states)
    shown, caption = np.arange(min(count, complete)), []
    if count > complete:
        starts = shown[:0] if mdp.start_distribution is None else largest(mdp.start_distribution, few)
        shown = np.array(list(dict.fromkeys([*starts, *shown]))[:few])
        caption.append(f"{few} of {count:,} states{', likeliest starts first' if len(starts) > 1 else ''}.")
    if mdp.states.component_names:
        caption.append(f"A state is ({', '.join(mdp.states.component_names)}).")
    if result.objective.horizon:
        caption.append(f"At the first of {counted(result.objective.horizon, 'step')}.")
    columns = {
        "state": [label(mdp.states[state]) for state in shown],
        "action": [
            "(end)" if mdp.is_terminal[state] else describe_choice(result.policy, int(state))
            for state in shown
        ],
        "value": numbers(result.values[shown], result.error_bound),
    }
    if result.objective.average and count <= complete:  # the bias costs a solve
        columns["bias"] = numbers(shades(result), result.error_bound)
    return Table(
        list(columns), list(zip(*columns.values(), strict=True)), {"value", "bias"}, " ".join(caption)
    )


def largest(weights: Floats | Ints, count: int) -> Ints:
    """The positions of up to `count` of the largest positive weights, largest first, and ties in order."""
    found = np.flatnonzero(weights > 0)
    if len(found) > count:
        found = found[weights[found] >= np.partition(weights[found], -count)[-count]]
    return found[np.argsort(-weights[found], kind="stable")[:count]]


def shades(result: Result, step: int | None = None) -> Floats:
    """What tells states apart: under the average that is the bias, for most states share one gain."""
    return result.bias if result.bias is not None else np.asarray(result.step_values[step or 0])


def draw(result: Result, figure: "Figure", kind: str, step: int | None = None, **options: Any) -> None:
    from mdpkit.report.charts import convergence_curve
    from mdpkit.report.pictures import draw_policy, draw_values

    if kind not in ("policy", "values", "convergence"):
        raise ArgumentError(f"kind is {kind!r}; it must be 'policy', 'values' or 'convergence'.")
    steps = result.objective.horizon or 0
    if step is not None and not (isinstance(step, int | np.integer) and 0 <= step < steps):
        raise ArgumentError(
            f"step is {step!r}. It needs a horizon, and must be below it: {result.objective}."
        )
    if kind == "convergence":
        convergence_curve(figure, result.history)
        return
    name = "bias" if result.objective.average else f"expected {_total(result)}"
    picture = draw_policy if kind == "policy" else draw_values
    picture(
        figure, result.policy, shades(result, step), value_name=name, mdp=result.mdp, step=step, **options
    )


def policy_sections(result: Result, **options: Any) -> list[Section]:
    """The policy and its values. Where one chart shows both, it stands once."""
    from mdpkit.report.pictures import shows_both

    def picture(kind: str, description: str) -> Picture:
        return Picture(partial(draw, result, kind=kind, title="", **options), description)

    sense, table = result.mdp.sense, state_table(result, *_PAGE_ROWS)
    values = f"A state's value is the expected {_total(result)} from there on."
    if result.objective.average:
        values = (
            f"A state's value is the long-run average {sense} per step from there. Its bias is the extra "
            f"{sense}, in total, of starting there rather than in the long-run routine."
        )
    if shows_both(result.policy):
        return [
            Section("Policy and values", [values, picture("policy", "Each state's value and action"), table])
        ]
    return [
        Section("Policy", [_actions_in_words(result), picture("policy", "The action in each state")]),
        Section("Values", [values, picture("values", "The value of each state"), table]),
    ]


def _actions_in_words(result: Result) -> str:
    from mdpkit.report.choices import likeliest_actions

    chosen = likeliest_actions(result.policy)
    counts = np.bincount(chosen[chosen >= 0], minlength=1)
    common = largest(counts, 4)
    parts = [f"“{label(result.mdp.actions[action], 40)}” in {counts[action]:,}" for action in common]
    if rest := counts.sum() - counts[common].sum():
        parts.append(f"another action in {rest:,}")
    opening = "At the first step, the" if result.policy.horizon else "The"
    verb = "most often takes" if result.policy.stochastic else "takes"
    listing = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]])) or "no action in any"
    return f"{opening} policy {verb} {listing} of the {counted(len(chosen), 'state')}."


def convergence_section(result: Result) -> Section:
    method = method_name(type(result.method).__name__)
    text = (
        f"The {method} method ran {counted(result.iterations, 'iteration')}. Its answer is proven "
        f"right to within {bound(result.error_bound)}, rounding included. That does not cover errors in the "
        "model's own numbers."
    )
    if result.error_bound == np.inf:
        text = (
            f"The {method} method was stopped after {counted(result.iterations, 'iteration')}, with no bound."
        )
    if sum(0 < error < np.inf for _, error in result.history) < 3:
        return Section("Convergence", [text])
    curve = Picture(partial(draw, result, kind="convergence"), "The estimated error at each iteration")
    return Section("Convergence", [text, curve])
