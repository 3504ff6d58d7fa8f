"""QuantEcon, Storm and mdpsolver behind one interface: `load` a model, then run any of `settings`."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix, hstack, vstack

TOL = 1e-6


class QuantEcon:
    settings = ("mpi 5", "mpi 20", "pi", "mpi 2", "mpi 100")

    def load(self, pairs):
        from quantecon.markov import DiscreteDP

        rows, states = pairs.transitions.shape
        if pairs.transitions.nnz == rows * states and rows == states * (pairs.actions.max() + 1):
            rewards = pairs.rewards.reshape(states, -1)
            transitions = pairs.transitions.data.reshape(states, -1, states)
            self.model = DiscreteDP(rewards, transitions, pairs.discount)
        else:
            self.model = DiscreteDP(pairs.rewards, pairs.transitions, pairs.discount, *pairs[:2])

    def solve(self, setting, tol=TOL):
        method, _, sweeps = setting.partition(" ")
        return self.model.solve(method, epsilon=2 * tol, max_iter=10**6, k=int(sweeps or 20)).v


class Storm:
    """Storm has total rewards of one sign, so a discount becomes a jump to a goal."""

    settings = ("sound", "pi")

    def load(self, pairs):
        import stormpy
        from stormpy import datastructures, models

        rows, self.states = pairs.transitions.shape
        matrix, rewards, goals, self.offset, self.sign = (
            pairs.transitions,
            pairs.rewards,
            pairs.terminal,
            0,
            1,
        )
        first, self.leak = np.searchsorted(pairs.states, np.arange(self.states)), (1 - pairs.discount) or 1e-3
        if pairs.discount < 1:
            jump = csr_matrix(np.full((rows, 1), 1 - pairs.discount))
            loop = csr_matrix(([1.0], ([0], [self.states])))
            matrix = vstack([hstack([pairs.discount * matrix, jump]), loop], format="csr")
            self.offset, goals = rewards.min() / (1 - pairs.discount), [self.states]
            rewards, first = np.append(rewards - rewards.min(), 0), np.append(first, rows)
        elif rewards.max() <= 0:
            rewards, self.sign = -rewards, -1
        builder = datastructures.SparseMatrixBuilder[float](
            rows=matrix.shape[0],
            columns=matrix.shape[1],
            entries=matrix.nnz,
            has_custom_row_grouping=True,
            row_groups=len(first),
        )
        entries = matrix.tocoo()
        builder.add_next_values(
            entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), first.tolist()
        )
        labels = models.StateLabeling(len(first))
        for name, members in ("init", [0]), ("goal", goals):
            labels.add_label(name)
            for state in members:
                labels.add_label_to_state(name, int(state))
        paid = models.SparseRewardModel[float](optional_state_action_reward_vector=rewards.tolist())
        self.model = models.SparseMdp[float](
            models.SparseModelComponents[float](builder.build(), labels, {"paid": paid})
        )
        self.question = stormpy.parse_property(f'R{"max" if self.sign > 0 else "min"}=? [F "goal"]')

    def solve(self, setting):
        import stormpy
        from stormpy import environments

        environment = environments.sound() if setting == "sound" else environments.Environment()
        solver = environment.solver().min_max()
        solver.precision, solver.relative_termination_criterion = stormpy.Rational(TOL), False
        if setting == "pi":
            solver.method = environments.MinMaxMethod.POLICY_ITERATION
            environment.solver().native().precision = stormpy.Rational(TOL * self.leak)
        result = stormpy.model_checking(self.model, self.question, environment=environment)
        return lambda: self.sign * np.array([*map(result.get_value, range(self.states))]) + self.offset


class MdpSolver:
    settings = ("mpi", "pi", "vi")

    def load(self, pairs):
        matrix = pairs.transitions
        first = np.searchsorted(pairs.states, np.arange(matrix.shape[1] + 1)).tolist()

        def grouped(items, starts):
            return [items[lo:hi] for lo, hi in pairwise(starts)]

        starts = matrix.indptr.tolist()
        self.description = {
            "discount": min(pairs.discount, 0.999999),
            "rewards": grouped(pairs.rewards.tolist(), first),
            "tranMatProbs": grouped(grouped(matrix.data.tolist(), starts), first),
            "tranMatColumns": grouped(grouped(matrix.indices.tolist(), starts), first),
        }
        self.reset()

    def reset(self):
        """A solved model would start its next solve from its last answer."""
        import mdpsolver

        self.model = mdpsolver.model()
        self.model.mdp(**self.description)

    def solve(self, setting, criterion="discounted"):
        self.model.solve(algorithm=setting, tolerance=TOL, criterion=criterion)
        return lambda: np.array(self.model.getValueVector())


PEERS = {"QuantEcon": QuantEcon, "Storm": Storm, "mdpsolver": MdpSolver}
