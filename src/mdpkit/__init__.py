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
    from mdpkit.model.mdp import MDP as MDP
    from mdpkit.model.objective import Objective as Objective
    from mdpkit.model.policy import Policy as Policy


@cache
def _exports() -> dict[str, str]:
    tree = ast.parse(Path(__file__).read_text(encoding="utf-8"))
    block = next(node for node in tree.body if isinstance(node, ast.If))
    return {line.names[0].name: str(line.module) for line in block.body if isinstance(line, ast.ImportFrom)}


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
