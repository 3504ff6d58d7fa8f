"""A neural run in progress, on any kind of environment."""

from typing import Any

import jax
import numpy as np

from mdpkit.errors import ModelError
from mdpkit.experience.access import access_of
from mdpkit.experience.divergence import DivergenceError
from mdpkit.experience.session import Tally
from mdpkit.experience.world import copy_arrays
from mdpkit.learning.method import Findings, Learner, LearningTask
from mdpkit.neural.agents.agent import Stage
from mdpkit.neural.driver import Driver, Report
from mdpkit.neural.gym_driver import OneEnvironment
from mdpkit.neural.jax_driver import JaxDriver
from mdpkit.neural.method import NeuralMethod
from mdpkit.neural.policy import NeuralPolicy
from mdpkit.neural.scales import Scales
from mdpkit.neural.tables import listed_findings
from mdpkit.neural.trees import restored, stored
from mdpkit.neural.vector_driver import VectorEnvironment

_COUNTS = "rounds", "steps", "episodes", "total", "masked"


def require_finite(weights: Any, steps: int) -> None:
    if not np.isfinite(np.asarray(weights)).all():
        raise DivergenceError(
            f"The network's weights became NaN or infinite within {steps:,} steps. Lower step_size, and "
            "check that pictures, features and a network of your own give finite numbers."
        )


class NeuralLearner(Learner):
    def __init__(self, method: NeuralMethod, task: LearningTask) -> None:
        self.method, self.task, self.driver = method, task, _driver(method, task)
        driver = self.driver
        networks = method.networks(driver.reader.inputs, driver.outputs, driver.ranges is not None)
        self.agent = method.agent(networks, task.objective.discount, driver.copies)
        self.training = self.agent.init(np.random.default_rng([task.seed, 0]))
        self.scales = Scales(driver.reader.inputs.numbers, method.standardise)
        self._rounds_a_chunk = driver.rounds_a_chunk(self.agent.batch)
        self.granule = self._rounds_a_chunk * self.agent.batch
        self.rounds, self.steps, self.episodes, self.total, self.masked = 0, 0, 0, 0.0, False
        self.earned = np.zeros(driver.copies)  # in the episodes under way
        self._notes = {"Network": f"{networks.size:,} weights, on {jax.default_backend().upper()}"}

    @property
    def tally(self) -> Tally:
        return Tally(self.steps, self.episodes, self.total)

    def advance(self, steps: int, episodes: int) -> None:
        while self.steps < steps and self.episodes < episodes:
            rng = np.random.default_rng([self.task.seed, 1, self.rounds])
            stage = Stage(rng, self.rounds, self._rounds_a_chunk, self._spent(), self.scales)
            noise, plan = self.agent.noise(stage), self.agent.plan(stage)
            with np.errstate(invalid="ignore", over="ignore"):  # what is not finite is named just below
                self.training, report = self.driver.play(
                    self.agent, self.training, noise, plan, self.scales.inputs, rng
                )
            self._take_in(report)
            require_finite(self.training.weights, self.steps)

    def _spent(self) -> float:
        if not self.method.anneal:
            return 0.0
        return max(self.steps / (self.task.steps or np.inf), self.episodes / (self.task.episodes or np.inf))

    def _take_in(self, report: Report) -> None:
        seen, reward, over = report.seen[report.real], report.reward * report.real, report.over & report.real
        if not np.isfinite(reward).all():
            wrong = reward[~np.isfinite(reward)][0]
            raise ModelError(f"The environment gave the reward {wrong}. It must be a finite number.")
        self.driver.reader.inputs.check(seen)
        if np.any(report.stuck):
            raise ModelError(
                "The environment gave an action mask that allows nothing, before its episode ended."
            )
        self.scales.add(seen, reward)
        finished = np.logical_or.accumulate(over[::-1])[::-1]
        self.total += float(self.earned @ finished[0] + reward.sum(where=finished, dtype=np.float64))
        self.earned = self.earned * ~finished[0] + reward.sum(axis=0, where=~finished, dtype=np.float64)
        self.rounds += self._rounds_a_chunk
        self.steps += len(seen)
        self.episodes += int(np.count_nonzero(over))
        self.masked |= bool(report.barred.any())

    def findings(self) -> Findings:
        driver = self.driver
        policy = NeuralPolicy(
            reader=driver.reader,
            networks=self.agent.networks,
            weights=np.array(self.training.weights),
            scales=self.scales.inputs,
            unit=self.task.sign * self.scales.reward,
            ranges=driver.ranges,
            masked=self.masked,
            stochastic=not getattr(self.method, "greedy", True),
            widening=getattr(self.method, "widening", 0.0),
        )
        if driver.states is None:
            return Findings(policy=policy, notes=self._notes)
        model = self.task.simulator.outline if self.task.simulator else self.task.mdp
        return listed_findings(policy, driver.states, driver.allowed, model, self._notes)

    def memory(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COUNTS} | {
            "granule": self.granule,
            "training": stored(self.agent.worth_keeping(self.training, self.rounds)),
            "scales.moments": self.scales.moments,
            "scales.rewards": self.scales.rewards,
            "scales.extremes": self.scales.extremes,
            "earned": self.earned,
            "driver": self.driver.snapshot(),
        }

    def restore(self, memory: dict[str, Any]) -> None:
        if memory["granule"] != self.granule:
            raise ValueError("its rollouts had another size")
        for name in _COUNTS:
            setattr(self, name, type(getattr(self, name))(memory[name]))
        self.training = restored(memory["training"], self.training, short=True)
        copy_arrays(memory, self, "scales.moments", "scales.rewards", "scales.extremes", "earned")
        if not self.driver.restore(memory["driver"], self.steps):
            self.earned[:] = 0
            self.training = self.agent.forget_episodes(self.training)
            self._notes["Resumed"] = "with new episodes, as the environment could not be put back"


def _driver(method: NeuralMethod, task: LearningTask) -> Driver:
    access = access_of(task.source, "learn")
    if access == "jax":
        return JaxDriver(task, method.features, method.copies)
    return (VectorEnvironment if access == "vector" else OneEnvironment)(task, method.features)
