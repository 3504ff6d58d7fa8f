"""The default method, which changes its approach with the convergence that it observes."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdpkit._jit import Floats
from mdpkit.planning.method import IterativeMethod
from mdpkit.planning.numerics import gauss_seidel
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.chain import PolicyChain
from mdpkit.planning.numerics.graph import Graph, reverse, search, state_graph, strong_components
from mdpkit.planning.numerics.policy_values import PolicyValues

_SHRINK = 0.02  # how far a policy's residual is reduced while the policy is still changing
_SLOW = 150  # sweeps still needed, beyond which solving the chain is cheaper
_DEEP = 12  # layers between the exits and the farthest state, from which their order matters


@dataclass(frozen=True, kw_only=True)
class Adaptive(IterativeMethod):
    """Sweeps while they converge fast; then works outwards from the exits, and solves policies' chains."""

    up_to_a_constant = True

    def iterate(self, bellman: Bellman, start: Floats | None) -> Iterator[Step]:
        warm = start is not None
        if start is not None and not bellman.model.can_end:
            start = start - start.mean()
        run = _Run(bellman, start)
        yield run.step
        if bellman.discount < 1:
            yield from run.sweep_while_fast()
        yield from run.work_outwards(warm)
        yield from run.solve_policies()


class _Run:
    def __init__(self, bellman: Bellman, start: Floats | None) -> None:
        self.bellman, self.model, self.discount = bellman, bellman.model, bellman.discount
        self.step = bellman.backup(start)
        pairs = len(self.model.reward)
        self.chooses = pairs > bellman.states
        self.unshared_work = pairs * (len(self.model.successor) / len(self.model.end) + 3)
        self.predecessors: Graph | None = None

    @cached_property
    def chain(self) -> PolicyChain:
        return PolicyChain(self.model)

    def advance(self, values: Floats) -> Step:
        self.bellman.iterations += 1
        self.step = self.bellman.backup(values)
        return self.step

    def goal(self, shrink: float) -> float:
        """The residual to which the current policy is worth evaluating."""
        settled = not self.chooses or (self.step.changed == 0 and self.bellman.iterations > 0)
        return max(self.bellman.target / 2, 0.0 if settled else shrink * self.bellman.width(self.step))

    def sweep_while_fast(self) -> Generator[Step, None, None]:
        """Modified policy iteration, each policy swept as often as its observed rate calls for."""
        bellman, chain, count = self.bellman, self.chain, 4
        worth_a_backup = min(len(self.model.reward) // chain.work, 50)
        for _ in range(30):
            chain.follow(self.step.choice)
            shift, width, goal = bellman.drift(self.step), bellman.width(self.step), self.goal(_SHRINK)
            values, swept, slow = self.step.improved - shift, 0, False
            while not slow and width > bellman.target / 2 and (width > goal or swept < worth_a_backup):
                values, low, high = chain.sweep(self.discount, shift, values, count)
                before, width, swept = width, bellman.spread(low, high), swept + count
                if width <= bellman.target / 2:
                    break
                pace = max(math.log(before / width) / count, 1e-9)
                slow = swept >= 8 and math.log(width / max(bellman.target, 1e-16 * width)) / pace > _SLOW
                needed = math.ceil(math.log(width / max(goal, 1e-16 * width)) / pace)
                count = max(2, min(max(needed, worth_a_backup - swept), swept))
            count = 4
            yield self.advance(values)
            if slow:
                return

    def work_outwards(self, warm: bool) -> Generator[Step, None, None]:
        """Where most states are far from an exit, back them up in order of distance."""
        bellman, model = self.bellman, self.model
        if not self.chooses or self.unshared_work > 8 * bellman.work:
            return
        exits = gauss_seidel.exits(model, self.discount)
        if not len(exits):
            return
        graph, values = state_graph(model), self.step.improved
        components = strong_components(graph)
        if len(components.first) > bellman.states:  # no cycles
            gauss_seidel.sweep(model, self.discount, values, bellman.choice, components.order)
            yield self.advance(values)
            return
        self.predecessors = reverse(graph)
        del graph, components
        layers = search(self.predecessors, exits)
        if len(layers.first) < _DEEP or 2 * len(layers.order) < bellman.states:
            return
        if not warm:
            values[layers.order] = np.nan
        for _ in range(3):
            settled = gauss_seidel.sweep_outwards(
                model, self.discount, values, bellman.choice, layers, bellman.target / 8
            )
            before = bellman.width(self.step)
            yield self.advance(values)
            if not settled or bellman.width(self.step) > before * _SHRINK:
                return
            values = self.step.improved

    def solve_policies(self) -> Generator[Step, None, None]:
        """Policy iteration, evaluating inexactly, and spreading each improvement back through the model."""
        bellman, model = self.bellman, self.model
        policy = PolicyValues(model, self.discount, self.chain)
        shift, shrink, best, residual = bellman.drift(self.step), _SHRINK, math.inf, 0.0
        for solved in range(10 * bellman.states + 1000):
            step, width = self.step, bellman.width(self.step)
            if width >= best:  # a loose evaluation may have misled the last improvement
                shrink /= 2
            best = min(best, width)
            affordable = self.predecessors is not None or policy.solver.work > 4 * self.unshared_work
            if (
                solved >= 1
                and step.changed
                and affordable
                and policy.solver.work > solved * self.unshared_work
            ):
                values = self.spread_improvement(shift, max(residual, bellman.target))
            else:
                values = step.improved - shift
            residual = self.goal(shrink) / 2
            policy.solve(bellman.choice, values, residual, shift)
            if not model.can_end:
                centre = float(values.sum()) / len(values)
                values -= centre
                shift += (1 - self.discount) * centre
            yield self.advance(values)

    def spread_improvement(self, shift: float, calm: float) -> Floats:
        if self.predecessors is None:
            self.predecessors = reverse(state_graph(self.model))
        values, choice = self.step.values, self.bellman.choice
        sources = np.flatnonzero(self.step.improved - values > shift + calm)
        gauss_seidel.spread_improvement(
            self.model, self.discount, shift, values, choice, sources, self.predecessors, calm
        )
        return values
