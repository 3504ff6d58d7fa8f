"""Runs the command line, in this process or in its own."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from mdpkit.cli import main

COMMAND = [sys.executable, "-m", "mdpkit"]


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=refuse)

    @property
    def error(self):
        """The one message of a command that failed."""
        lines = [line for line in self.err.splitlines() if not line.startswith("Compiling")]
        assert (self.status, self.out, len(lines)) == (1, "", 1), self
        assert lines[0].startswith("Error: ")
        return lines[0]


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([*map(str, arguments)])
        except SystemExit as end:
            return Ran(end.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("The command did not exit.")


def run_process(*arguments, **options):
    ended = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    return Ran(ended.returncode, ended.stdout, ended.stderr)
