import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import polars as pl
import pytest

import mdpkit as mk

HOSTILE = ["<script>document.title='ran'</script>", '"><img src=x>', r"$\oops$ {{7*7}}", "日本語\x1b\u202e"]
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


def page_of(result, folder, **options):
    result.report(folder / "page.html", **options)
    return (folder / "page.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def picture_texts(page):
    pictures = [
        ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,([^"]*)', page)
    ]
    return {text for picture in pictures for text in picture.itertext()}


@pytest.fixture(scope="module")
def hostile():
    """A ring whose states and actions are all markup."""
    rows = [
        (state, action, HOSTILE[(at + move) % 4], 1.0, float(at * (1 - move) ** 2))
        for at, state in enumerate(HOSTILE)
        for move, action in enumerate(HOSTILE[:2])
    ]
    frame = pl.DataFrame(rows, ["state", "action", "next_state", "probability", "reward"], orient="row")
    return mk.MDP.from_table(frame).with_start(HOSTILE[0]).with_objective(discount=0.9)


def test_the_answer_comes_first_and_close_calls_are_the_explanations(tmp_path):
    solution = mk.solve(mk.problems.forest(80), mk.ValueIteration())
    page = page_of(solution, tmp_path, title="The wood")
    assert re.findall("<h2>(.*)</h2>", page) == ["Policy", "Values", "Close calls", "Convergence"]
    assert page.count("<img") == 3
    assert words(page).index(f"{solution.start_value:.5f}"[:-1]) < words(page).index("The policy takes")
    explanation = solution.explain()
    closest = explanation.close_calls(1)[0]
    assert f"closest call is in state {closest}." in words(page)
    assert f"loses {explanation.deviation_cost[closest]:.4g}." in words(page)


def test_ties_are_called_ties(tmp_path):
    # Of the 14 cells, only those in line with their nearest corner have one best move.
    text = words(page_of(mk.solve(mk.problems.corner_gridworld()), tmp_path))
    assert "In 6 states the runner-up is a tie" in text


@pytest.mark.parametrize("verb", ["solve", "evaluate", "explain", "audit", "sweep", "simulate"])
def test_labels_stay_text(hostile, tmp_path, verb):
    policy = dict.fromkeys(HOSTILE, HOSTILE[0])
    result = {
        "solve": lambda: mk.solve(hostile),
        "evaluate": lambda: mk.evaluate(hostile, policy),
        "explain": lambda: mk.solve(hostile).explain(),
        "audit": lambda: mk.audit(hostile, policy),
        "sweep": lambda: mk.sweep_discount(hostile),
        "simulate": lambda: mk.simulate(hostile, policy, episodes=5),
    }[verb]()
    page = page_of(result, tmp_path, title=HOSTILE[1])
    for text in page, result._repr_html_():
        assert HOSTILE[0] in words(text)
        assert not re.search("<script|<img src=x|[\x1b\u202e]", text)
    assert verb == "simulate" or HOSTILE[2] in picture_texts(page)


def test_infinite_and_unknown_values_are_named(tmp_path):
    world = mk.problems.gridworld("..#SG")
    page = page_of(mk.solve(world), tmp_path)
    assert "tie -infinite" in words(page)
    assert " infinite" in picture_texts(page)
    assert "0 0 unknown" in words(page_of(mk.evaluate(world, {(0, 3): "right"}), tmp_path))


def test_the_size_of_a_page_does_not_grow_with_the_model(tmp_path):
    small, large = (len(page_of(mk.solve(mk.problems.forest(ages)), tmp_path)) for ages in (2000, 200_000))
    assert large < min(1.2 * small, 300_000)


def test_a_failed_report_leaves_the_older_page(tmp_path):
    (tmp_path / "page.html").write_text("older")
    with pytest.raises(mk.ArgumentError, match="no component 'x'"):
        page_of(mk.solve(mk.problems.gridworld()), tmp_path, rows="x")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("page.html", "older")]


PROBE = """<iframe src="page.html" width="380" height="800"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document;
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.title,
    drawn: [...page.images].map(image => image.naturalWidth > 0),
    fetched: frames[0].performance.getEntriesByType("resource").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    answer_in_view: page.querySelector("strong").getBoundingClientRect().bottom < 800,
    states: [...page.querySelectorAll("td:first-child")].map(cell => cell.innerText),
  });
};
</script>"""


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
def test_a_browser_as_narrow_as_a_phone_shows_the_page_and_runs_nothing(hostile, tmp_path):
    page_of(mk.solve(hostile, mk.ValueIteration()), tmp_path, title=HOSTILE[0])
    (tmp_path / "probe.html").write_text(PROBE)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        CHROMIUM,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1])) == {
        "title": f"Best policy: {HOSTILE[0]}",
        "drawn": [True, True],
        "fetched": 0,
        "overflow": 0,
        "answer_in_view": True,
        "states": [*HOSTILE[:3], r"日本語\x1b\u202e"],
    }
