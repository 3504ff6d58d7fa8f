"""Learning and estimating from samples. A model grows with the budget, at 100 steps for each state."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np

import mdpkit as mk
from feature_cases import families as f
from feature_cases.case import case, steps


def shop_for(n):
    return f.shop(f.pages_for(n))


def spent(run, given):
    return 0.5 * given[1] <= run.steps <= 1.1 * given[1] + 1000


def learns(name, method, sizes, source, **objective):
    case(
        f"learn, {name}",
        sizes,
        lambda n: (source(n), n),
        lambda given: mk.learn(given[0], method, steps=given[1], **objective),
        lambda run, given: (
            spent(run, given) and np.isfinite(run.curve.mean_return[-1:]).all() | (run.episodes == 0)
        ),
    )


def playing(n):
    return shop_for(n).env()


def sampling(n):
    return shop_for(n).simulator()


for method in mk.QLearning, mk.DoubleQLearning, mk.SARSA, mk.ExpectedSARSA, mk.LinearQLearning, mk.REINFORCE:
    learns(method.__name__, method(), steps(200_000), playing)
learns("ModelBased", mk.ModelBased(), steps(200_000), playing)
learns("ModelBased, battery", mk.ModelBased(), steps(200_000), lambda n: f.battery(f.pages_for(n)).env())
learns(
    "QLearning with a Decay, battery",
    mk.QLearning(step_size=mk.Decay(power=0.6)),
    steps(200_000),
    lambda n: f.battery(f.pages_for(n)).env(),
)
for method in mk.UCBVI, mk.OptimisticQLearning, mk.UCBAdvantage:
    learns(method.__name__, method(), steps(20_000), playing, horizon=10)
# These two plan before an episode, so their work is steps × states.
learns(
    "PosteriorSampling, 20 states", mk.PosteriorSampling(), steps(20_000), lambda n: playing(0), horizon=10
)
learns(
    "LSVIUCB, OneHot, 20 states",
    mk.LSVIUCB(features=mk.OneHot()),
    steps(1000, 200),
    lambda n: playing(0),
    horizon=10,
)
for method in mk.ModelBased, mk.VarianceReducedQLearning, mk.VarianceReducedValueIteration:
    learns(f"{method.__name__}, a simulator", method(), steps(200_000), sampling, discount=0.9)


def own_simulator(n):
    def sample(stock, order, rng):
        sold = min(stock + order, int(4 * rng.random()))
        return min(stock + order - sold, size - 1), 3.0 * sold - order

    size = f.pages_for(n)
    return mk.Simulator(sample, states=range(size), actions=range(3), start=0)


learns("a Simulator of your own", None, steps(20_000), own_simulator, discount=0.9)
for method in mk.QLearning, mk.ModelBased, mk.REINFORCE:
    learns(f"{method.__name__}, Gymnasium", method(), steps(5000, 500), lambda n: f.Lift(), discount=0.99)
learns(
    "LinearQLearning, TileCoding, Gymnasium",
    mk.LinearQLearning(features=mk.TileCoding()),
    steps(5000, 500),
    lambda n: f.Heater(),
    discount=0.9,
)
for method in mk.DQN, mk.PPO, mk.NeuralREINFORCE:
    learns(f"{method.__name__}, Gymnasium", method(), steps(2048, 1024), lambda n: f.Heater(), discount=0.9)


@cache
def run_of(n):
    return mk.learn(playing(n), mk.QLearning(), steps=n)


case(
    "Run.resume",
    steps(200_000),
    run_of,
    lambda run: run.resume(steps=run.steps),
    lambda more, run: more.steps == 2 * run.steps,
)


def estimates(name, method, large, *, off_policy=False, pages=f.pages_for, least=0.3):
    def call(given):
        truth, n, behaviour = given
        return mk.estimate(truth.mdp.env(), truth.policy, method, behaviour=behaviour, steps=n)

    case(
        f"estimate, {name}",
        steps(large, 20_000),
        lambda n: (f.best(f.shop, pages(n)), n, f.at_random(f.shop, pages(n)).policy if off_policy else None),
        call,
        lambda found, given: least < found.value / given[0].start_value < 1.7,
    )


for method in mk.MonteCarlo, mk.FittedModel, mk.TD, mk.LinearTD:
    estimates(method.__name__, method(), 200_000)
estimates("TDC", mk.TDC(), 200_000, least=0)  # it nears the value slowly
estimates("TD with a trace", mk.TD(trace=0.8), 200_000)
estimates("LSTD, 200 states", mk.LSTD(), 200_000, pages=lambda n: 200)
estimates("behaviour=", None, 200_000, off_policy=True)


@cache
def heating(method):
    return mk.learn(f.Heater(), method(), discount=0.9, steps=2048).policy


for name, env, policy in [
    ("a function", f.Lift, lambda: lambda floor: 1),
    ("a LinearPolicy", f.Heater, partial(heating, mk.LinearQLearning)),
    ("a NeuralPolicy", f.Heater, partial(heating, mk.PPO)),
]:
    case(
        f"estimate, {name}, Gymnasium",
        steps(2000, 200),
        lambda n, env=env, policy=policy: (env(), n, policy()),
        lambda given: mk.estimate(given[0], given[2], discount=0.9, steps=given[1]),
        lambda found, _: -10 < found.value < 0,
    )


def step_through(given):
    env, count = given
    env.reset(seed=0)
    return sum(env.step(1)[1] for _ in range(count))


case(
    "MDP.env, stepped",
    steps(5000, 100),
    lambda n: (f.battery(2000).env(), n),
    step_through,
    lambda total, _: total == 0,
)


def comparing(n, **where):
    return mk.compare(playing(0), [mk.QLearning(), mk.SARSA()], seeds=n // 2, steps=5000, **where)


def finished(comparison, runs):
    return len(comparison.trials) == runs and not comparison.failures


case(
    "compare, on a thread",
    (4, 10, "run"),
    int,
    lambda n: comparing(n, executor=ThreadPoolExecutor(1)),
    finished,
)
case("compare, on processes", (4, 10, "run"), int, comparing, finished, warms_up=False)
