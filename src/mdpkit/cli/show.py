"""mdpkit show."""

from typing import Annotated

import typer

from mdpkit._shown import Shown
from mdpkit.cli._outputs import KIND_OPTION, Outputs, PictureOptions
from mdpkit.cli._sources import load_saved
from mdpkit.cli._terminal import working
from mdpkit.errors import ArgumentError


def show(
    file: Annotated[str, typer.Argument(metavar="FILE", help="What --save wrote.")],
    outputs: Outputs,
    picture: PictureOptions,
    plot_kind: Annotated[str | None, KIND_OPTION] = None,
) -> None:
    """Show a saved result again, or write its table, picture or page, without repeating the work."""
    with working():
        outputs.check(file, plot_kind=plot_kind)
        result = load_saved(file)
        if not isinstance(result, Shown):
            raise ArgumentError(f"{file} holds no result: its type is {type(result).__name__}.")
        view = picture.view(None, outputs)
    outputs.deliver(result, file, plot_kind, **view)
