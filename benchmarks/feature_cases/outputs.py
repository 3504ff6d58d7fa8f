"""Every kind of result as a frame, an archive, a notebook's display, a picture and a page."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import mdpkit as mk
from feature_cases import families as f
from feature_cases.case import case, states, steps
from feature_cases.learning import comparing, playing, run_of
from feature_cases.logs import offers, visits
from feature_cases.planning import rod

RESULTS = {
    "Solution, shop": (states(20_000), lambda n: f.best(f.shop, n)),
    "Solution, battery": (states(20_000), lambda n: f.best(f.battery, n)),
    "Solution, a horizon": (states(2000), lambda n: f.best(f.shop, n, horizon=24)),
    "Evaluation": (states(20_000), lambda n: f.at_random(f.battery, n)),
    "Explanation": (states(20_000), lambda n: f.best(f.battery, n).explain()),
    "Audit": (states(20_000), lambda n: mk.audit(f.shop(n), f.at_random(f.shop, n).policy)),
    "DiscountSweep": (states(100, 27), lambda n: mk.sweep_discount(f.shop(n), low=0.9, high=0.99)),
    "Simulation": (
        steps(200_000),
        lambda n: mk.simulate(f.shop(2000), f.best(f.shop, 2000).policy, episodes=n // 12),
    ),
    "Ascent": (states(2000), lambda n: mk.solve(f.battery(n), mk.NaturalGradient(), iterations=10)),
    "Descent": ((9, 900, "coefficient"), lambda n: rod(n).descend()),
    "Run": (steps(200_000), run_of),
    "Estimate": (steps(200_000), lambda n: mk.estimate(playing(n), offers(n)[1], mk.FittedModel(), steps=n)),
    "LogEstimate": (steps(200_000), lambda n: mk.estimate(*offers(n)[:2], discount=1)),
    "LogRun": (steps(200_000), lambda n: mk.learn(visits(n), discount=1)),
    "Comparison": ((4, 10, "run"), lambda n: comparing(n, executor=ThreadPoolExecutor(1))),
}


def saved_and_loaded(result):
    result.save("result.mdpkit")
    return mk.load("result.mdpkit")


def picture(result):
    from matplotlib import pyplot

    figure = result.plot()
    figure.savefig("plot.png")
    pyplot.close(figure)


for name, (sizes, make) in RESULTS.items():
    made = cache(make)
    for output, call, check in [
        ("to_frame", lambda result: result.to_frame(), lambda frame, _: len(frame) > 0),
        ("save and load", saved_and_loaded, lambda loaded, result: type(loaded) is type(result)),
        ("notebook", lambda result: result._repr_html_(), lambda html, _: "</" in html),
        ("plot", picture, lambda *_: f.written("plot.png")),
        (
            "report",
            lambda result: result.report("page.html"),
            lambda *_: b"</html>" in Path("page.html").read_bytes()[: 10**6],
        ),
    ]:
        # `replace` leaves behind whatever the result has computed since it was made.
        case(f"{name}: {output}", sizes, lambda n, made=made: replace(made(n)), call, check)
