import pytest

MACHINE = """state,action,next_state,probability,cost
new,run,new,0.7,0
new,run,worn,0.3,0
worn,run,worn,1,120
worn,service,new,1,300
worn,scrap,scrapped,1,9000
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def machine(folder):
    """The arguments that name a small table. At discount 0.9, servicing costs 81 / 0.127 from new."""
    (folder / "machine.csv").write_text(MACHINE)
    return ["machine.csv", "--terminal", "scrapped", "--start", "new"]
