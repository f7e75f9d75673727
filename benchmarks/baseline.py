"""The four pyfixest regressions that reach a verdict by hand.

Run as a script, it does so for NSW-CPS:  python benchmarks/baseline.py FILE.csv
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
    nsw = "age + I(age**2) + educ + black + hispanic + married + nodegree + re74 + re75"
    by_hand(pd.read_csv(sys.argv[1]), "re78", "treated", nsw)
