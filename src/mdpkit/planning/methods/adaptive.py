"""The default method, which changes its approach with the convergence that it observes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdpkit._jit import Floats, Ints
from mdpkit.planning.method import IterativeMethod
from mdpkit.planning.numerics import gauss_seidel
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.chain import PolicyChain, Sweeper
from mdpkit.planning.numerics.graph import Graph, acyclic_order, reverse, search, state_graph
from mdpkit.planning.numerics.linear import expected_work
from mdpkit.planning.numerics.matrix_free import SweptValues
from mdpkit.planning.numerics.policy_values import PolicyValues, policy_values

# Work is counted, never timed, so that a run can be repeated. Its unit is about a nanosecond.
_A_CALL = 20_000  # the Python around a few kernels
_SWEPT, _SOLVED = 0.2, 0.02  # the least that each kind of evaluation shrinks a residual
_FEW_SWEEPS = 25  # cost no more than the cheapest solve
_SLOW = 200  # sweeps still needed, beyond which the order of the states is worth finding
_FLOODED = 1000  # states, below which backing them all up in any order costs little
_DEEP = 12  # layers between the exits and the farthest state, from which that order matters


@dataclass(frozen=True, kw_only=True)
class Adaptive(IterativeMethod):
    """Inexact policy iteration, evaluating by whichever of sweeps and a linear solver proves cheaper.

    Where sweeps are slow and the states lie at many distances from an exit, it works outwards from there.
    """

    up_to_a_constant = True

    def iterate(self, bellman: Bellman, start: Floats | None) -> Iterator[Step]:
        warm = start is not None
        if start is not None and not bellman.can_end:
            start = start - start.mean()
        run = _Run(bellman, start)
        yield run.step
        while bellman.discount < 1 and not (run.small or run.solves) and run.remaining < _SLOW:
            yield run.advance(run.centred(run.evaluate(run.improve(), stop_if_slow=True)))
        yield from run.work_outwards(warm)
        while True:
            yield run.advance(run.centred(run.evaluate(run.improve(), stop_if_slow=False)))


class _Run:
    def __init__(self, bellman: Bellman, start: Floats | None) -> None:
        self.bellman, self.discount = bellman, bellman.discount
        self.step = bellman.backup(start)
        self.shift = bellman.drift(self.step)  # taken from every reward, to keep the values small
        self.width = self.least_width = bellman.width(self.step)
        self.progress = 1.0  # the width, as a share of the one before
        self.residual = math.inf  # of the last evaluation
        self.remaining = 0.0  # sweeps from there to the target, at their last pace
        self.needed = 0  # and to that evaluation's own goal
        self.loosest = _SOLVED
        self.solving_work = 0.0  # of the last solve, or as expected
        self.solves = self.looked = False
        self.last_work = self.crawling_work = 0.0
        self.chooses, self.unshared_work = bellman.pairs > bellman.states, math.inf  # no graph is affordable
        if bellman.whole:
            self.unshared_work = bellman.pairs * (len(bellman.model.successor) / len(bellman.model.end) + 3)
            # With about one successor a state, a chain has hardly a cycle, and substitution solves it.
            self.solves = len(bellman.model.successor) < 1.6 * len(bellman.model.end)
        self.small = self.unshared_work < _A_CALL  # finding the order then costs less than trying sweeps
        self.predecessors: Graph | None = None
        self.deep: bool | None = None

    @cached_property
    def chain(self) -> Sweeper:
        return self.bellman.policy_chain()

    @cached_property
    def policy(self) -> PolicyValues | SweptValues:
        return policy_values(self.bellman, self.chain)

    def advance(self, values: Floats) -> Step:
        self.bellman.iterations += 1
        self.step, before = self.bellman.backup(values), self.width
        self.width = self.bellman.width(self.step)
        self.progress = min(self.width / before, 10.0) if before else 0.0
        return self.step

    def improve(self) -> Floats:
        """The improved values. Where it pays, the improvement is also passed back through the model."""
        step, states, work = self.step, self.bellman.states, self.last_work + self.bellman.work
        budget = int(work * states / (4 * self.unshared_work))
        if self.bellman.iterations and 0 < 4 * step.changed < min(budget, 2 * states) and self.progress > 0.1:
            self.crawling_work += work
            if self.predecessors is None and self.crawling_work > 4 * self.unshared_work + 4 * _A_CALL:
                self.predecessors = reverse(state_graph(self.bellman.model))
            if self.predecessors is not None:
                shift = self.shift + (self.policy.charge if self.solves else 0.0)
                calm = max(self.residual, self.bellman.target)
                sources = np.flatnonzero(step.improved - step.values > shift + calm)
                if 0 < len(sources) <= budget and self.has_room_for_a_front(self.predecessors, sources):
                    arguments = step.values, step.choice, sources, self.predecessors, calm, budget
                    gauss_seidel.spread_improvement(self.bellman.model, self.discount, shift, *arguments)
                    return step.values
        return step.improved - self.shift

    def has_room_for_a_front(self, predecessors: Graph, sources: Ints) -> bool:
        """Where a few steps link most states, as hubs do, passing an improvement back only floods them."""
        if self.deep is None:
            states = self.bellman.states
            self.deep = states < _FLOODED or bool(
                np.diff(search(predecessors, sources[:1]).first).max() < states / 4
            )
        return self.deep

    def goal(self, loosest: float) -> float:
        """The residual to which the policy is worth evaluating: about what the next improvement will add."""
        changed = self.step.changed / self.bellman.states if self.bellman.iterations else self.chooses
        shrink = min(max(changed, 0.2 * self.progress**2), loosest) if changed else 0.0
        return max(self.bellman.target / 2, (shrink + 1e-16) * self.width)

    def evaluate(self, values: Floats, stop_if_slow: bool) -> Floats:
        self.residual, self.last_work = math.inf, _A_CALL
        solving_is_cheap = (
            self.solves
            and self.bellman.whole
            and 2 * (self.solving_work - 4 * _A_CALL) <= _FEW_SWEEPS * self.chain.work
        )
        # At discount 1, a model that has needed a solve may have ties that only a solve's charge breaks.
        if not (solving_is_cheap if self.discount < 1 else self.solves or self.small):
            self.chain.follow(self.step.choice)
            goal = self.goal(_SWEPT if self.remaining < _SLOW else self.loosest)
            values = self.sweep(values, goal, self.width)
            if self.residual <= goal or (stop_if_slow and self.remaining >= _SLOW):
                return values
            if not self.looked and self.remaining < 5 * _SLOW:
                self.looked, self.solving_work = True, self.expected_work(look=True)
                if self.needed * self.chain.work / 2 < self.solving_work:
                    values = self.sweep(values, goal, self.residual)
            if self.residual <= goal:
                return values
        return self.solve(values)

    def expected_work(self, *, look: bool) -> float:
        if not (self.bellman.whole and isinstance(self.chain, PolicyChain)):
            return 2.0 * _FEW_SWEEPS * self.chain.work
        return expected_work(self.chain.chain, self.chain.entries, look=look) + 2 * _A_CALL

    def solve(self, values: Floats) -> Floats:
        if self.width >= self.least_width and self.solving_work:
            self.loosest *= 0.7  # a loose evaluation may have misled the last improvement
        self.solves = self.looked = True
        self.least_width = min(self.least_width, self.width)
        self.residual, before = self.goal(self.loosest) / 2, self.policy.work
        self.policy.solve(self.bellman.choice, values, self.residual, self.shift)
        self.solving_work = self.policy.work - before + 2 * _A_CALL
        self.last_work += self.solving_work
        return values

    def centred(self, values: Floats) -> Floats:
        """Small values round less. Where no episode ends, their mean can move into the shift."""
        if not self.bellman.can_end:
            centre = float(values.sum()) / len(values)
            values -= centre
            self.shift += (1 - self.discount) * centre
        return values

    def sweep(self, values: Floats, goal: float, width: float) -> Floats:
        """Sweep the policy's chain from `width` down to `goal`, unless solving it would be cheaper."""
        bellman, chain, swept = self.bellman, self.chain, 0
        patience = max(2 * (self.solving_work or self.expected_work(look=False)) / chain.work, _FEW_SWEEPS)
        worth_a_backup = min(2 * (bellman.pairs + _A_CALL) // chain.work, 50)
        count, pace, enough = max(4, worth_a_backup // 2), 1.0, max(bellman.target / 2, 1e-16 * width)
        while width > enough and (width > goal or swept < worth_a_backup):
            values, low, high = chain.sweep(self.discount, self.shift, values, count)
            if not self.bellman.can_end:
                self.shift += (low + high) / 2
            before, width, swept = width, max(bellman.spread(low, high), enough), swept + count
            pace = max(math.log(before / width) / count, 1e-9)
            self.needed = needed = math.ceil(math.log(width / goal) / pace)
            if swept >= 8 and needed + swept / 4 > patience:
                break
            count = max(2, min(max(needed, worth_a_backup - swept), swept + _A_CALL // chain.work))
        self.residual, self.last_work = width, self.last_work + swept * chain.work / 2
        self.remaining = math.log(width / enough) / pace if width > enough else 0.0
        self.remaining += 5 * bellman.iterations  # so that sweeps alone cannot go on for ever
        return values

    def work_outwards(self, warm: bool) -> Iterator[Step]:
        """Where most states are far from an exit, back them up in order of distance."""
        bellman = self.bellman
        if not self.chooses or self.unshared_work > 8 * bellman.work:
            return
        model = bellman.model
        exits = gauss_seidel.exits(model, self.discount)
        if not len(exits):
            return
        graph, values = state_graph(model), self.step.improved
        if not self.small and (order := acyclic_order(graph)) is not None:
            gauss_seidel.sweep(model, self.discount, values, bellman.choice, order)
            self.shift = 0.0
            yield self.advance(values)
            return
        self.predecessors = self.predecessors or reverse(graph)
        del graph
        layers = search(self.predecessors, exits)
        if (len(layers.first) < _DEEP and not self.small) or 2 * len(layers.order) < bellman.states:
            return
        if not warm:
            values[layers.order] = np.nan
        self.shift = 0.0
        for _ in range(3):
            settled = gauss_seidel.sweep_outwards(
                model, self.discount, values, bellman.choice, layers, bellman.target / 8
            )
            yield self.advance(values)
            if not settled or self.progress > _SOLVED:
                return
            values = self.step.improved
