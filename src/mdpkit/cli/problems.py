"""mdpkit problems."""

import ast
import textwrap
from typing import Annotated

import typer

from mdpkit._lazy import exports, syntax_of
from mdpkit.cli._outputs import print_json
from mdpkit.cli._settings import did_you_mean, option
from mdpkit.cli._terminal import say, show_table
from mdpkit.errors import ArgumentError
from mdpkit.report.content import Table


def problems(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Describe this problem in full.")] = None,
    as_json: Annotated[bool, option("Print the list as JSON.", None, None, "--json")] = False,
) -> None:
    """List the ready-made problems, or describe one."""
    known = exports("mdpkit.problems")
    name = name and name.replace("-", "_")
    if name and name not in known:
        raise ArgumentError(f"There is no problem {name!r}.{did_you_mean(name, known)}")
    found = {each: _describe(each, known[each]) for each in ([name] if name else sorted(known))}
    if as_json:
        print_json(
            {each: {"description": text, "parameters": defaults} for each, (text, defaults) in found.items()}
        )
    elif name:
        text, defaults = found[name]
        for paragraph in text.split("\n\n"):
            for line in *textwrap.wrap(paragraph, 79), "":
                say(line)
        if defaults:
            show_table(Table(["--param", "default"], [*map(list, defaults.items())]))
    else:
        rows = [[each, text.partition("\n")[0]] for each, (text, _) in found.items()]
        show_table(Table(["", ""], rows, caption="`mdpkit problems NAME` lists a problem's parameters."))


def _describe(name: str, module: str) -> tuple[str, dict[str, str]]:
    """A problem's docstring and defaults, read from its text so as to load no numeric library."""
    function = next(
        node for node in syntax_of(module).body if isinstance(node, ast.FunctionDef) and node.name == name
    )
    given = function.args
    pairs = zip([*given.args, *given.kwonlyargs], [*given.defaults, *given.kw_defaults], strict=True)
    defaults = {parameter.arg: str(ast.literal_eval(default)) for parameter, default in pairs if default}
    return ast.get_docstring(function) or "", defaults
