"""Fast planning, learning and evaluation for Markov decision processes.

Names load on first use, so that importing the package, or asking the command line for help, is instant.
"""

from functools import partial
from typing import TYPE_CHECKING

from mdpkit._lazy import exports, load_export

__version__ = "0.1.0"

if TYPE_CHECKING:
    from mdpkit import problems as problems
    from mdpkit.errors import ArgumentError as ArgumentError
    from mdpkit.errors import ConvergenceError as ConvergenceError
    from mdpkit.errors import Error as Error
    from mdpkit.errors import FileError as FileError
    from mdpkit.errors import LimitError as LimitError
    from mdpkit.errors import ModelError as ModelError
    from mdpkit.errors import PolicyError as PolicyError
    from mdpkit.errors import UnboundedError as UnboundedError
    from mdpkit.estimation.estimate import estimate as estimate
    from mdpkit.estimation.methods.fitted_model import FittedModel as FittedModel
    from mdpkit.estimation.methods.linear_td import LinearTD as LinearTD
    from mdpkit.estimation.methods.lstd import LSTD as LSTD
    from mdpkit.estimation.methods.monte_carlo import MonteCarlo as MonteCarlo
    from mdpkit.estimation.methods.td import TD as TD
    from mdpkit.estimation.methods.tdc import TDC as TDC
    from mdpkit.estimation.offline.doubly_robust import DoublyRobust as DoublyRobust
    from mdpkit.estimation.offline.fitted_q_evaluation import FittedQEvaluation as FittedQEvaluation
    from mdpkit.estimation.offline.guarded import Guarded as Guarded
    from mdpkit.estimation.offline.importance_sampling import ImportanceSampling as ImportanceSampling
    from mdpkit.estimation.offline.result import LogEstimate as LogEstimate
    from mdpkit.estimation.result import Estimate as Estimate
    from mdpkit.estimation.trajectories import trajectories as trajectories
    from mdpkit.experience.divergence import DivergenceError as DivergenceError
    from mdpkit.experience.features import OneHot as OneHot
    from mdpkit.experience.features import TileCoding as TileCoding
    from mdpkit.experience.logs.logs import Logs as Logs
    from mdpkit.experience.schedules import Decay as Decay
    from mdpkit.experience.simulator import Simulator as Simulator
    from mdpkit.experiments.compare import compare as compare
    from mdpkit.experiments.comparison import Comparison as Comparison
    from mdpkit.experiments.trial import Trial as Trial
    from mdpkit.files.archive import load as load
    from mdpkit.learning.learn import learn as learn
    from mdpkit.learning.linear_policy import LinearPolicy as LinearPolicy
    from mdpkit.learning.methods.double_q_learning import DoubleQLearning as DoubleQLearning
    from mdpkit.learning.methods.expected_sarsa import ExpectedSARSA as ExpectedSARSA
    from mdpkit.learning.methods.linear_q_learning import LinearQLearning as LinearQLearning
    from mdpkit.learning.methods.lsvi_ucb import LSVIUCB as LSVIUCB
    from mdpkit.learning.methods.model_based import ModelBased as ModelBased
    from mdpkit.learning.methods.optimistic_q_learning import OptimisticQLearning as OptimisticQLearning
    from mdpkit.learning.methods.posterior_sampling import PosteriorSampling as PosteriorSampling
    from mdpkit.learning.methods.q_learning import QLearning as QLearning
    from mdpkit.learning.methods.reinforce import REINFORCE as REINFORCE
    from mdpkit.learning.methods.sarsa import SARSA as SARSA
    from mdpkit.learning.methods.ucb_advantage import UCBAdvantage as UCBAdvantage
    from mdpkit.learning.methods.ucbvi import UCBVI as UCBVI
    from mdpkit.learning.methods.variance_reduced_q_learning import (
        VarianceReducedQLearning as VarianceReducedQLearning,
    )
    from mdpkit.learning.methods.variance_reduced_value_iteration import (
        VarianceReducedValueIteration as VarianceReducedValueIteration,
    )
    from mdpkit.learning.offline.fitted_q_iteration import FittedQIteration as FittedQIteration
    from mdpkit.learning.offline.pessimistic import PessimisticPlanning as PessimisticPlanning
    from mdpkit.learning.offline.result import LogRun as LogRun
    from mdpkit.learning.offline.spibb import SPIBB as SPIBB
    from mdpkit.learning.run import Run as Run
    from mdpkit.model.mdp import MDP as MDP
    from mdpkit.model.objective import Objective as Objective
    from mdpkit.model.policy import Policy as Policy
    from mdpkit.model.policy import TablePolicy as TablePolicy
    from mdpkit.neural.methods.dqn import DQN as DQN
    from mdpkit.neural.methods.ppo import PPO as PPO
    from mdpkit.neural.methods.reinforce import NeuralREINFORCE as NeuralREINFORCE
    from mdpkit.neural.policy import NeuralPolicy as NeuralPolicy
    from mdpkit.planning.analysis.audit import Audit as Audit
    from mdpkit.planning.analysis.audit import audit as audit
    from mdpkit.planning.analysis.explanation import Explanation as Explanation
    from mdpkit.planning.analysis.explanation import explain as explain
    from mdpkit.planning.analysis.linear_fit import fit_linear as fit_linear
    from mdpkit.planning.analysis.simulation import Simulation as Simulation
    from mdpkit.planning.analysis.simulation import simulate as simulate
    from mdpkit.planning.analysis.sweep import DiscountSweep as DiscountSweep
    from mdpkit.planning.analysis.sweep import sweep_discount as sweep_discount
    from mdpkit.planning.backups import bellman_backup as bellman_backup
    from mdpkit.planning.backups import bellman_backup_q as bellman_backup_q
    from mdpkit.planning.evaluate import evaluate as evaluate
    from mdpkit.planning.gradients.ascent import Ascent as Ascent
    from mdpkit.planning.gradients.descent import Descent as Descent
    from mdpkit.planning.gradients.descent import GainGradient as GainGradient
    from mdpkit.planning.gradients.descent import GaussNewton as GaussNewton
    from mdpkit.planning.gradients.descent import NaturalGainGradient as NaturalGainGradient
    from mdpkit.planning.gradients.exact import gradient_domination as gradient_domination
    from mdpkit.planning.gradients.exact import mismatch_coefficient as mismatch_coefficient
    from mdpkit.planning.gradients.exact import policy_gradient as policy_gradient
    from mdpkit.planning.gradients.methods.log_barrier import LogBarrierGradient as LogBarrierGradient
    from mdpkit.planning.gradients.methods.natural import NaturalGradient as NaturalGradient
    from mdpkit.planning.gradients.methods.projected import ProjectedGradient as ProjectedGradient
    from mdpkit.planning.gradients.methods.softmax import SoftmaxGradient as SoftmaxGradient
    from mdpkit.planning.gradients.regulator import Regulator as Regulator
    from mdpkit.planning.gradients.restricted import PolicyClass as PolicyClass
    from mdpkit.planning.gradients.rollouts import RolloutGradient as RolloutGradient
    from mdpkit.planning.improvement import improve as improve
    from mdpkit.planning.improvement import is_optimal as is_optimal
    from mdpkit.planning.methods.adaptive import Adaptive as Adaptive
    from mdpkit.planning.methods.backward_induction import BackwardInduction as BackwardInduction
    from mdpkit.planning.methods.linear_program import LinearProgram as LinearProgram
    from mdpkit.planning.methods.modified_policy_iteration import (
        ModifiedPolicyIteration as ModifiedPolicyIteration,
    )
    from mdpkit.planning.methods.policy_iteration import PolicyIteration as PolicyIteration
    from mdpkit.planning.methods.q_value_iteration import QValueIteration as QValueIteration
    from mdpkit.planning.methods.value_iteration import ValueIteration as ValueIteration
    from mdpkit.planning.results import Evaluation as Evaluation
    from mdpkit.planning.results import Solution as Solution
    from mdpkit.planning.solve import solve as solve
    from mdpkit.problems.linear import FeaturedMDP as FeaturedMDP


def names_in(package: str) -> list[str]:
    """The public names that a package defines, found without importing it."""
    return sorted(
        name for name, module in exports(__name__).items() if f"{module}.".startswith(f"{package}.")
    )


def __dir__() -> list[str]:
    return sorted(exports(__name__))


if not TYPE_CHECKING:
    __getattr__ = partial(load_export, __name__)
