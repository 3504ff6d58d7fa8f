"""Times whole processes: `mdpkit solve blackjack`, beside importing QuantEcon and solving two states.

python benchmarks/startup.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from racing import duration, heading, row

MDPKIT = [sys.executable, "-m", "mdpkit"]
QUANTECON = """
from quantecon.markov import DiscreteDP
model = DiscreteDP([[5, 10], [-1, -float("inf")]], [[(0.5, 0.5), (0, 1)], [(0, 1), (0.5, 0.5)]], 0.95)
print(model.solve().v)
"""
# The same two states, Puterman's Example 6.2.1.
TABLE = "state,action,next_state,probability,reward\n0,a,0,0.5,5\n0,a,1,0.5,5\n0,b,1,1,10\n1,a,1,1,-1\n"
JOBS = {
    "QuantEcon: import, and solve two states": ([sys.executable, "-c", QUANTECON], "-8.571"),
    "`mdpkit solve blackjack`": ([*MDPKIT, "solve", "blackjack"], "0.2960359046"),
    "`mdpkit solve` on those two states, as CSV": (
        [*MDPKIT, "solve", "two.csv", "--discount=0.95"],
        "-8.571",
    ),
    "`mdpkit solve FrozenLake-v1 --discount 1`": (
        [*MDPKIT, "solve", "FrozenLake-v1", "--discount=1"],
        "0.8235",
    ),
    "`mdpkit solve tandem_queue -p capacity=150`": (
        [*MDPKIT, "solve", "tandem_queue", "-p", "capacity=150"],
        "22,801",
    ),
    "`mdpkit --help`": ([*MDPKIT, "--help"], "solve"),
}
REPEATS = 3


def seconds(command, answer, folder, cache):
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    assert answer in ended.stdout, ended
    return time.perf_counter() - start


def main():
    heading("Start-up", "Process", "First ever run", f"Later runs, best of {REPEATS}")
    for name, job in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "two.csv").write_text(TABLE)
            first, *later = (seconds(*job, folder, f"{folder}/cache") for _ in range(1 + REPEATS))
        row(name, duration(first), duration(min(later)))


if __name__ == "__main__":
    main()
