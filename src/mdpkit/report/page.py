"""Writes a result as one self-contained page."""

import base64
from functools import cache
from typing import TYPE_CHECKING, Any

from mdpkit import __version__, progress
from mdpkit.errors import ArgumentError, FileError
from mdpkit.files.paths import FilePath, as_path, replacing
from mdpkit.report.content import Picture, Table, check_options, presenter
from mdpkit.report.text import printable

if TYPE_CHECKING:
    from jinja2 import Environment


def write_report(result: Any, path: FilePath, *, title: str | None = None, **options: Any) -> None:
    """Write the page, whole or not at all. `title` names the model; the options choose what pictures show."""
    if as_path(path).suffix.lower() not in (".html", ".htm"):
        raise FileError(f"Cannot write a report to {path}. End the name in .html.")
    if "kind" in options:
        raise ArgumentError("A report chooses its own pictures: kind is for plot.")
    present = presenter(result)
    check_options(present.sections, options, "report")
    with replacing(path) as file:
        progress.report("Writing the report")
        summary, sections = present.summarise(result), present.sections(result, **options)
        page = templates().get_template("page.html")
        file.write(
            page.render(subject=title, summary=summary, sections=sections, version=__version__).encode()
        )


@cache
def templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=PackageLoader("mdpkit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["picture"] = lambda block: isinstance(block, Picture)
    environment.filters["data_address"] = _data_address
    return environment


def _data_address(picture: Picture) -> str:
    from mdpkit.report.plots import render

    return "data:image/svg+xml;base64," + base64.b64encode(render(picture.draw, "svg")).decode()
