"""Large inputs for the speed benchmarks. Each returns a frame and its controls as a formula."""

import numpy as np
import pandas as pd
from scipy.special import expit


def cross_section(rows, controls, seed=11):
    """A third of the controls are dummies and a third are skewed."""
    rng = np.random.default_rng(seed)
    kinds = (
        rng.standard_normal,
        lambda n: (rng.random(n) < 0.3) * 1.0,
        lambda n: rng.gamma(2, 1, n),
    )
    x = {f"x{j}": kinds[j % 3](rows) for j in range(controls)}
    d = (rng.random(rows) < expit(-1.5 + x["x0"] + 0.5 * x["x1"])) * 1.0
    y = sum(x.values()) + d * (1 + 0.5 * x["x0"]) + rng.standard_normal(rows)
    return pd.DataFrame({"y": y, "d": d, **x}, copy=False), " + ".join(x)


def two_effects(rows, controls=8):
    frame, terms = cross_section(rows, controls)
    rng = np.random.default_rng(12)
    frame["a"], frame["b"] = rng.integers(0, rows // 20, rows), rng.integers(0, 1000, rows)
    frame["y"] += np.sin(frame.a) + np.cos(frame.b)
    return frame, f"{terms} | a + b"


def workers_and_firms(rows, connected, controls=8):
    """Ten years per worker. Well connected: a third move each year, anywhere. Poorly: one in
    twenty moves, to a firm at most three places away on a ring."""
    frame, terms = cross_section(rows, controls)
    rng, workers, firms = np.random.default_rng(13), rows // 10, rows // 100
    rate, reach = (0.33, firms) if connected else (0.05, 3)
    moves = (rng.random((workers, 10)) < rate) * rng.integers(-reach, reach + 1, (workers, 10))
    frame["a"] = np.arange(rows) // 10
    frame["b"] = ((rng.integers(0, firms, (workers, 1)) + moves.cumsum(axis=1)) % firms).ravel()
    frame["y"] += np.sin(frame.a) + np.cos(frame.b)
    return frame, f"{terms} | a + b"
