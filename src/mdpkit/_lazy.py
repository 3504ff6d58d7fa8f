"""Lets a package list and load its public names without importing what they need.

The `if TYPE_CHECKING:` block of its `__init__.py` is the one list of those names: type checkers read it as
imports, and this module reads it as text.
"""

import ast
import re
import sys
from functools import cache
from importlib import import_module
from pathlib import Path


def syntax_of(module: str) -> ast.Module:
    """The parsed text of one of mdpkit's modules or packages."""
    path = Path(__file__).parent.joinpath(*module.split(".")[1:])
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes())


def modules_defining(class_name: str) -> list[str]:
    """Those of mdpkit's own modules that define a class of this name, found without importing them."""
    root, definition = Path(__file__).parent, re.compile(rf"^class {re.escape(class_name)}\b", re.MULTILINE)
    found = (path for path in root.rglob("*.py") if definition.search(path.read_text("utf-8")))
    return [".".join(path.relative_to(root.parent).with_suffix("").parts) for path in found]


@cache
def exports(package: str) -> dict[str, str]:
    """Each public name, with the module that it comes from."""
    block = next(node for node in syntax_of(package).body if isinstance(node, ast.If))
    return {line.names[0].name: str(line.module) for line in block.body if isinstance(line, ast.ImportFrom)}


def load_export(package: str, name: str) -> object:
    """What the package's `__getattr__` returns."""
    if name == "__all__":
        return sorted(exports(package))
    module = exports(package).get(name)
    if module is None:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    value = import_module(f"{package}.{name}") if module == package else getattr(import_module(module), name)
    setattr(sys.modules[package], name, value)
    return value
