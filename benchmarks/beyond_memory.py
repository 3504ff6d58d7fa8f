"""The perishable model never stored, beside MDPax; and models shared between two MPI ranks.

pip install mpi4py mpich; pip install --no-deps mdpax; pip install chex hydra-core loguru orbax-checkpoint
python benchmarks/beyond_memory.py [ten-million] [mdpax] [ranks]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import chain
from multiprocessing.connection import Client, Listener
from pathlib import Path

import numba
import numpy as np
from held_out import machines
from numba.cpython.unsafe.tuple import tuple_setitem
from racing import duration, heading, resident, row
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


BUILT = {
    "perishable, life 6, from a function": lambda: build(6, stored=True),
    "perishable, life 5, never stored": lambda: build(5),
}
SAVED = {
    "garnet, 300,000 states, 20 successors": lambda: mk.problems.garnet(300_000, 10, branching=20),
    "garnet, 100,000 states, 60 successors": lambda: mk.problems.garnet(100_000, 10, branching=60),
    "5 machines that wear, 248,832 states": lambda: machines(5, 12).build(),
    "tandem queue, 40,000 states": lambda: mk.problems.tandem_queue(199),
}


def one_rank(source, address):
    """What each rank runs. Between solves it sleeps on a pipe, so that it costs the other launch nothing."""
    mk.solve(mk.problems.garnet(), discount=0.99)
    before = resident("VmRSS")
    mdp = BUILT[source]() if source in BUILT else mk.load(source)
    model = mdp.dynamics if mdp.part is None else getattr(mdp.part, "dynamics", ())
    size = sum(array.nbytes for array in model[:7])
    with Client(address) as driver:
        while driver.recv():
            solution, seconds = timed(mk.solve, mdp, discount=0.99, tol=1e-6)
            driver.send(((seconds, size, resident("VmHWM") - before), solution.values))


def in_turn(source, folder, repeats=11):
    """For one process and for two ranks: each turn's seconds, and the largest model and peak in bytes."""
    launcher = shutil.which("mpiexec.gforker", path=Path(sys.executable).parent)
    environment = os.environ | {"UCX_TLS": "self,sm", "MDPKIT_THREADS": "1", "OMP_NUM_THREADS": "1"}
    launches, figures = [], []
    with Listener(f"{folder}/pipe") as listener, ExitStack() as stack:
        command = [sys.executable, __file__, "rank", source, listener.address]
        for count, prefix in (1, []), (2, [launcher, "-n", "2"]):
            stack.enter_context(subprocess.Popen(prefix + command, env=environment))
            launches.append([stack.enter_context(listener.accept()) for _ in range(count)])
        for _ in range(1 + repeats):
            answers = []
            for pipes in launches:
                for pipe in pipes:
                    pipe.send(True)
                found, values = zip(*(pipe.recv() for pipe in pipes), strict=True)
                figures.append(np.max(found, axis=0))
                answers += values
            assert np.ptp(answers, axis=0).max() <= 2e-6
        for pipe in chain(*launches):
            pipe.send(False)
    warm = np.reshape(figures[2:], (repeats, 2, 3))
    return warm[..., 0].T, *warm[-1, :, 1:].T


def ranks():
    heading(
        "Two single-threaded ranks",
        "Model",
        "One process",
        "Two ranks",
        "Gain",
        "Median gain",
        "Model, each",
        "Peak, each",
    )
    for name in [*BUILT, *SAVED]:
        with tempfile.TemporaryDirectory() as folder:
            source = name if name in BUILT else f"{folder}/model.mdpkit"
            if name in SAVED:
                SAVED[name]().save(source)
            (one, two), *sizes = in_turn(source, folder)
        shares = (
            f"{each / 1e6:,.0f} of {whole / 1e6:,.0f} MB ({each / whole:.0%})" if whole else ""
            for whole, each in sizes
        )
        gains = f"{one.min() / two.min():.2f}×", f"{np.median(one / two):.2f}×"
        row(name, duration(one.min()), duration(two.min()), *gains, *shares)


if __name__ == "__main__":
    parts = {"ten-million": ten_million, "mdpax": mdpax, "ranks": ranks}
    if sys.argv[1:2] == ["rank"]:
        one_rank(*sys.argv[2:])
    else:
        for part in sys.argv[1:] or parts:
            parts[part]()
