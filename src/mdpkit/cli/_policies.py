"""Finds what --policy names."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mdpkit._shown import Shown
from mdpkit.cli._failures import in_options
from mdpkit.cli._sources import TableOptions, is_python, is_saved_work, load_saved, python_object
from mdpkit.errors import ArgumentError, Error

if TYPE_CHECKING:
    from mdpkit.model.mdp import MDP

POLICY_FORMS = (
    "A table of state and action (and probability or step), a saved policy or result, file.py:name, "
    "or the word random."
)


def _option(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Reading the policy's table")


@dataclass(frozen=True)
class PolicySource:
    policy: Annotated[str, typer.Option(metavar="FILE", help=POLICY_FORMS)]
    policy_column: Annotated[list[str] | None, _option("As --column.", "OURS=YOURS")] = None
    policy_sheet: Annotated[str | None, _option("As --sheet.", "NAME")] = None
    policy_encoding: Annotated[str | None, _option("As --encoding.", "NAME")] = None
    policy_decimal: Annotated[str | None, _option("As --decimal.", "MARK")] = None

    def open(self, mdp: "MDP | None") -> Any:
        """The policy, in a form that the verbs take. A table's labels are matched to the model's."""
        if self.policy == "random" and mdp is not None:
            return _uniform_policy(mdp)
        if not (is_python(self.policy) or is_saved_work(self.policy)):
            return self._read_table(mdp)
        found = python_object(self.policy) if is_python(self.policy) else load_saved(self.policy)
        if hasattr(found, "is_terminal"):
            raise ArgumentError(f"{self.policy} is a model, not a policy. Solve it, and give the result.")
        if isinstance(found, Shown) and not hasattr(found, "policy"):
            raise ArgumentError(f"{self.policy} holds no policy: its type is {type(found).__name__}.")
        return getattr(found, "policy", found)

    def _read_table(self, mdp: "MDP | None") -> Any:
        from mdpkit.model.policy_table import read_policy

        table = TableOptions(self.policy_column, self.policy_sheet, self.policy_encoding, self.policy_decimal)
        known = () if mdp is None else (mdp.states, mdp.actions, mdp.is_terminal)
        try:
            return read_policy(Path(self.policy), *known, **table.reading())
        except Error as error:
            raise ArgumentError(in_options(str(error), set(vars(table)), "--policy-")) from None


def _uniform_policy(mdp: "MDP") -> Any:
    import numpy as np

    from mdpkit.model.policy import TablePolicy, tabulate

    real = mdp.pair_action >= 0
    state = mdp.pair_state[real]
    table = tabulate(mdp.states, mdp.actions, state, mdp.pair_action[real], 1 / np.bincount(state)[state])
    return TablePolicy(mdp.states, mdp.actions, table)
