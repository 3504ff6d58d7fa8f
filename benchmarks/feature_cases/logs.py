"""Reading logs, and estimating and learning from them."""

from functools import cache, partial

import numpy as np
import polars as pl

import mdpkit as mk
from feature_cases import families as f
from feature_cases.case import case, steps

LARGE = steps(200_000)
MEASURED = {"state": ["pulse", "pressure", "oxygen"]}


@cache
def visits(n):
    return mk.Logs.from_table(f.visits_table(n))


@cache
def doses(n):
    return mk.Logs.from_table(f.doses_table(n), columns=MEASURED)


@cache
def clicks(n):
    """One decision a row, among 50 articles."""
    rng = np.random.default_rng(0)
    reader, article = rng.integers(f.pages_for(n), size=n), rng.integers(50, size=n)
    frame = pl.DataFrame(
        {"state": reader, "action": article, "reward": rng.random(n) < 0.1, "probability": 0.02}
    )
    return frame.with_columns(
        state=pl.format("segment {}", "state"), action=pl.format("article {}", "action")
    )


for name, table, options in [
    ("a frame", f.visits_table, {}),
    ("shuffled rows", cache(lambda n: f.visits_table(n).sample(fraction=1, shuffle=True, seed=0)), {}),
    ("csv", partial(f.file_of, f.visits_table, ending="csv"), {}),
    ("parquet", partial(f.file_of, f.visits_table, ending="parquet"), {}),
    ("measurements", f.doses_table, {"columns": MEASURED}),
    ("one step", clicks, {"one_step": True}),
]:
    case(
        f"Logs.from_table, {name}",
        LARGE,
        lambda n, table=table: (table(n), n),
        lambda given, options=options: mk.Logs.from_table(given[0], **options),
        lambda logs, given: 0.7 < logs.steps / given[1] < 1.3,
    )
case(
    "Logs.collect, a model",
    LARGE,
    lambda n: (f.at_random(f.shop, f.pages_for(n)), n // 12),
    lambda given: mk.Logs.collect(given[0].mdp.env(), given[0].policy, episodes=given[1]),
    lambda logs, given: logs.episodes == given[1],
)
case(
    "Logs.collect, Gymnasium",
    steps(2000, 200),
    int,
    lambda n: mk.Logs.collect(f.Heater(), lambda observation: {0: 0.5, 1: 0.5}, episodes=n // 20),
    lambda logs, n: logs.episodes == n // 20,
)
for family in visits, doses:
    on = family.__name__
    case(
        f"Logs.to_frame, {on}", LARGE, family, mk.Logs.to_frame, lambda frame, logs: len(frame) == logs.steps
    )
    case(
        f"Logs.save, {on}",
        LARGE,
        family,
        lambda logs: logs.save("l.mdpkit"),
        lambda *_: f.written("l.mdpkit"),
    )
    case(
        f"load, {on}",
        LARGE,
        partial(f.file_of, family, ending="mdpkit"),
        mk.load,
        lambda logs, _: logs.steps > 1000,
    )
case(
    "Logs.select",
    LARGE,
    visits,
    lambda logs: logs.select(slice(0, None, 2)),
    lambda part, logs: part.steps < logs.steps,
)
case("Logs.fit", LARGE, visits, mk.Logs.fit, lambda mdp, logs: len(mdp.states) >= len(logs.states) - 2)


def covers(found, given):
    low, high = found.interval
    return low - (high - low) <= given[2] <= high + (high - low)


@cache
def offers(n):
    """Logs of the shop, a policy that leans to one offer, and its true value."""
    leaning = dict(zip(f.OFFERS, (0.31, 0.23, 0.23, 0.23), strict=True))
    truth = mk.evaluate(f.shop(f.pages_for(n)), lambda page: leaning)
    return visits(n), truth.policy, truth.start_value


def dosing(n):
    return doses(n), lambda measured: {"dose": 0.6, "none": 0.4}, -4.0


@cache
def unweighted(n):
    return mk.Logs.from_table(f.visits_table(n).drop("probability")), *offers(n)[1:]


@cache
def unweighted_doses(n):
    return mk.Logs.from_table(f.doses_table(n).drop("probability"), columns=MEASURED), *dosing(n)[1:]


@cache
def articles(n):
    return mk.Logs.from_table(clicks(n), one_step=True), lambda reader: "article 7", 0.1


FEWER = steps(20_000)
for name, method, sizes, given, objective in [
    *(
        (kind.__name__, kind(), LARGE, offers, {})
        for kind in (mk.Guarded, mk.ImportanceSampling, mk.DoublyRobust, mk.FittedModel, mk.FittedQEvaluation)
    ),
    ("a horizon", None, LARGE, offers, {"horizon": 100}),
    ("no probabilities", None, LARGE, unweighted, {}),
    ("one step", None, LARGE, articles, {}),
    ("measurements", None, FEWER, dosing, {}),
    ("measurements, no probabilities", None, FEWER, unweighted_doses, {}),
    ("measurements, FittedQEvaluation", mk.FittedQEvaluation(), FEWER, dosing, {}),
]:
    case(
        f"estimate, {name}",
        sizes,
        given,
        lambda given, method=method, o=objective: mk.estimate(*given[:2], method, discount=1, **o),
        covers,
    )

case(
    "trajectories",
    LARGE,
    offers,
    lambda given: mk.trajectories(*given[:2], discount=1).to_frame(),
    lambda frame, _: abs(frame["ratio"].mean() - 1) < 0.2,
)

for name, method, sizes, given in [
    *((kind.__name__, kind(), LARGE, visits) for kind in (mk.SPIBB, mk.PessimisticPlanning, mk.ModelBased)),
    ("REINFORCE", mk.REINFORCE(), FEWER, visits),
    ("FittedQIteration", mk.FittedQIteration(), FEWER, visits),
    ("one step", None, LARGE, lambda n: articles(n)[0]),
    ("measurements", None, FEWER, doses),
    ("measurements, NeuralREINFORCE", mk.NeuralREINFORCE(epochs=2), steps(2000, 1000), doses),
]:
    case(
        f"learn, {name}",
        sizes,
        given,
        lambda logs, method=method: mk.learn(logs, method, discount=0.9),
        lambda run, _: np.isfinite(run.start_value),
    )
