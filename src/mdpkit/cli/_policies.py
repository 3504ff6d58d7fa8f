"""Finds what --policy names."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from mdpkit._shown import Shown
from mdpkit.cli._failures import in_options
from mdpkit.cli._settings import option
from mdpkit.cli._sources import TableOptions, is_python, is_saved_work, load_saved, python_object
from mdpkit.errors import ArgumentError, Error

if TYPE_CHECKING:
    from mdpkit.model.mdp import MDP

_PANEL = "Reading the policy's table"
POLICY_FORMS = (
    "A table of state and action (and probability or step), a saved policy or result, file.py:name, "
    "or the word random."
)


@dataclass(frozen=True)
class PolicySource:
    policy: Annotated[str, option(POLICY_FORMS, "FILE")]
    policy_column: Annotated[list[str] | None, option("As --column.", "OURS=YOURS", _PANEL)] = None
    policy_sheet: Annotated[str | None, option("As --sheet.", "NAME", _PANEL)] = None
    policy_encoding: Annotated[str | None, option("As --encoding.", "NAME", _PANEL)] = None
    policy_decimal: Annotated[str | None, option("As --decimal.", "MARK", _PANEL)] = None

    def open(self, mdp: "MDP | None") -> Any:
        """The policy, in a form that the verbs take. A table's labels are matched to the model's."""
        if self.policy == "random":
            return self.policy
        if not (is_python(self.policy) or is_saved_work(self.policy)):
            return self._read_table(mdp)
        from mdpkit.model.as_policy import unwrapped

        found = python_object(self.policy) if is_python(self.policy) else load_saved(self.policy)
        if hasattr(found, "is_terminal"):
            raise ArgumentError(f"{self.policy} is a model, not a policy. Solve it, and give the result.")
        if isinstance(found, Shown) and not hasattr(found, "policy"):
            raise ArgumentError(f"{self.policy} holds no policy: its type is {type(found).__name__}.")
        return unwrapped(found)

    def open_for(self, samples: Any, role: Literal["target", "behaviour"]) -> Any:
        """`open`, for an environment, a simulator or logs."""
        from mdpkit.experience.access import simulator_of

        simulator = simulator_of(samples)
        if self.policy == "own":
            if (own := simulator and getattr(simulator.mdp, role, None)) is None:
                raise ArgumentError("Only a counterexample, such as baird, has policies of its own.")
            return own
        return self.open(None if simulator is None else simulator.outline)

    def _read_table(self, mdp: "MDP | None") -> Any:
        from mdpkit.model.policy_table import read_policy

        table = TableOptions(self.policy_column, self.policy_sheet, self.policy_encoding, self.policy_decimal)
        known = () if mdp is None else (mdp.states, mdp.actions, mdp.is_terminal)
        try:
            return read_policy(Path(self.policy), *known, **table.reading())
        except Error as error:
            raise ArgumentError(in_options(str(error), set(vars(table)), "--policy-")) from None
