"""Every script in examples/ runs at a small size, and draws something."""

import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest

SCRIPTS = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_an_example_draws_its_figure(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    try:
        example = runpy.run_path(str(script))
    except ModuleNotFoundError as error:
        if error.name.startswith("mdpkit"):
            raise
        pytest.skip(f"needs {error.name}")
    figure = example["main"](small=True)
    figure.canvas.draw()
    assert any(axes.has_data() for axes in figure.axes)
    assert np.ptp(figure.canvas.buffer_rgba()) > 0
    matplotlib.pyplot.close(figure)
