"""What the summaries, plots and pages of solutions and evaluations share."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit._jit import Floats, Ints
from mdpkit.errors import ArgumentError
from mdpkit.planning.results import Result
from mdpkit.report import phrases
from mdpkit.report.choices import describe_choice, policy_in_words
from mdpkit.report.content import Picture, Section, Summary, Table
from mdpkit.report.kinds import PlannedKind
from mdpkit.report.tables import (
    PAGE,
    SUMMARY,
    Column,
    Length,
    choose_states,
    number_column,
    state_columns,
    table_of,
)
from mdpkit.report.text import bound, counted, method_of, numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summarise(result: Result, title: str, optimal: bool) -> Summary:
    mdp, objective, error = result.mdp, result.objective, result.error_bound
    quantity = phrases.quantity(mdp.sense, objective)
    quantity = f"{'least' if mdp.sense == 'cost' else 'best'} {quantity}" if optimal else quantity
    values = result.values if mdp.is_terminal.all() else result.values[~mdp.is_terminal]
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if result.start_value is not None:
        place, answer = f" {phrases.from_start(mdp)}", phrases.headline(result.start_value, error)
    elif low == high or (objective.average and high - low <= 2 * error < 1e-4 * abs(high)):
        place, answer = "", phrases.headline((low + high) / 2, error)
    else:
        place, answer = ", depending on the start", " to ".join(numbers([low, high], error))
    method = method_of(result)
    covered = "the error of every value" + ", and what the policy can lose" * optimal
    facts = {"Error bound": bound(error), "Method": f"{method}, {counted(result.iterations, 'iteration')}"}
    if objective.average and mdp.part is None and mdp.dynamics.can_end:
        facts["Caution"] = (
            f"an episode that ends counts as an average of 0, whatever its {mdp.sense}s until then; "
            "a discount or a horizon counts them"
        )
    return Summary(
        title=title,
        setting=f"{phrases.size(mdp)}, {objective}",
        question=quantity.capitalize() + place,
        answer=answer,
        meaning=f"{phrases.meaning(mdp, objective)} {phrases.PROVEN} It covers {covered}.",
        facts=facts,
        table=state_table(result, SUMMARY),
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


def state_table(result: Result, length: Length, step: int = 0) -> Table:
    mdp = result.mdp
    shown, caption = choose_states(len(mdp.states), length, mdp.start_distribution, "likeliest starts")
    columns = value_columns(result, shown, step, with_bias=length is PAGE or not caption)
    return table_of([*choice_columns(result, shown, step), *columns], caption, at_step(result, step))


def choice_columns(result: Result, shown: Ints, step: int) -> list[Column]:
    mdp = result.mdp
    actions = ["(end)" if mdp.is_terminal[at] else describe_choice(result.policy, at, step) for at in shown]
    return [*state_columns(mdp.states, shown), Column("action", actions)]


def value_columns(result: Result, shown: Ints, step: int, with_bias: bool) -> list[Column]:
    """The bias costs a solve."""
    columns = [number_column("value", result.step_values[step, shown], result.error_bound)]
    if with_bias and result.bias is not None:
        columns.append(number_column("bias", result.bias[shown], result.error_bound))
    return columns


def at_step(result: Result, step: int) -> str:
    horizon = result.objective.horizon
    return f"At step {step:,}, with {counted(horizon - step, 'step')} to go." if horizon else ""


def checked_step(result: Result, step: int | None) -> int:
    steps = result.objective.horizon or 0
    if step is not None and not (isinstance(step, int | np.integer) and 0 <= step < steps):
        raise ArgumentError(
            f"step is {step!r}. It needs a horizon, and must be below it: {result.objective}."
        )
    return step or 0


def draw(
    result: Result, figure: "Figure", kind: PlannedKind, step: int | None = None, **options: Any
) -> None:
    from mdpkit.report.charts import convergence_curve
    from mdpkit.report.pictures import draw_policy, draw_values

    row = checked_step(result, step)
    if kind == "convergence":
        convergence_curve(figure, result.history)
        return
    # Under the average it is the bias that tells states apart, for most of them share one gain.
    shades: Floats = result.step_values[row] if result.bias is None else result.bias
    name = phrases.quantity(result.mdp.sense, result.objective) if result.bias is None else "bias"
    picture = draw_policy if kind == "policy" else draw_values
    picture(figure, result.policy, shades, value_name=name, mdp=result.mdp, step=step, **options)


def picture_of(result: Result, kind: PlannedKind, description: str, **options: Any) -> Picture:
    return Picture(partial(draw, result, kind=kind, title="", **options), description)


def value_meaning(result: Result) -> str:
    mdp, objective = result.mdp, result.objective
    meaning = f"A state's value is the {phrases.quantity(mdp.sense, objective)} from there on."
    bias = f" Its bias is the extra {mdp.sense}, in total, of starting there rather than in a usual state."
    return meaning + bias * objective.average


def policy_sections(result: Result, table: Table, *notes: str, **options: Any) -> list[Section]:
    """The policy and its values. Where one chart shows both, it stands once."""
    from mdpkit.report.pictures import shows_both

    meaning = value_meaning(result)
    words = policy_in_words(result.policy, options.get("step") or 0)
    if shows_both(result.policy):
        chart = picture_of(result, "policy", "Each state's value and action", **options)
        return [Section("Policy and values", [words, meaning, chart, *notes, table])]
    policy = picture_of(result, "policy", "The action in each state", **options)
    values = picture_of(result, "values", "The value of each state", **options)
    return [Section("Policy", [words, policy]), Section("Values", [meaning, values, *notes, table])]


def convergence_section(result: Result) -> Section:
    method = method_of(result)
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
    return Section("Convergence", [text, picture_of(result, "convergence", "The error at each iteration")])
