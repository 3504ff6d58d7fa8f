"""Times every public feature on a small input, a large one, and ten times that, and checks each answer.

python benchmarks/features.py [--cpu] [PATTERN...]

A pattern is a regular expression for "section: case", such as "^logs" or "plot|report". With --cpu the clock
is processor time, for a machine that is doing other work. The exit status is 1 if an answer is wrong, a case
is cut off, or a public name or a command has no case. It needs Linux, and the extra `test`.
"""

import argparse
import contextlib
import ctypes
import gc
import os
import pkgutil
import re
import signal
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

import numba.core.event
from feature_cases.case import CASES
from racing import duration, heading, resident, row

import mdpkit as mk
import mdpkit.cli

SECTIONS = "building", "planning", "learning", "logs", "outputs", "commands"
RECORDS = {"Objective", "Trial", "problems"}  # public names that do no work
CUT_OFF = 30  # seconds for one call
SECONDS_OF_REPEATS = 0.15
DOUBTFUL_GROWTH = 15  # worth a second call: a virtual machine is slow to hand out memory it has not used


class CutOff(BaseException):
    pass


def processor_time():
    return time.process_time() + sum(os.times()[2:4])


def lap(case, size, clock):
    """One checked call: its seconds, the memory that it added, and whether it compiled."""
    given = case.given(size)

    def watch(*_):
        if clock() - start > CUT_OFF:
            raise CutOff

    signal.signal(signal.SIGALRM, watch)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = resident("VmRSS")
    with numba.core.event.install_recorder("numba:compile") as compiled:
        signal.setitimer(signal.ITIMER_REAL, 1, 1)
        try:
            start = clock()
            answer = case.call(given)
            seconds = clock() - start
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    peak = resident("VmHWM") - before
    assert case.check(answer, given), "wrong answer"
    return seconds, peak, bool(compiled.buffer)


def measure(case, size, clock, *, first):
    """The least time of a few calls, and the most memory. A case's first call also imports and loads."""
    gc.collect()
    gc.freeze()  # so that collections do not walk the other cases' inputs
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    laps = [lap(case, size, clock)]
    if laps[0][2] or (first and case.warms_up):
        laps = [lap(case, size, clock)]
    while sum(seconds for seconds, *_ in laps) < SECONDS_OF_REPEATS and len(laps) < 5:
        laps.append(lap(case, size, clock))
    return min(seconds for seconds, *_ in laps), max(peak for _, peak, _ in laps)


def run(case, clock):
    """Prints the case's row, and returns whether it passed."""
    sizes, times = (case.small, case.large, 10 * case.large) if case.large else (case.small,), []
    try:
        for size in sizes:
            seconds, peak = measure(case, size, clock, first=not times)
            if len(times) == 2 and DOUBTFUL_GROWTH * times[1] < seconds < 2:
                seconds = min(seconds, lap(case, size, clock)[0])
            times.append(seconds)
    except (CutOff, Exception) as error:
        if not isinstance(error, CutOff):
            traceback.print_exc()
        verdict = f"over {CUT_OFF} s" if isinstance(error, CutOff) else "FAILED"
        row(case.name, f"{size:,} {case.unit}s", *map(duration, times), f"**{verdict}**")
        return False
    if not case.large:
        row(case.name, "one size", duration(seconds), *[""] * 5)
        return True
    each = f"{1e9 * seconds / size:,.0f} ns"
    memory = f"{max(peak, 0) / 1e6:,.0f} MB" if case.warms_up else ""
    inputs = f"{case.small:,} / {case.large:,} {case.unit}s"
    row(case.name, inputs, *map(duration, times), f"{times[2] / times[1]:.1f}×", each, memory)
    return True


def uncovered():
    """The public names and commands that no case has in its name."""
    names = [name for name in (*dir(mk), *dir(mk.problems)) if not name.endswith("Error")]
    names += [f"MDP.{name}" for name in vars(mk.MDP) if name.startswith("from_") and name != "from_stored"]
    commands = [module.name for module in pkgutil.iter_modules(mdpkit.cli.__path__)]
    names += [f"mdpkit {command}" for command in commands if not command.startswith("_")]
    named = "\n".join(case.name for case in CASES)
    return [name for name in names if name not in RECORDS and not re.search(rf"\b{name}\b", named)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("patterns", nargs="*")
    options = parser.parse_args()
    clock = processor_time if options.cpu else time.perf_counter
    columns = "Case", "Small / large", "Small", "Large", "10× large", "Growth", "Each, at 10×", "Memory"
    passed = True
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for section in SECTIONS:
            earlier = len(CASES)
            import_module(f"feature_cases.{section}")
            wanted = re.compile("|".join(options.patterns))
            chosen = [case for case in CASES[earlier:] if wanted.search(f"{section}: {case.name}")]
            if chosen:
                heading(section.capitalize(), *columns)
            passed &= all([run(case, clock) for case in chosen])  # noqa: C419
    if missing := uncovered():
        print(f"\nNo case covers: {', '.join(missing)}")
    return 0 if passed and not missing else 1


if __name__ == "__main__":
    sys.exit(main())
