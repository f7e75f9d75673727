import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from olsaudit.cli import main

pytest.register_assert_rewrite("helpers")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """The tests are small, and run in parallel."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(7), 300
    x, z = rng.normal(size=(2, n)).round(3)
    d = (x + rng.normal(size=n) > 0.5) * 1
    y = (1 + x + z + d * (1 + x) + rng.normal(size=n)).round(3)
    return pd.DataFrame({
        "y": y, "d": d, "x": x, "z": z, "g": rng.choice(["north", "south", "west"], n),
        "firm": rng.integers(0, 40, n), "w": rng.integers(1, 4, n),
    })  # fmt: skip


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in a scratch folder, and returns (exit code, output, errors)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def spec(tmp_path, frame):
    """Writes a spec beside `frame` as data.csv."""
    frame.to_csv(tmp_path / "data.csv", index=False)

    def write(
        text='formula = "y ~ d + x + z"\ntreatment = "d"', name="study.audit.toml", data="data.csv"
    ):
        (tmp_path / name).write_text(f'data = "{data}"\n{text}\n', encoding="utf-8")
        return tmp_path / name

    return write
