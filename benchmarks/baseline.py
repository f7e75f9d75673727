"""The four pyfixest regressions that reach a verdict by hand.

python benchmarks/baseline.py FILE OUTCOME TREATMENT CONTROLS
"""

import sys
import warnings

import pandas as pd
import pyfixest as pf


def by_hand(frame, outcome, treatment, controls, cluster=None):
    """`controls` may end in absorbed effects."""
    vcov = {"CRV1": cluster} if cluster else "hetero"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pf.feols(f"{outcome} ~ {treatment} + {controls}", frame, vcov=vcov)
        pf.feols(f"{treatment} ~ {controls}", frame)
        for arm in (0, 1):
            pf.feols(f"{outcome} ~ {controls}", frame[frame[treatment] == arm])


if __name__ == "__main__":
    read = pd.read_csv if sys.argv[1].endswith(".csv") else pd.read_parquet
    by_hand(read(sys.argv[1]), *sys.argv[2:])
