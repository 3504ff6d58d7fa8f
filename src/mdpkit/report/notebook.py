"""How a result displays in a notebook."""

from typing import Any

from mdpkit.report.content import presenter
from mdpkit.report.page import templates


def as_html(result: Any) -> str:
    """The short answer and the first rows. It takes the notebook's own colours."""
    return templates().get_template("notebook.html").render(summary=presenter(result).summarise(result))
