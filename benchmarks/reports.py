"""Times plots and pages beside the solve, on small and million-state models.

python benchmarks/reports.py [MODEL...]
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from racing import duration, heading, row

import mdpkit as mk
from mdpkit.report.plots import write_plot

MODELS = {
    "forest": mk.problems.forest,
    "blackjack": mk.problems.blackjack,
    "maze": lambda: mk.problems.maze(1120),
    "garnet": lambda: mk.problems.garnet(10**6, 4, branching=5),
    "perishable": lambda: mk.problems.perishable(10, 3, demand=1.5, max_demand=4),
}


def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def measure(mdp, folder):
    """Each output begins from a solution that has computed nothing beyond its values."""
    solution, solving = timed(mk.solve, mdp)
    page, picture, times = folder / "page.html", folder / "plot.png", [solving]
    for show in mk.Solution._repr_html_, lambda it: write_plot(it, picture), lambda it: it.report(page):
        times.append(timed(show, replace(solution))[1])
    assert f"{solution.start_value:,.6f}"[:4] in page.read_text(encoding="utf-8")
    return times, page.stat().st_size


def main():
    heading(
        "Pictures and pages", "Model", "States", "Build", "Solve", "Notebook", "Plot", "Page", "Page size"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or MODELS:
            mdp, building = min((timed(MODELS[name]) for _ in range(2)), key=lambda lap: lap[1])
            laps = [measure(mdp, Path(folder)) for _ in range(2)]  # the first also loads and compiles
            times = map(min, zip(*(times for times, _ in laps), strict=True))
            row(
                name,
                f"{len(mdp.states):,}",
                *map(duration, [building, *times]),
                f"{laps[0][1] / 1000:.0f} kB",
            )


if __name__ == "__main__":
    main()
