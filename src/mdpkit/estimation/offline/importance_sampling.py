"""Importance sampling."""

from dataclasses import dataclass

from mdpkit.estimation.offline.answer import Answer, LogMethod
from mdpkit.estimation.offline.question import Question
from mdpkit.estimation.offline.weighting import basis_of, by_episode, by_step, final_health, health


@dataclass(frozen=True, kw_only=True)
class ImportanceSampling(LogMethod):
    """Weights each logged return by how much likelier the policy is to have played it.

    It needs no Markov state, but its spread grows exponentially with the number of steps. `weighted` divides
    by the mean weight, which trades a small bias for much less spread. `per_decision` weights each reward by
    the steps up to it only.
    """

    weighted: bool = False
    per_decision: bool = False

    def answer(self, question: Question) -> Answer:
        read, check = (by_step, health) if self.per_decision else (by_episode, final_health)
        reading = read(question, weighted=self.weighted)
        return Answer(reading=reading, basis=basis_of(reading), health=check(question))
