"""The perishable model never stored, beside MDPax, and shared between two MPI ranks.

pip install mpi4py mpich; pip install --no-deps mdpax; pip install chex hydra-core loguru orbax-checkpoint
python benchmarks/beyond_memory.py [ten-million] [mdpax] [ranks]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem
from racing import duration, heading, row
from scale import resident
from scipy import stats

import mdpkit as mk

DEMAND = np.append(stats.poisson.pmf(range(9), 4), stats.poisson.sf(8, 4))


@numba.njit
def perishable(stock, order):
    """Stock by age, oldest first, for any shelf life."""
    for demand in range(len(DEMAND)):
        after, short, kept = stock, max(demand - stock[0], 0), 0
        for age in range(1, len(stock)):
            left, short = max(stock[age] - short, 0), max(short - stock[age], 0)
            after, kept = tuple_setitem(after, age - 1, left), kept + left
        cost = 3 * order + 8 * short + 5 * max(stock[0] - demand, 0) + 0.2 * kept
        yield DEMAND[demand], tuple_setitem(after, len(stock) - 1, order), cost


def build(life, *, stored=False):
    return mk.MDP.from_function(
        perishable, actions=range(10), grid=(10,) * life, sense="cost", start=(0,) * life, stored=stored
    )


def timed(call, *arguments, **keywords):
    start = time.perf_counter()
    result = call(*arguments, **keywords)
    return result, time.perf_counter() - start


def ten_million():
    heading("10 million states, 10⁹ outcomes", "Call", "Time", "Start value", "Relative bound", "Peak memory")
    mdp, seconds = timed(build, 7)
    row("`from_function`: compile and check", duration(seconds), "", "", "")
    solution, seconds = timed(mk.solve, mdp, discount=0.99, tol=1e-3)
    relative, peak = solution.error_bound / solution.values.min(), resident("VmHWM") / 1e9
    row(
        "`solve` at 0.99",
        duration(seconds),
        f"{solution.start_value:.3f}",
        f"{relative:.1e}",
        f"{peak:.2f} GB",
    )


def mdpax_problem(life):
    import jax.numpy as jnp
    from mdpax.core.problem import Problem

    class Perishable(Problem):
        name = "perishable"

        def _construct_state_space(self):
            return jnp.asarray(np.indices((10,) * life).reshape(life, -1).T, jnp.int32)

        def _construct_action_space(self):
            return jnp.arange(10).reshape(-1, 1)

        _construct_random_event_space = _construct_action_space

        def state_to_index(self, state):
            return state @ (10 ** jnp.arange(life - 1, -1, -1))

        def random_event_probability(self, state, action, random_event):
            return jnp.asarray(DEMAND)[random_event[0]]

        def transition(self, state, action, random_event):
            short, left = random_event[0], []
            for age in range(life):
                left.append(jnp.maximum(state[age] - short, 0))
                short = jnp.maximum(short - state[age], 0)
            cost = 3 * action[0] + 8 * short + 5 * left[0] + 0.2 * sum(left[1:])
            return jnp.stack([*left[1:], action[0]]), -cost

    return Perishable()


def mdpax(life=5, discount=0.95, tol=1e-4):
    import jax
    from mdpax.solvers.value_iteration import ValueIteration

    jax.config.update("jax_enable_x64", True)
    heading(
        f"Life {life}, discount {discount}, to {tol:g}",
        "Solver",
        "Time, compiling included",
        "Ratio",
        "Error",
    )
    solution, ours = timed(lambda: mk.solve(build(life), discount=discount, tol=tol))
    truth = mk.solve(mk.problems.perishable(life), discount=discount, tol=1e-9).values
    row("mdpkit, `stored=False`", duration(ours), "", f"{abs(solution.values - truth).max():.1e}")

    def theirs(test):
        solver = ValueIteration(
            mdpax_problem(life),
            gamma=discount,
            epsilon=tol,
            convergence_test=test,
            max_batch_size=1024,
            verbose=0,
        )
        return -np.asarray(solver.solve(10**5).values)

    for test in "max_diff", "span":
        values, seconds = timed(theirs, test)
        row(
            f"MDPax, `{test}`",
            duration(seconds),
            f"{seconds / ours:.1f}×",
            f"{abs(values - truth).max():.1e}",
        )


def one_rank(source):
    """What each rank runs."""
    mk.solve(mk.problems.garnet(), discount=0.99)
    before = resident("VmRSS")
    mdp = build(6, stored=True) if source == "function" else mk.load(source)
    solves = [timed(mk.solve, mdp, discount=0.99, tol=1e-6) for _ in range(3)]
    model = mdp.dynamics if mdp.part is None else mdp.part.dynamics
    size = sum(array.nbytes for array in model[:7])
    figures = (
        min(seconds for _, seconds in solves),
        size,
        resident("VmHWM") - before,
        solves[0][0].start_value,
    )
    os.write(1, f" {' '.join(map(str, figures))} ".encode())  # in one piece


def ranks():
    heading(
        "One stored model on single-threaded ranks",
        "Built from",
        "Ranks",
        "`solve`",
        "Gain",
        "Model, each",
        "Peak, each",
    )
    launcher = shutil.which("mpiexec.gforker", path=Path(sys.executable).parent)
    environment = os.environ | {"UCX_TLS": "self,sm", "MDPKIT_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        sources = {"perishable(6), a function": "function"}
        for states, branching in (300_000, 20), (100_000, 60):
            saved = f"{folder}/{states}.mdpkit"
            mk.problems.garnet(states, 10, branching=branching).save(saved)
            sources[f"garnet, {states:,} states with {branching} successors, saved"] = saved
        for name, source in sources.items():
            found = []
            for count in "1", "2":
                command = [launcher, "-n", count, sys.executable, __file__, "rank", source]
                printed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
                found.append(np.array(printed.stdout.split(), float).reshape(-1, 4).max(axis=0))
                seconds, size, peak, value = found[-1]
                assert abs(value - found[0][3]) <= 2e-6
                sizes = (
                    f"{own / 1e6:,.0f} MB ({own / alone:.0%})"
                    for own, alone in zip((size, peak), found[0][1:3], strict=True)
                )
                row(name, count, duration(seconds), f"{found[0][0] / seconds:.2f}×", *sizes)


if __name__ == "__main__":
    parts = {"ten-million": ten_million, "mdpax": mdpax, "ranks": ranks}
    if sys.argv[1:2] == ["rank"]:
        one_rank(sys.argv[2])
    else:
        for part in sys.argv[1:] or parts:
            parts[part]()
