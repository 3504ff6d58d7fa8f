"""DQN and PPO on CartPole beside their peers, each in a new process of this interpreter.

python benchmarks/neural_speed.py gymnasium [CASE ...]     needs stable-baselines3 and sbx-rl
python benchmarks/neural_speed.py jax [dqn] [ppo]          needs gymnax, rejax and ajax-rl
python benchmarks/neural_speed.py solving [dqn] [ppo]      needs stable-baselines3

Steps a second are for the same network and schedule: 2 × 64 units; for DQN an update of 64 at every step
(the case dqn-32: 32 updates after every 32 steps), with plain targets; for PPO 20 passes over each
rollout of 8 × 32 steps. Peers are imported inside functions, as start-up is timed from the process's launch.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import time

NAME = "CartPole-v1"
DISCOUNT = {"dqn": 0.99, "dqn-32": 0.99, "ppo": 0.98}
WARM_UP, CAPACITY, TARGET_PERIOD = 256, 100_000, 250
ROLLOUT = {"dqn": 1, "dqn-32": 32}
STEPS = {"dqn": 30_720, "dqn-32": 30_720, "ppo": 102_400}
MARK, EPISODES, LOOK_EVERY, PATIENCE = 475, 20, 2048, 100_000
TURNS = 3  # the best counts
SEEDS = {"dqn": 5, "ppo": 5}


def score(act, give_up_below=0):
    """The mean return on Gymnasium's CartPole."""
    import gymnasium

    env, lost = gymnasium.make(NAME), 0.0
    for episode in range(EPISODES):
        (seen, _), over, lost = env.reset(seed=1000 + episode), False, lost + 500 / EPISODES
        while not over:
            seen, reward, terminated, truncated, _ = env.step(int(act(seen)))
            over, lost = terminated or truncated, lost - reward / EPISODES
        if 500 - lost < give_up_below:
            return 0.0
    return 500 - lost


def timed_after_compiling(train, steps):
    """Start-up lasts until the end of the longest compilation, which is that of the training loop."""
    import jax.monitoring

    compiled = []

    def listen(event, seconds, **_):
        if event.endswith("backend_compile_duration"):
            compiled.append((seconds, time.time()))

    jax.monitoring.register_event_duration_secs_listener(listen)
    result = train()
    ready = max(compiled)[1]
    return result, {"rate": steps / (time.time() - ready), "ready": ready}


def mdpkit(kind, family):
    import mdpkit as mk

    if family == "jax":
        import gymnax

        env = gymnax.make(NAME)
    else:
        import gymnasium

        env = gymnasium.make(NAME) if kind in ROLLOUT else gymnasium.make_vec(NAME, 8, "sync")
    method = mk.PPO(copies=8, rollout=256, batch_size=256, epochs=20, trace=0.8)
    if kind in ROLLOUT:
        replay = {"warm_up": WARM_UP, "capacity": CAPACITY, "target_period": TARGET_PERIOD}
        method = mk.DQN(rollout=ROLLOUT[kind], updates_per_step=1, double=False, widening=0, **replay)
    steps = STEPS[kind]
    run, found = timed_after_compiling(
        lambda: mk.learn(env, method, discount=DISCOUNT[kind], steps=steps), steps
    )
    return found | {"score": score(run.policy)}


def baselines(library, kind, seed=0, zoo=False):
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)  # the faster, for networks this small
    module, common = __import__(library), {"gamma": DISCOUNT[kind], "seed": seed, "learning_rate": 1e-3}
    if kind == "ppo":
        if zoo:
            common |= {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
        env = make_vec_env(NAME, 8, seed)
        return module.PPO("MlpPolicy", env, n_steps=32, batch_size=256, n_epochs=20, gae_lambda=0.8, **common)
    settings = {"learning_starts": WARM_UP, "target_update_interval": TARGET_PERIOD}
    settings |= {"train_freq": ROLLOUT[kind], "gradient_steps": ROLLOUT[kind]}
    if zoo:
        settings = {"learning_starts": 1000, "target_update_interval": 10, "learning_rate": 2.3e-3}
        settings |= {"train_freq": 256, "gradient_steps": 128}
        settings |= {"exploration_fraction": 0.16, "exploration_final_eps": 0.04}
    common |= settings | {"policy_kwargs": {"net_arch": [256, 256] if zoo else [64, 64]}}
    return module.DQN("MlpPolicy", NAME, buffer_size=CAPACITY, batch_size=64, **common)


def stable_baselines3(kind, family, library="stable_baselines3"):
    model, steps = baselines(library, kind), STEPS[kind] // 8
    model.learn(2 * WARM_UP)
    ready = time.time()
    model.learn(steps, reset_num_timesteps=False)
    found = {"rate": steps / (time.time() - ready), "ready": ready}
    return found | {"score": score(lambda seen: model.predict(seen, deterministic=True)[0])}


def sbx(kind, family):
    return stable_baselines3(kind, family, "sbx")


def rejax(kind, family):
    import gymnax
    import jax
    import rejax

    class FivePartStep(type(gymnax.make(NAME)[0])):
        """The form that Rejax expects."""

        def step(self, *arguments):
            seen, state, reward, terminated, truncated, info = super().step(*arguments)
            return seen, state, reward, terminated | truncated, info

    steps = STEPS[kind] // (4 if kind == "dqn" else 1)
    common = {"env": FivePartStep(), "total_timesteps": steps, "eval_freq": steps, "gamma": DISCOUNT[kind]}
    common |= {"learning_rate": 1e-3, "agent_kwargs": {"activation": "relu" if kind == "dqn" else "tanh"}}
    if kind == "dqn":
        replay = {"buffer_size": CAPACITY, "fill_buffer": WARM_UP, "batch_size": 64}
        agent = rejax.DQN.create(ddqn=False, target_update_freq=TARGET_PERIOD, polyak=0.0, **replay, **common)
    else:
        schedule = {"num_envs": 8, "num_steps": 32, "num_minibatches": 1, "num_epochs": 20}
        agent = rejax.PPO.create(gae_lambda=0.8, ent_coef=0.0, max_grad_norm=0.5, **schedule, **common)
    agent, key = agent.replace(eval_callback=lambda *_: 0), jax.random.PRNGKey(0)
    (state, _), found = timed_after_compiling(lambda: jax.block_until_ready(jax.jit(agent.train)(key)), steps)
    act = jax.jit(agent.make_act(state))
    return found | {"score": score(lambda seen: act(seen, key))}


def ajax(kind, family):
    os.environ["AJAX_NO_COMPILE_CACHE"] = "1"  # start-up is a first run's, for every library
    import ajax

    if kind == "dqn":
        replay = {
            "buffer_size": CAPACITY,
            "learning_starts": WARM_UP,
            "target_update_interval": TARGET_PERIOD,
        }
        agent = ajax.DQN(NAME, learning_rate=1e-3, architecture=("64", "relu") * 2, **replay)
    else:
        networks = {f"{part}_architecture": ("64", "tanh") * 2 for part in ("actor", "critic")}
        schedule = {"n_envs": 8, "n_steps": 32, "batch_size": 256, "n_epochs": 20}
        agent = ajax.PPO(NAME, gamma=DISCOUNT[kind], gae_lambda=0.8, **schedule, **networks)
    (state, _), found = timed_after_compiling(lambda: agent.train(0, STEPS[kind]), STEPS[kind])
    assert state.collector_state.timestep.max() >= STEPS[kind]
    return found


class Solved(Exception):
    pass


class Stopwatch:
    """Stops training at the first look that finds the mark reached. Looking is not counted."""

    def __init__(self):
        self.looking, self.due = 0.0, LOOK_EVERY

    def look(self, steps, policy):
        if steps >= self.due:
            began, self.due = time.time(), self.due + LOOK_EVERY
            if score(policy(), MARK) >= MARK:
                raise Solved({"ready": began - self.looking, "steps": steps})
            self.looking += time.time() - began


def solve_with_mdpkit(kind, seed):
    import gymnasium

    import mdpkit as mk
    from mdpkit.learning.method import LearningTask

    # As `learn` does it, with the default settings and budget.
    objective, watch = mk.Objective(discount=0.99), Stopwatch()
    task = LearningTask(source=gymnasium.make(NAME), objective=objective, seed=int(seed), steps=PATIENCE)
    learner = (mk.DQN() if kind == "dqn" else mk.PPO()).begin(task)
    while learner.tally.steps < PATIENCE:
        learner.advance(watch.due, PATIENCE)
        watch.look(learner.tally.steps, learner.policy)


def solve_with_zoo(kind, seed):
    model, watch = baselines("stable_baselines3", kind, int(seed), zoo=True), Stopwatch()

    def look(*_):
        watch.look(model.num_timesteps, lambda: lambda seen: model.predict(seen, deterministic=True)[0])
        return True

    model.learn(50_000 if kind == "dqn" else 100_000, callback=look)


def launch(*arguments):
    began = time.time()
    child = subprocess.run([sys.executable, __file__, "child", *arguments], capture_output=True, text=True)
    if child.returncode:
        print(f"{arguments[0]} failed: {child.stderr.splitlines()[-1]}", file=sys.stderr)
        return None
    found = json.loads(child.stdout.splitlines()[-1])
    return found | {"ready": found["ready"] - began}


def race(family, kinds):
    """A library's own start-up leaves out what they all wait for: Python, and JAX with the environment."""
    print(
        "| Method | Library | Steps a second | Start-up, s | Its own, s | Score |\n|---|---|---|---|---|---|"
    )
    libraries = "mdpkit", *(("rejax", "ajax") if family == "jax" else ("stable_baselines3", "sbx"))
    for kind in kinds:
        turns = [[launch(library, kind, family) for library in libraries] for _ in range(TURNS)]
        for library, runs in zip(libraries, zip(*turns, strict=True), strict=True):
            if all(runs):
                rate, score = max(run["rate"] for run in runs), runs[0].get("score", math.nan)
                ready, own = (min(run[name] for run in runs) for name in ("ready", "own"))
                print(
                    f"| {kind} | {library} | {rate:,.0f} | {ready:.1f} | {own:.1f} | {score:.0f} |",
                    flush=True,
                )


def race_to_the_mark(kinds):
    print("| Method | Library | Median, s | Each seed: s (steps) |\n|---|---|---|---|")
    for kind in kinds:
        for library in "mdpkit", "zoo":
            runs = [launch(f"solve_with_{library}", kind, str(seed)) for seed in range(SEEDS[kind])]
            each = ", ".join(f"{run['ready']:.1f} ({run['steps']:,})" for run in runs)
            median = statistics.median(run["ready"] for run in runs)
            print(f"| {kind} | {library} | {median:.1f} | {each} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "child":
        if sys.argv[-1] == "jax":
            import gymnax  # noqa: F401
        imported = time.time()
        try:
            answer = globals()[sys.argv[2]](*sys.argv[3:]) or {"ready": float("inf"), "steps": 0}
        except Solved as solved:
            answer = solved.args[0]
        print(json.dumps(answer | {"own": answer["ready"] - imported}))
    elif sys.argv[1] == "solving":
        race_to_the_mark(sys.argv[2:] or SEEDS)
    else:
        race(sys.argv[1], sys.argv[2:] or (SEEDS if sys.argv[1] == "jax" else STEPS))
