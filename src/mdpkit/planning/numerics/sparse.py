"""A model's transitions for SciPy."""

from typing import Any

import numpy as np

from mdpkit.model.dynamics import Dynamics, state_count


def transition_matrix(model: Dynamics) -> Any:
    """Sparse, pairs × states. A row falls short of 1 by the chance that the episode ends."""
    from scipy.sparse import csr_array

    arrays = model.probability, model.successor.astype(np.int64), model.row_start.astype(np.int64)
    return csr_array(arrays, shape=(len(model.end), state_count(model)))[model.row]
