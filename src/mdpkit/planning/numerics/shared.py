"""The backup for one rank's share of a stored model."""

from mdpkit._jit import Codes, Floats
from mdpkit._ranks import ranks
from mdpkit.model.share import Share
from mdpkit.planning.numerics.bellman import Bellman, Step
from mdpkit.planning.numerics.chain import PolicyChain


class SharedBellman(Bellman):
    """Whatever a method decides by is the same on every rank, so that all take the same steps."""

    whole = False

    def __init__(self, part: Share, discount: float) -> None:
        super().__init__(part.dynamics, discount)
        self.own, self._pair_action, self._chain = (
            part.own,
            part.pair_action,
            PolicyChain(part.dynamics, own=part.own),
        )
        facts = self.rounding, self.reward_error, self.can_end, self._chain.work, self.work, self.pairs
        everyones = ranks().meet(facts)
        self.rounding, self.reward_error, can_end, sweep_work, work, _ = everyones.max(axis=0).tolist()
        self.can_end, self._chain.work, self.work = bool(can_end), int(sweep_work), int(work)
        self.pairs = self.states + int((everyones[:, -1] - self.states).sum())

    def actions_chosen(self) -> Codes:
        actions = self._pair_action.take(self.choice)
        self._share(actions)
        return actions

    def rewards_chosen(self, step: Step) -> Floats:
        rewards = super().rewards_chosen(step)
        self._share(rewards)
        return rewards

    def policy_chain(self) -> PolicyChain:
        return self._chain
