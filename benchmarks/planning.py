"""Planning beside QuantEcon, Storm and mdpsolver, each at its best setting. Every answer is checked.

pip install quantecon stormpy mdpsolver; pip install --no-deps icu-sepsis
python benchmarks/planning.py [PART ...]
"""

import math
import sys
import time
from functools import partial

import numpy as np
from held_out import HELD_OUT
from models import SIX, icu_sepsis, pairs_of
from peers import PEERS, TOL, MdpSolver, QuantEcon, Storm
from racing import Lap, best_time, duration, geometric_mean, heading, row

import mdpkit as mk

AGREEMENT = 1.02 * TOL  # the reference is itself only within 1e-8


def ours(call, truth, accuracy=AGREEMENT):
    call()  # compiles
    return best_time(call, truth, accuracy=accuracy, peer=False)


def warm_quantecon():
    from quantecon.markov import backward_induction

    for dense in False, True:
        peer = QuantEcon()
        peer.load(pairs_of(mk.problems.garnet(20, dense=dense), 0.9))
        peer.solve("pi"), peer.solve("mpi"), peer.solve("vi"), backward_induction(peer.model, 2)


def fastest_peer(pairs, truth):
    """The best solve of any peer and setting, and the best load plus solve."""
    solving = whole = Lap(8.0)
    for name, kind in PEERS.items():
        peer, start = kind(), time.perf_counter()
        peer.load(pairs)
        loading = time.perf_counter() - start
        if loading < 0.1:
            loading = best_time(partial(peer.load, pairs))
        for setting in peer.settings:
            # Only a run that could win either column is waited for; the first of a process is slower.
            limit = 1.5 * max(solving.seconds, whole.seconds - loading) + 0.05
            call, reset = partial(peer.solve, setting), getattr(peer, "reset", None)
            seconds = best_time(call, truth, limit=limit, accuracy=AGREEMENT, before=reset)
            solving = min(solving, Lap(seconds, f"{name} {setting}"))
            whole = min(whole, Lap(loading + seconds, name))
    return solving, whole


def families(title, models):
    heading(title, "Model", "mdpkit", "Fastest peer", "Ratio", "With loading", "Peer", "Ratio")
    ratios = []
    for name, make in models.items():
        pairs = make()
        mdp = pairs.build()
        truth = mk.solve(mdp, discount=pairs.discount, tol=1e-8).values
        solving, whole = fastest_peer(pairs, truth)
        alone = ours(partial(values, mdp, discount=pairs.discount), truth)
        loaded = ours(lambda pairs=pairs: values(pairs.build(), discount=pairs.discount), truth)
        ratios.append((solving.seconds / alone, whole.seconds / loaded))
        row(name, *versus(alone, solving), *versus(loaded, whole))
    first, second = (f"**{geometric_mean(column):.1f}×**" for column in zip(*ratios, strict=True))
    row("geometric mean", "", "", first, "", "", second)


def values(mdp, method=None, **objective):
    return mk.solve(mdp, method, tol=TOL, **objective).values


def versus(seconds, peer):
    ratio = f"{peer.seconds / seconds:.3g}×" if peer.seconds < math.inf else "–"
    return duration(seconds), f"{duration(peer.seconds)} {peer.name}".strip(), ratio


def board_game(squares=100_000):
    """Race to the last square with one of three dice, paying each square's toll."""
    from held_out import from_moves

    square, die = np.indices((squares, 3)).reshape(2, -1)
    chances = np.array([[3, 3, 0, 0, 0, 0], [1.5, 1.5, 1.5, 1.5, 0, 0], [1] * 6])[die] / 6
    toll = np.random.default_rng(0).random(squares)[square] * (square < squares - 1) * (1 + die / 2)
    successors = np.minimum(square[:, None] + np.arange(1, 7), squares - 1)
    return from_moves(square, -toll, successors, chances, 1)._replace(terminal=(squares - 1,))


def undiscounted():
    heading("Discount 1", "Model", "mdpkit", "Storm, sound", "Ratio")
    for name, make in {
        "maze, 71,813 states": lambda: pairs_of(mk.problems.maze(300), 1),
        "acyclic board game, 100,000 states": board_game,
        "random walk, 302 states": lambda: pairs_of(mk.problems.random_walk(300), 1, scaled=False),
        "ICU-Sepsis": lambda: pairs_of(icu_sepsis()[0], 1, scaled=False),
    }.items():
        pairs, storm = make(), Storm()
        mdp = pairs.build()
        storm.load(pairs)
        truth = mk.solve(mdp, discount=1, tol=1e-8).values
        peer = best_time(partial(storm.solve, "sound"), truth, accuracy=AGREEMENT)
        row(name, *versus(ours(partial(values, mdp, discount=1), truth), Lap(peer)))


def horizon_and_evaluate():
    from quantecon.markov import backward_induction

    heading(
        "Horizon 50, and `evaluate`",
        "Model",
        "Horizon",
        "QuantEcon",
        "Ratio",
        "Evaluate",
        "QuantEcon",
        "Ratio",
    )
    for name, make in SIX.items():
        pairs, peer = make(), QuantEcon()
        mdp, discount = pairs.build(), pairs.discount
        peer.load(pairs)
        planning = partial(values, mdp, discount=discount, horizon=50)
        theirs = best_time(lambda peer=peer: backward_induction(peer.model, 50)[0][0], planning())
        cells = versus(ours(planning, planning()), Lap(theirs))
        best = mk.solve(mdp, discount=discount, tol=1e-8)
        policy = best.policy.table.astype(np.int64)
        evaluating = partial(mk.evaluate, mdp, policy, discount=discount, tol=TOL)
        theirs = best_time(partial(peer.model.evaluate_policy, policy), best.values, limit=1)
        row(name, *cells, *versus(ours(lambda call=evaluating: call().values, best.values), Lap(theirs)))


def named_methods():
    methods = {
        "vi": mk.ValueIteration(),
        "pi": mk.PolicyIteration(),
        "mpi 20": mk.ModifiedPolicyIteration(sweeps=20),
        "lp": mk.LinearProgram(),
    }
    heading("Each named method: QuantEcon's time as a multiple of ours", "Model", "States", *methods)
    problems = mk.problems
    for name, pairs in {
        "garnet": pairs_of(problems.garnet(300), 0.99),
        "dense": pairs_of(problems.garnet(100, 20, dense=True), 0.95),
        "forest": pairs_of(problems.forest(500), 0.99),
        "inventory": pairs_of(problems.inventory(99), 0.99),
        "maze": pairs_of(problems.maze(20), 0.999),
        "tandem": pairs_of(problems.tandem_queue(14), 0.999),
        "garnet ": pairs_of(problems.garnet(2000), 0.99),
        "dense ": pairs_of(problems.garnet(500, 20, dense=True), 0.95),
        "forest ": pairs_of(problems.forest(30_000), 0.99),
        "inventory ": pairs_of(problems.inventory(299), 0.99),
        "maze ": pairs_of(problems.maze(80), 0.999),
        "tandem ": pairs_of(problems.tandem_queue(49), 0.999),
    }.items():
        mdp, peer, cells = pairs.build(), QuantEcon(), []
        truth = mk.solve(mdp, discount=pairs.discount, tol=1e-8).values
        for setting, method in methods.items():
            if setting == "lp" and name.endswith(" "):  # QuantEcon's holds a dense tableau
                cells.append("")
                continue
            peer.load(pairs)
            if setting == "lp":
                peer.model = peer.model.to_product_form()
                peer.solve(setting)
            theirs = best_time(partial(peer.solve, setting), truth, accuracy=AGREEMENT, limit=5)
            own = ours(partial(values, mdp, method, discount=pairs.discount), truth)
            cells.append(versus(own, Lap(theirs))[-1])
        row(name.strip(), f"{len(truth):,}", *cells)


def average():
    heading("Average cost of `perishable(5)`", "mdpkit", "Peer", "Ratio")
    pairs = pairs_of(mk.problems.perishable(5), 0.9999, scaled=False)
    mdp, quantecon, solver = pairs.build(), QuantEcon(), MdpSolver()
    own = ours(partial(values, mdp, average=True), -13.232823, 2 * TOL)
    quantecon.load(pairs)
    truth = mk.solve(mdp, discount=0.9999, tol=TOL).values
    for tol, meaning in (TOL, "values"), (TOL / 1e-4, "gain"):
        laps = [
            Lap(
                best_time(partial(quantecon.solve, setting, tol), truth, accuracy=TOL / 1e-4, limit=1),
                f"QuantEcon {setting} at 0.9999, to 1e-6 in the {meaning}",
            )
            for setting in quantecon.settings
            if setting != "pi"
        ]
        row(*versus(own, min(laps)))
    solver.load(pairs)

    def gain(setting):
        solver.solve(setting, "average")
        return lambda: mk.evaluate(mdp, np.array(solver.model.getPolicy()), average=True).values

    laps = [
        Lap(
            best_time(partial(gain, setting), -13.232823, accuracy=2 * TOL, before=solver.reset, limit=4),
            f"mdpsolver {setting}",
        )
        for setting in solver.settings
    ]
    row(*versus(own, min(laps)))


PARTS = {
    "six": partial(families, "The six families", SIX),
    "held-out": partial(families, "Families not tuned on", HELD_OUT),
    "undiscounted": undiscounted,
    "horizon": horizon_and_evaluate,
    "methods": named_methods,
    "average": average,
}

if __name__ == "__main__":
    warm_quantecon()
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
