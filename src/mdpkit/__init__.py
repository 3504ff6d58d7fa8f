"""Fast planning, learning and evaluation for Markov decision processes.

Names load on first use, so that importing the package, or asking the command line for help, is instant.
"""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# The one list of public names: type checkers read it as imports, and `_exports` reads it as text.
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
    from mdpkit.files.archive import load as load
    from mdpkit.model.mdp import MDP as MDP
    from mdpkit.model.objective import Objective as Objective
    from mdpkit.model.policy import Policy as Policy
    from mdpkit.planning.evaluate import evaluate as evaluate
    from mdpkit.planning.improvement import bellman_backup as bellman_backup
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


@cache
def _exports() -> dict[str, str]:
    tree = ast.parse(Path(__file__).read_text(encoding="utf-8"))
    block = next(node for node in tree.body if isinstance(node, ast.If))
    return {line.names[0].name: str(line.module) for line in block.body if isinstance(line, ast.ImportFrom)}


def names_in(package: str) -> list[str]:
    """The public names that a package defines, found without importing it."""
    return sorted(name for name, module in _exports().items() if f"{module}.".startswith(f"{package}."))


def __dir__() -> list[str]:
    return sorted(_exports())


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return __dir__()
        module = _exports().get(name)
        if module is None:
            raise AttributeError(f"module 'mdpkit' has no attribute {name!r}")
        value = (
            import_module(f"mdpkit.{name}") if module == "mdpkit" else getattr(import_module(module), name)
        )
        globals()[name] = value
        return value
