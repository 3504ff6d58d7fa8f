"""What the variance-reduced methods share.

Each round halves the error. It first anchors the backup of the present values with many samples, and then
iterates with few, which need only estimate how far the values have moved from the anchor.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from mdpkit._checks import number, one_of
from mdpkit._jit import Floats, Indices, kernel
from mdpkit.errors import ArgumentError
from mdpkit.experience.access import Access
from mdpkit.experience.simulator import Draws
from mdpkit.experience.world import copy_arrays
from mdpkit.files.storable import require
from mdpkit.learning.method import Findings, Learner, LearningMethod, LearningTask
from mdpkit.learning.sweeping import Sweeping

_PILOT_SWEEPS = 64  # to see the range of the rewards
_PILOT, _ANCHOR, _ITERATE = range(3)
_POSITION = "phase", "round", "done", "low", "high", "least", "most", "noise", "next_noise"


class Tables(NamedTuple):
    first_pair: Indices
    pairs: Indices  # those sampled
    discount: float
    paper: bool
    q: Floats  # [pairs]
    values: Floats  # [states + 1] and 0 for the end
    anchor: Floats  # [states + 1]
    base: Floats  # [pairs] r + γ·P·anchor
    sums: Floats  # [2, pairs] of samples and their squares


class Round(NamedTuple):
    number: int  # from 1
    error: float  # before it, as a multiple of the range of the rewards
    log: float  # ln(8·S·A/δ), with δ shared among the rounds
    reach: float  # 1 / (1 − γ)
    noise: float  # the largest standard deviation of a backup in the round before, in the error's units


class Effort(NamedTuple):
    anchor_sweeps: float
    iterations: float
    sweeps_an_iteration: float


# Turns the mean `sums[0]` of (values − anchor)(s′) into new values, at this iteration from 1.
Revise = Callable[[Tables, int], None]


@kernel()
def _sum_targets(tables: Tables, draws: Draws, turn: int) -> None:
    for at in range(len(draws.reward)):
        pair = tables.pairs[turn]
        # From the last base, so that the variance does not cancel away.
        gap = draws.reward[at] + tables.discount * tables.anchor[draws.successor[at]] - tables.base[pair]
        tables.sums[0, pair] += gap
        tables.sums[1, pair] += gap * gap
        turn = turn + 1 if turn + 1 < len(tables.pairs) else 0


@cache
def _iterator(revise: Revise) -> Callable[[Tables, Draws, int, int], None]:
    @kernel(parts=[revise])
    def iterate(tables: Tables, draws: Draws, done: int, sweeps_each: int) -> None:
        sweeps, turn = divmod(done, len(tables.pairs))
        for successor in draws.successor:
            tables.sums[0, tables.pairs[turn]] += tables.values[successor] - tables.anchor[successor]
            turn += 1
            if turn == len(tables.pairs):
                sweeps, turn = sweeps + 1, 0
                if sweeps % sweeps_each == 0:
                    for pair in tables.pairs:
                        tables.sums[0, pair] /= sweeps_each
                    revise(tables, sweeps // sweeps_each)
                    tables.sums[0] = 0.0

    return iterate


@dataclass(frozen=True, kw_only=True)
class VarianceReduction(LearningMethod, ABC):
    """Stops when the values are within `tol`, or after `steps` samples. Memory is a few numbers a pair.

    `constants="paper"` has a proof, up to `failure_probability`, and needs a thousand times the samples.
    """

    constants: Literal["practical", "paper"] = "practical"
    failure_probability: float = 0.1

    access: ClassVar[tuple[Access, ...]] = ("simulator",)
    takes_tol = True
    revise: ClassVar[Any]

    def __post_init__(self) -> None:
        one_of(self.constants, "constants", ("practical", "paper"))
        number(self.failure_probability, "failure_probability", 1e-300, 1)

    @abstractmethod
    def effort(self, round: Round) -> Effort: ...

    def caution(self, round: Round, variance: Floats, spread: float) -> Floats | float:
        """What is taken off the anchored backup. All is in multiples of the range of the rewards."""
        return 0.0

    def default_steps(self, task: LearningTask) -> None:
        if task.tol is None:
            raise ArgumentError(f"{type(self).__name__} needs an accuracy or a budget. Give tol= or steps=.")

    def begin(self, task: LearningTask) -> Learner:
        if task.objective.horizon or task.objective.discount == 1:
            raise ArgumentError(
                f"{type(self).__name__} needs a discount below 1 and no horizon. Else use mk.ModelBased()."
            )
        return _Rounds(self, task)


def practical_anchor_sweeps(round: Round) -> float:
    """Enough for the noise seen, and for an outcome too rare to have been; at most what any noise needs."""
    relative = round.reach / round.error
    seen = 4 * ((round.noise + round.error) * relative) ** 2 + 4 * round.reach * relative
    return max(round.log * min(seen, 2 * round.reach * relative**2), _PILOT_SWEEPS)


class _Rounds(Sweeping):
    def __init__(self, method: VarianceReduction, task: LearningTask) -> None:
        super().__init__(task)
        pairs, states = len(self.allowed), len(self.layout.states)
        self.method, self.reach = method, 1 / (1 - task.objective.discount)
        self.tables = Tables(
            self.layout.first_pair,
            self.pairs,
            task.objective.discount,
            method.constants == "paper",
            *(np.zeros(shape) for shape in (pairs, states + 1, states + 1, pairs, (2, pairs))),
        )
        self.phase, self.round, self.done = _PILOT, 1, 0  # `done` counts the phase's samples
        self.noise = self.next_noise = 1.0
        self.low = self.high = self.least = self.most = 0.0  # the range of rewards, as assumed and as seen

    @property
    def unit(self) -> float:
        return self.high - self.low or 1.0

    @property
    def accuracy(self) -> float:
        return math.ldexp(self.unit * self.reach, 1 - self.round)

    def _round(self) -> Round:
        share = self.method.failure_probability / (self.round * (self.round + 1))
        return Round(
            self.round,
            self.accuracy / self.unit,
            math.log(8 * len(self.pairs) / share),
            self.reach,
            self.noise,
        )

    def wanted(self) -> int:
        anchor, iterations, each = map(math.ceil, self.method.effort(self._round()))
        return (_PILOT_SWEEPS, anchor, iterations * each)[self.phase] * len(self.pairs) - self.done

    def take(self, draws: Draws, first: int) -> None:
        self.least, self.most = min(self.least, draws.reward.min()), max(self.most, draws.reward.max())
        if self.phase == _ANCHOR:
            _sum_targets(self.tables, draws, first)
        elif self.phase == _ITERATE:
            each = math.ceil(self.method.effort(self._round()).sweeps_an_iteration)
            _iterator(type(self.method).revise)(self.tables, draws, self.done, each)
        self.done += len(draws.reward)
        if not self.wanted():
            self._next_phase()

    def _next_phase(self) -> None:
        tables, sweeps = self.tables, self.done // len(self.pairs)
        if self.phase == _PILOT or self.most - self.least > 2 * (self.high - self.low):
            # The error so far was reckoned for rewards in too small a range.
            self.low, self.high, self.round, self.phase = float(self.least), float(self.most), 1, _ANCHOR
            self.noise = 1.0
            tables.q[self.pairs] = self.low * self.reach
            tables.values[:-1] = tables.q[tables.first_pair[:-1]]
        elif self.phase == _ANCHOR:
            mean, square = tables.sums / sweeps
            variance, spread = np.maximum(square - mean**2, 0), float(np.ptp(tables.anchor))
            caution = self.method.caution(self._round(), variance / self.unit**2, spread / self.unit)
            tables.base[:] += mean - self.unit * caution
            self.phase, self.next_noise = _ITERATE, math.sqrt(variance.max()) / self.unit
        else:
            self.phase, self.round, self.noise = _ANCHOR, self.round + 1, self.next_noise
        tables.anchor[:], tables.sums[:], self.done = tables.values, 0.0, 0
        self._see_if_finished()

    def _see_if_finished(self) -> None:
        self.finished = not len(self.pairs) or (self.round > 1 and self.accuracy <= (self.task.tol or 0))

    def findings(self) -> Findings:
        q, method = self.tables.q[None], self.method
        promise = f"with probability {1 - method.failure_probability:g}" if self.tables.paper else "aimed at"
        notes = {
            "Constants": "the paper's" if self.tables.paper else "practical, without the paper's guarantee",
            "Accuracy": f"{self.accuracy:.3g} {promise}"
            if self.round > 1
            else "none: the first round is unfinished",
            "Samples of each pair": f"{self.steps // max(len(self.pairs), 1):,}",
        }
        start = self.simulator.outline.start_distribution
        return self.layout.findings(q, self.layout.best_pairs(q, self.allowed), start, notes)

    def memory(self) -> dict[str, Any]:
        tables = {name: getattr(self.tables, name) for name in Tables._fields[4:]}
        return super().memory() | tables | {name: getattr(self, name) for name in _POSITION}

    def restore(self, memory: dict[str, Any]) -> None:
        super().restore(memory)
        copy_arrays(memory, self.tables, *Tables._fields[4:])
        vars(self).update({name: type(getattr(self, name))(memory[name]) for name in _POSITION})
        require(0 <= self.phase <= _ITERATE and 1 <= self.round < 500, "a phase and a round")
        require(self.done >= 0 and self.wanted() > 0, "a place within the phase")
        self._see_if_finished()
