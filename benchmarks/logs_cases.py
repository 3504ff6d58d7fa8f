"""Problems with a logging policy, three targets and exact values, for the benchmarks of logs."""

from dataclasses import dataclass
from functools import cached_property

import gymnasium
import numpy as np
import polars as pl
from models import icu_sepsis

import mdpkit as mk
from mdpkit.model.policy import tabulate


@dataclass
class Case:
    """Policies are states × actions arrays, by position. `shown` is what the logs record of each state."""

    mdp: mk.MDP
    objective: dict
    sizes: tuple[int, int]
    logging: np.ndarray | None = None
    best: np.ndarray | None = None
    max_steps: int | None = None
    shown: np.ndarray | None = None
    exploring: float = 0.4

    def __post_init__(self):
        mdp, real = self.mdp, self.mdp.pair_action >= 0
        q = np.full((len(mdp.states), len(mdp.actions)), -np.inf)
        q[mdp.pair_state[real], mdp.pair_action[real]] = (
            mdp.sign * mk.solve(mdp, **self.objective).pair_q(0)[real]
        )
        q[mdp.is_terminal] = 0
        if self.shown is not None:
            q = np.array([q[self.shown == seen].mean(axis=0) for seen in self.shown])
        allowed, pick = np.isfinite(q), np.eye(q.shape[1])
        if self.best is None:
            self.best = pick[q.argmax(axis=1)]
        if self.logging is None:
            # A habit that is wrong in a fifth of the states, and random actions besides.
            rng = np.random.default_rng(0)
            chance = pick[np.argmax(allowed * rng.random(q.shape), axis=1)]
            habit = np.where(rng.random((len(q), 1)) < 0.2, chance, self.best)
            uniform = allowed / allowed.sum(axis=1, keepdims=True)
            self.logging = (1 - self.exploring) * habit + self.exploring * uniform
            if self.shown is not None:
                self.logging = self.logging[[np.argmax(self.shown == seen) for seen in self.shown]]

    @cached_property
    def targets(self):
        usual = self.logging
        if self.shown is not None:
            usual = np.array([usual[self.shown == seen].mean(axis=0) for seen in self.shown])
        return {
            "near": 0.85 * usual + 0.15 * self.best,
            "far": 0.1 * usual + 0.9 * self.best,
            "deterministic": self.best,
        }

    def policy(self, array):
        states, actions = np.nonzero(array * ~self.mdp.is_terminal[:, None])
        table = tabulate(
            self.mdp.states, self.mdp.actions, states, actions.astype(np.int32), array[states, actions]
        )
        return mk.TablePolicy(self.mdp.states, self.mdp.actions, table)

    def as_logged(self, array):
        """The policy over what the logs show."""
        if self.shown is None:
            return self.policy(array)
        return array[[np.argmax(self.shown == seen) for seen in range(self.shown.max() + 1)]]

    def value(self, policy):
        policy = self.policy(policy) if isinstance(policy, np.ndarray) else policy
        return mk.evaluate(self.mdp, policy, **self.objective).start_value

    def learned_value(self, policy):
        """In a state that the logs never show, a learned policy may name an action that is not allowed."""
        mdp, array = self.mdp, np.zeros(self.logging.shape)
        for place, state in enumerate(mdp.states):
            for action, chance in policy.probabilities(
                state if self.shown is None else self.shown[place]
            ).items():
                array[place, mdp.actions.index(action) if self.shown is None else action] = chance
        states, actions = np.nonzero(array)
        wrong = states[mdp.find_pairs(states, actions) < 0]
        array[wrong] = self.logging[wrong]
        return self.value(array)

    def logs(self, episodes, seed):
        limit = self.max_steps or self.objective.get("horizon")
        logs = mk.Logs.collect(
            self.mdp.env(), self.policy(self.logging), episodes=episodes, max_steps=limit, seed=seed
        )
        if self.shown is None:
            return logs
        after = logs.moves.successor[logs.move]
        frame = logs.to_frame().with_columns(
            state=self.shown[logs.state_at()],
            action=logs.action_at(),
            next_state=pl.Series(np.where(after < 0, np.nan, self.shown[after]), nan_to_null=True),
        )
        return mk.Logs.from_table(frame)


def sepsis():
    mdp, expert = icu_sepsis()
    q = np.where(expert > 0, mk.solve(mdp).q, -np.inf)
    return Case(mdp, {"discount": 1}, (1000, 10_000), expert, np.eye(25)[np.nan_to_num(q).argmax(axis=1)])


def subscribers(fatigue=0.35, watched=False):
    """An offer pays now, and may tire the customer for good. The logs show their activity, but not that."""
    transitions, rewards, ends = np.zeros((8, 2, 8)), np.zeros((8, 2, 8)), np.zeros((8, 2))
    for state, action in np.ndindex(8, 2):
        tired, level = divmod(state, 4)
        up = (0.45 if action else 0.3) - 0.2 * tired
        tiring = 1.0 if tired else fatigue * action
        ends[state, action] = 0.12 + 0.08 * tired
        for step, chance in (1, up), (-1, 0.3), (0, 0.7 - up):
            after = min(max(level + step, 0), 3)
            transitions[state, action, [after, 4 + after]] += chance * np.array([1 - tiring, tiring])
        transitions[state, action] *= 1 - ends[state, action]
        rewards[state, action] = (1 + level + 0.5 * action) * (1 - 0.4 * tired)
    mdp = mk.MDP.from_arrays(transitions, rewards[:, :, 0], axes="san", end_probability=ends, start=1)
    offers = np.repeat([0.2, 0.6] if watched else [0.35, 0.35], 4)
    logging = np.column_stack([1 - offers, offers])
    return Case(mdp, {"discount": 1}, (200, 5000), logging, shown=np.arange(8) % 4)


def hidden_garnet(seed, parts):
    """A random model whose logs do not tell `parts` states apart."""
    mdp = mk.problems.garnet(24, 3, branching=3, seed=seed).with_start(0)
    return Case(mdp, {"horizon": 8}, (200, 5000), shown=np.arange(24) // parts, exploring=0.6)


def half_seen_grid():
    """The logs show the row, and the column only to within two."""
    mdp = mk.problems.gridworld("S.../.#../..#./...G", slip=0.3)
    shown = np.unique([2 * row + column // 2 for row, column in mdp.states], return_inverse=True)[1]
    return Case(mdp, {"discount": 0.95}, (100, 2000), shown=shown, exploring=0.6)


def unplanned(seed):
    """A model of random size, branching, rewards and ending, in which every other seed hides something."""
    rng = np.random.default_rng([7, seed])
    states, actions, parts = 2 * int(rng.integers(3, 30)), int(rng.integers(2, 6)), 1 + seed % 2
    shown = np.arange(states) // parts
    # States that look alike behave alike, but for a share that may be too small to detect.
    apart = 10 ** rng.uniform(-1.5, 0)

    def draw():
        return rng.dirichlet(np.full(states, 2 / states), (states, actions)), rng.lognormal(
            0, 1, (states, actions)
        )

    transitions, rewards = (
        (1 - apart) * common[shown] + apart * own for common, own in zip(draw(), draw(), strict=True)
    )
    end = rng.uniform(0.05, 0.3)
    mdp = mk.MDP.from_arrays(
        transitions * (1 - end), rewards, axes="san", end_probability=np.full(rewards.shape, end), start=0
    )
    return Case(
        mdp,
        {"discount": 0.95},
        (100, 3000),
        shown=shown if parts > 1 else None,
        exploring=rng.uniform(0.2, 0.8),
    )


def clicks():
    """One step, twenty actions, and a reward in one case of fifty."""
    rate = np.random.default_rng(0).gamma(2, 0.01, (5, 20))
    rows = [
        (state, action, state, chance, click, True)
        for (state, action), odds in np.ndenumerate(rate)
        for chance, click in ((odds, 1.0), (1 - odds, 0.0))
    ]
    table = pl.DataFrame(
        rows, ["state", "action", "next_state", "probability", "reward", "terminated"], orient="row"
    )
    mdp = mk.MDP.from_table(table, start_distribution=np.full(5, 0.2))
    return Case(mdp, {"discount": 1}, (1000, 30_000), exploring=0.9)


def _started(mdp):
    return mdp if mdp.start_distribution is not None else mdp.with_start(mdp.states[0])


problems = mk.problems

# The constants of the default were chosen on these.
TUNED = {
    "ICU-Sepsis": sepsis,
    "queue, 1,000-step episodes": lambda: Case(
        _started(problems.tandem_queue(5)), {"discount": 0.99}, (10, 100), max_steps=1000
    ),
    "maze, a cost at every step": lambda: Case(problems.maze(8), {"discount": 1}, (50, 1000)),
    "blackjack": lambda: Case(problems.ordinary_blackjack(), {"discount": 1}, (1000, 20_000)),
    "random model, horizon 20": lambda: Case(
        _started(problems.garnet(30, 4, branching=4)), {"horizon": 20}, (50, 1000)
    ),
    "hidden fatigue": subscribers,
    "hidden fatigue that the logger sees": lambda: subscribers(watched=True),
    "hidden third of a random model": lambda: hidden_garnet(0, 3),
}
# These only checked it.
FRESH = {
    "FrozenLake": lambda: Case(
        mk.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1")), {"discount": 0.99}, (200, 5000)
    ),
    "slippery cliff": lambda: Case(
        problems.cliff_walking(4, 8, slip=0.1), {"discount": 1}, (30, 1000), exploring=0.2
    ),
    "inventory, cut off": lambda: Case(
        _started(problems.inventory(20, 8, demand=4)), {"discount": 0.95}, (30, 1000), max_steps=30
    ),
    "RiverSwim": lambda: Case(problems.river_swim(), {"horizon": 40}, (100, 2000), exploring=0.3),
    "rare clicks": clicks,
    "hidden faint fatigue": lambda: subscribers(0.08),
    "hidden half of a random model": lambda: hidden_garnet(5, 2),
    "hidden column of a grid": half_seen_grid,
}
