"""Grid worlds. A state is (row, column), counted from the top left."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mdpkit._checks import number, one_of, whole_number
from mdpkit._jit import Codes, Flags
from mdpkit.errors import ArgumentError
from mdpkit.model.labels import ArrayLabels
from mdpkit.model.mdp import MDP
from mdpkit.problems._build import build, check_size

MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
_AHEAD_AND_SIDEWAYS = (np.arange(4)[:, None] + np.array([0, -1, 1])) % 4
_NAMES = ("row", "column")


def _targets(free: Flags) -> Codes:
    """[free cells, moves, 3] the cell ahead and those to either side. Walls and edges turn a move back."""
    own = np.arange(np.count_nonzero(free), dtype=np.int32)
    padded = np.full(np.add(free.shape, 2), -1, np.int32)
    padded[1:-1, 1:-1][free] = own
    beside = np.stack(
        [np.roll(padded, np.negative(move), (0, 1))[1:-1, 1:-1][free] for move in MOVES.values()]
    )
    targets: Codes = np.where(beside < 0, own, beside).T.take(_AHEAD_AND_SIDEWAYS, axis=1)
    return targets


def _chances(slip: float) -> list[float]:
    slip = number(slip, "slip", 0, 1)
    return [1 - slip, slip / 2, slip / 2]


def _read_map(layout: str) -> NDArray[np.str_]:
    rows = re.findall(r"[^/\n]+", re.sub(r"[^\S\n]", "", layout)) if isinstance(layout, str) else []
    if not set("".join(rows)) - {"#"}:
        raise ArgumentError(f"layout is {layout!r}; it must be a map with a free cell, such as 'S.#/..G'.")
    for count, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise ArgumentError(
                f"Row {count} of the map has {len(row)} cells but row 1 has {len(rows[0])}. Make them equal."
            )
    return np.array(rows).view("U1").reshape(len(rows), -1)


def gridworld(
    layout: str = "S..#./.#.../...#G",
    *,
    terminal: str = "G",
    step_reward: float = -1.0,
    rewards: Mapping[str, float] | None = None,
    bump_reward: float | None = None,
    slip: float = 0.0,
    resets: str = "",
    jumps: Mapping[str, tuple[str, float]] | None = None,
) -> MDP:
    """A grid world from a text map: # is a wall, S a start, G the goal, and any other character floor.

    Rows end with a new line or "/"; spaces are ignored. A move pays `step_reward`, or else the `rewards`
    entry of the character moved onto, or `bump_reward` if it hits a wall. It goes sideways with chance
    `slip`. The characters in `terminal` end the episode, and those in `resets` send back to the first S.
    With jumps={"A": ("a", 10)}, any move from A lands on a and pays 10. The objective is discount 1 if the
    map has a terminal cell, and otherwise discount 0.9.
    """
    grid = _read_map(layout)
    free = grid != "#"
    cells, successor = grid[free], _targets(free)

    def marked(mark: str, name: str) -> Flags:
        found: Flags = cells == str(mark)
        if not found.any():
            raise ArgumentError(f"{name} needs a cell {mark!r}, but the map has none.")
        return found

    for name, marks in ("rewards", rewards), ("jumps", jumps):
        if not isinstance(marks, Mapping | None):
            raise ArgumentError(f"{name} is {marks!r}; it must be a mapping whose keys are cells of the map.")
    reward = np.full(successor.shape, number(step_reward, "step_reward"))
    bumps = successor == np.arange(len(cells))[:, None, None]
    for mark, amount in (rewards or {}).items():
        reward[marked(mark, "rewards")[successor] & ~bumps] = number(amount, f"The reward of {mark!r}")
    if bump_reward is not None:
        reward[bumps] = number(bump_reward, "bump_reward")
    for mark, jump in (jumps or {}).items():
        if not isinstance(jump, tuple | list) or len(jump) != 2:
            raise ArgumentError(f"The jump from {mark!r} is {jump!r}; it must be (cell, reward).")
        successor[marked(mark, "jumps")] = marked(jump[0], "jumps").argmax()
        reward[marked(mark, "jumps")] = number(jump[1], f"The reward of the jump from {mark!r}")
    kept = np.ones(len(cells), np.bool_)
    for mark in str(resets):
        successor[marked(mark, "resets")[successor]] = marked("S", "resets").argmax()
        kept &= cells != mark
    ends = np.zeros(len(cells), np.bool_)
    for mark in str(terminal) if terminal != "G" or "G" in cells else "":
        ends |= marked(mark, "terminal")
    starts = (cells == "S")[kept]
    return build(
        ArrayLabels(np.argwhere(free)[kept]),
        MOVES,
        (kept.cumsum() - 1)[successor[kept]],
        _chances(slip),
        reward[kept],
        terminal=np.flatnonzero(ends[kept]).tolist(),
        start=starts / starts.sum() if starts.any() else None,
        component_names=_NAMES,
    ).with_objective(discount=1 if ends.any() else 0.9)


def jump_gridworld() -> MDP:
    """Sutton and Barto's 5×5 grid world, where two cells jump elsewhere for a prize."""
    jumps = {"A": ("a", 10.0), "B": ("b", 5.0)}
    return gridworld("SA.B./...../...b./...../.a...", step_reward=0, bump_reward=-1, jumps=jumps)


def corner_gridworld(size: int = 4) -> MDP:
    """Sutton and Barto's 4×4 grid world: reach either of two opposite corners, from anywhere."""
    size = whole_number(size, "size", 2)
    check_size(size, size, 12)
    cells = "G" + "S" * (size * size - 2) + "G"
    return gridworld("/".join(cells[row * size : (row + 1) * size] for row in range(size)))


def russell_norvig(*, step_reward: float = -0.04, slip: float = 0.2, edition: Literal[3, 4] = 3) -> MDP:
    """Russell and Norvig's slippery 4×3 world, with exits worth +1 and −1.

    The step into an exit also pays `step_reward` in the third edition, but not in the fourth.
    """
    last_step = number(step_reward, "step_reward") if one_of(edition, "edition", (3, 4)) == 3 else 0.0
    exits = {"+": last_step + 1, "-": last_step - 1}
    return gridworld("...+/.#.-/S...", terminal="+-", step_reward=step_reward, rewards=exits, slip=slip)


def cliff_walking(rows: int = 4, columns: int = 12, *, slip: float = 0.0) -> MDP:
    """Walk along a cliff to the goal. A step costs 1; a fall costs 100 and leads back to the start."""
    rows, columns = whole_number(rows, "rows", 2), whole_number(columns, "columns", 3)
    check_size(rows, columns, 12)
    layout = ("." * columns + "/") * (rows - 1) + "S" + "C" * (columns - 2) + "G"
    return gridworld(layout, rewards={"C": -100}, resets="C", slip=slip)


def maze(size: int = 20, *, walls: float = 0.2, slip: float = 0.2, seed: int = 0) -> MDP:
    """A slippery square grid with random walls. Each step to the bottom right corner pays −1.

    `walls` is the share of walled cells. The states are the largest connected set of free cells. Its first
    is the start and its last the goal, so a corner that is walled in gives way to a cell near it.
    """
    from scipy.ndimage import label

    size = whole_number(size, "size", 2)
    check_size(size, size, 12)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    free = rng.random((size, size)) >= number(walls, "walls", 0, 1)
    free[:3, :3] = free[-3:, -3:] = True
    regions, _ = label(free)
    free = regions == 1 + np.bincount(regions[free])[1:].argmax()
    cells = ArrayLabels(np.argwhere(free))
    return build(
        cells, MOVES, _targets(free), _chances(slip), -1.0, terminal=[len(cells) - 1], component_names=_NAMES
    ).with_objective(discount=0.999)
