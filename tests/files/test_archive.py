import dataclasses
import datetime
import enum
import importlib
import io
import json
import math
import os
import pkgutil
import subprocess
import sys
import zipfile
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from model_contents import outcomes_of, rows_of

import mdpkit as mk
from mdpkit._lazy import modules_defining
from mdpkit.files.paths import replacing
from mdpkit.files.storable import _registered

VERSION_1 = Path(__file__).parent / "version_1"


def machine():
    """What the files of version 1 were made from."""
    table = {
        ("good", "run"): [(0.75, "good", 0), (0.25, ("worn", 1), 4)],
        (("worn", 1), "run"): [(0.5, ("worn", 1), 2), (0.25, 7, 20), (0.25, None, 4)],
        (("worn", 1), "fix"): [(1, "good", 3)],
    }
    return mk.MDP.from_function(
        lambda state, action: table[state, action],
        actions=lambda state: [action for at, action in table if at == state],
        start="good",
        terminal=[7],
        sense="cost",
    ).with_objective(discount=0.5)


def reloaded(value, folder):
    value.save(folder / "saved.mdpkit")
    return mk.load(folder / "saved.mdpkit")


def with_labels(labels):
    return mk.MDP.from_function(lambda state, action: [(1, state, 0)], actions=[0], states=labels)


def test_files_of_version_1_open():
    mdp, policy, solution = (
        mk.load(VERSION_1 / f"{name}.mdpkit") for name in ("model", "policy", "solution")
    )
    for model in mdp, solution.mdp:
        assert (outcomes_of(model), rows_of(model)) == (outcomes_of(machine()), rows_of(machine()))
        assert (list(model.states), model.terminal) == (["good", 7, ("worn", 1)], [7])
        assert (model.sense, model.objective) == ("cost", mk.Objective(discount=0.5))
    assert policy.probabilities(("worn", 1)) == {"run": 0.25, "fix": 0.75}
    # good = 1 + (3 good + worn) / 8 and worn = 3 + good / 2
    assert solution.values == pytest.approx([22 / 9, 0, 38 / 9], abs=1e-12)
    assert solution.start_value == pytest.approx(mk.solve(mdp).start_value)
    assert (solution.policy(("worn", 1)), solution.method) == ("fix", mk.PolicyIteration())
    assert 0 < solution.error_bound < 1e-8


@pytest.mark.parametrize(
    "make", [machine, mk.problems.blackjack, lambda: mk.MDP.from_gymnasium("FrozenLake-v1")]
)
def test_a_model_comes_back_to_the_last_bit(tmp_path, make):
    mdp = make()
    loaded = reloaded(mdp, tmp_path)
    assert loaded.to_frame().drop("probability").equals(mdp.to_frame().drop("probability"))
    assert outcomes_of(loaded) == outcomes_of(mdp)
    assert (loaded.objective, loaded.states.component_names) == (mdp.objective, mdp.states.component_names)
    assert np.array_equal(loaded.start_distribution, mdp.start_distribution)
    assert np.array_equal(mk.solve(loaded, horizon=9).values, mk.solve(mdp, horizon=9).values)


@pytest.mark.parametrize("objective", [{}, {"discount": 1}, {"horizon": 3}, {"average": True}])
def test_results_come_back(tmp_path, objective):
    mixed = {"good": "run", ("worn", 1): {"run": 0.5, "fix": 0.5}}
    for result in mk.solve(machine(), **objective), mk.evaluate(machine(), mixed, **objective):
        loaded = reloaded(result, tmp_path)
        assert type(loaded) is type(result)
        assert loaded.to_frame().equals(result.to_frame())
        assert np.array_equal(loaded.q, result.q)
        for name in "error_bound", "method", "objective", "iterations", "history", "start_value":
            assert getattr(loaded, name) == getattr(result, name)
        assert not loaded.values.flags.writeable


class Move(enum.Enum):
    UP = object()


class Level(enum.IntEnum):
    HIGH = 70


class Cell(NamedTuple):
    row: int
    move: Move


@dataclasses.dataclass(frozen=True, slots=True)
class Stock:
    units: tuple
    level: Level


OWN = [Move.UP, Level.HIGH, Cell(1, Move.UP), Stock((1, 2), Level.HIGH)]
PLAIN = ["1", 1, 2.0, False, math.inf, 2**80, b"\xff", "\ud800", (), (1, ("a", None)), frozenset([1, "a"])]
PLAIN += [Fraction(1, 3), Decimal("0.10"), datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3), 1j]


@pytest.mark.parametrize(
    "labels", [PLAIN, OWN, [5, -1], [(1, 2), (0, 0)], [(1,), (2,)], [True, False], range(3)]
)
def test_labels_come_back_with_their_types(tmp_path, labels):
    loaded = list(reloaded(with_labels(labels), tmp_path).states)
    assert loaded == list(labels)
    assert list(map(type, loaded)) == list(map(type, labels))


def test_labels_whose_class_is_gone_come_back_as_stand_ins(tmp_path, monkeypatch):
    with_labels(OWN).save(tmp_path / "own.mdpkit")
    monkeypatch.delitem(sys.modules, __name__)
    mdp = mk.load(tmp_path / "own.mdpkit")
    move, level, cell, stock = mdp.states
    assert (str(move), level, cell.row, cell.move, stock.units, stock.level.name) == (
        "Move.UP",
        70,
        1,
        move,
        (1, 2),
        "HIGH",
    )
    assert reloaded(mdp, tmp_path).states == mdp.states
    assert __name__ not in sys.modules


def test_a_fresh_process_knows_every_class_in_a_result():
    script = "import sys, mdpkit; print(mdpkit.load(sys.argv[1]).policy('good'))"
    command = [sys.executable, "-c", script, VERSION_1 / "solution.mdpkit"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "run\n"


def test_the_same_work_gives_the_same_bytes(tmp_path):
    for name in "ab":
        machine().save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_failed_write_leaves_the_older_file_and_nothing_else(tmp_path, monkeypatch):
    for name in "kept.mdpkit", "kept.csv":
        (tmp_path / name).write_text("older")
    with pytest.raises(mk.FileError, match="object cannot be stored"):
        with_labels([object()]).save(tmp_path / "kept.mdpkit")

    def interrupted():
        with replacing(tmp_path / "kept.csv") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for write, name in (machine().save, "kept.mdpkit"), (machine().to_table, "kept.csv"):
        with pytest.raises(mk.FileError, match="No space left"):
            write(tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "kept.mdpkit": "older",
        "kept.csv": "older",
    }


def test_a_write_keeps_permissions_and_links(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    machine().save(tmp_path / "link")
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
    assert mk.load(tmp_path / "private").terminal == [7]
    with pytest.raises(mk.FileError, match="folder does not exist"):
        machine().save(tmp_path / "absent" / "model.mdpkit")


def test_a_truncated_or_altered_file_is_never_misread(tmp_path):
    whole, path = (VERSION_1 / "model.mdpkit").read_bytes(), tmp_path / "model.mdpkit"
    expected = outcomes_of(machine())
    for at in range(0, len(whole), 23):
        path.write_bytes(whole[:at])
        with pytest.raises(mk.FileError, match="cut short or damaged"):
            mk.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x21]) + whole[at + 1 :])
        try:
            found = outcomes_of(mk.load(path))
        except mk.FileError:
            continue
        assert found == expected


def test_foreign_files(tmp_path):
    machine().to_table(tmp_path / "table.csv")
    machine().to_table(tmp_path / "table.xlsx")
    np.savez(tmp_path / "arrays.npz", values=[1])
    for path in tmp_path.iterdir():
        with pytest.raises(mk.FileError, match="is not an mdpkit archive"):
            mk.load(path)


def edited(folder, edit):
    """The fixture's model after `edit(manifest, members)`."""
    with zipfile.ZipFile(VERSION_1 / "model.mdpkit") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["mdpkit.json"])
    edit(manifest, members)
    with zipfile.ZipFile(folder / "edited.mdpkit", "w") as archive:
        for name, content in (members | {"mdpkit.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return folder / "edited.mdpkit"


def test_a_newer_file_or_an_unknown_class_asks_for_an_upgrade(tmp_path):
    with pytest.raises(mk.FileError, match=r"format version 99.*Upgrade mdpkit"):
        mk.load(edited(tmp_path, lambda manifest, _: manifest.update(version=99)))
    with pytest.raises(mk.FileError, match=r"holds a 'Future'.*Upgrade mdpkit"):
        mk.load(edited(tmp_path, lambda manifest, _: manifest["objects"][-1].update({"class": "Future"})))


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("successor", lambda array: array + 3),
        ("probability", lambda array: array / 2),
        ("pair_row", lambda array: array[1:]),
        ("row_start", lambda array: array[::-1]),
        ("pair_reward", lambda array: array * np.nan),
        ("pair_reward", lambda array: array.astype(object)),
        ("outcome_successor", lambda array: array - 5),
    ],
)
def test_arrays_that_are_no_model_are_refused(tmp_path, field, change):
    def edit(manifest, members):
        name, file = f"arrays/{manifest['objects'][-1]['fields'][field]['array']}.npy", io.BytesIO()
        np.save(file, change(np.load(io.BytesIO(members[name]))))
        members[name] = file.getvalue()

    with pytest.raises(mk.FileError, match="damaged"):
        mk.load(edited(tmp_path, edit))


def test_a_fresh_process_finds_every_class_that_can_be_stored():
    for module in pkgutil.walk_packages(mk.__path__, "mdpkit."):
        importlib.import_module(module.name)
    known = {
        name: cls.__module__ for name, cls in _registered.items() if cls.__module__.startswith("mdpkit.")
    }
    assert len(known) > 30
    assert all(module in modules_defining(name) for name, module in known.items())


def test_a_policy_whose_class_is_not_public_opens_in_a_fresh_process(tmp_path):
    forest = mk.problems.forest()
    logs = mk.Logs.collect(forest.env(), lambda _: {"wait": 0.5, "cut": 0.5}, episodes=20, max_steps=20)
    policy = mk.learn(logs, discount=0.9).policy
    policy.save(tmp_path / "policy.mdpkit")
    script = "import sys, mdpkit; print(mdpkit.load(sys.argv[1]).probabilities(0))"
    command = [sys.executable, "-c", script, tmp_path / "policy.mdpkit"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == f"{policy.probabilities(0)}\n"
