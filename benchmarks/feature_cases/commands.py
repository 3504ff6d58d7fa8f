"""The command line. Each call is a whole new process."""

import shlex
import subprocess
import sys
from functools import cache

import mdpkit as mk
from feature_cases import families as f
from feature_cases.case import ONE_SIZE, case, states, steps
from feature_cases.logs import offers


@cache
def solution(n):
    return f.best(f.battery, n)


def offer_table(n):
    return f.at_random(f.shop, n).policy.to_frame()


def proposal(n):
    return offers(n)[1].to_frame()


def shop(n):
    return (
        f"{f.file_of(f.shop_table, n, 'csv')} --terminal bought --terminal left --start {f.HOME} --discount 1"
    )


def battery(n):
    return f.file_of(f.battery, n, "mdpkit")


def offered(n):
    return f"{shop(n)} --policy {f.file_of(offer_table, n, 'csv')}"


def logs(n):
    return f"{f.file_of(f.visits_table, n, 'csv')} --discount 1"


def leading(value):
    return f"{value:.6f}"[:4]


def run(given):
    ended = subprocess.run(
        [sys.executable, "-m", "mdpkit", *shlex.split(given[0])], capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def command(name, sizes, arguments, expected):
    """`expected` is text that the command must print, or a function of the size that gives it."""
    case(
        f"mdpkit {name}",
        sizes,
        lambda n: (f"{name.split(',')[0]} {arguments(n)}", expected(n) if callable(expected) else expected),
        run,
        lambda printed, given: given[1] in printed,
        warms_up=False,
    )


def shop_value(n):
    return leading(f.best(f.shop, n).start_value)


def battery_value(n):
    return leading(solution(n).start_value)


MODEL, LOGS = states(10_000), steps(100_000)
command("--help", ONE_SIZE, lambda n: "", "solve")
command("problems", ONE_SIZE, lambda n: "", dir(mk.problems)[0])
command("solve, csv", MODEL, shop, shop_value)
command("solve, an archive, --output", MODEL, lambda n: f"{battery(n)} --output best.csv", battery_value)
command("solve, --report", MODEL, lambda n: f"{battery(n)} --report best.html", battery_value)
command("evaluate", MODEL, offered, lambda n: leading(f.at_random(f.shop, n).start_value))
command("explain", MODEL, battery, "hold")
command("audit", MODEL, offered, shop_value)
command("sweep", states(100, 27), lambda n: f"{battery(n)} --low 0.9 --high 0.99", "0.9")
command(
    "simulate, --output", LOGS, lambda n: f"{shop(2000)} --episodes {n // 12} --output steps.csv", "pisodes"
)
command("export", MODEL, lambda n: f"{shop(n)} --output m.parquet --save m.mdpkit", "a valid model")
command("show, --plot", MODEL, lambda n: f"{f.file_of(solution, n, 'mdpkit')} --plot best.png", battery_value)
command("learn, a model", LOGS, lambda n: f"{shop(f.pages_for(n))} --steps {n}", "steps")
command("learn, logs", LOGS, logs, "spibb")
command("estimate, a model", LOGS, lambda n: f"{offered(f.pages_for(n))} --steps {n}", "95%")
command("estimate, logs", LOGS, lambda n: f"{logs(n)} --policy {f.file_of(proposal, n, 'csv')}", "95%")
command(
    "compare",
    (4, 10, "run"),
    lambda n: f"{shop(100)} --method q-learning,sarsa --seeds {n // 2} --steps 5000",
    "sarsa",
)
