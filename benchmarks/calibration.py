"""How often each verdict and finding comes up in designs with a known truth.

python benchmarks/calibration.py [DRAWS]
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import designs
import numpy as np
from threadpoolctl import threadpool_limits

import olsaudit

BINARY = [
    ("earnings", 1), ("normal", 0), ("normal", 0.5), ("skewed", 0), ("skewed", 0.5),
    ("experiment", 0), ("experiment", 0.5), ("strata", 0), ("strata", 1), ("curved", 0),
    ("thin_strata", 0), ("weighted", 0), ("clustered", 0), ("clustered", 1),
    ("few_treated_clusters", 0), ("two_way_clustered", 0), ("staggered", 0), ("staggered", 0.5),
    ("few_never_treated", 0),
]  # fmt: skip
ARMS = [("arms", 0), ("arms", 1), ("thin_arms", 0)]
STATUSES = ["close", "inconclusive", "at_risk", "diverges", "not_identified"]
DIAGNOSTICS = ["verdicts", "functional_form", "contamination"]


def tally(name, h, draws):
    """Counts by (target, status or "covered"), and by rule."""
    counts = Counter()
    with threadpool_limits(1):
        for seed in range(draws):
            frame, keys = getattr(designs, name)(np.random.default_rng([seed, 2027]), h)
            result = olsaudit.audit(frame, **{"treatment": "d", "diagnostics": DIAGNOSTICS} | keys)
            model, rows = result.to_dict(), result.rows()
            counts.update({finding["rule"] for finding in model["findings"]})
            counts["cross-checked"] += model["functional_form"] is not None
            for target, verdict in (model["verdicts"] or {}).items():
                counts[target, verdict["status"]] += 1
                used = frame.loc[rows.index[~rows[f"unsupported_{target}"]]]
                used = used[used.d == 1] if target == "ATT" else used
                truth = np.average(used.effect, weights=used.get("w"))
                counts[target, "covered"] += (
                    verdict["reference"]["low"] <= truth <= verdict["reference"]["high"]
                )
            if arm := (model["contamination"] or {}).get("1"):
                counts["covered"] += arm["ate"]["low"] <= 1 <= arm["ate"]["high"]
    return counts


def main(draws):
    with ProcessPoolExecutor() as pool:
        tallies = {case: pool.submit(tally, *case, draws) for case in BINARY + ARMS}

    def row(labels, counts, keys):
        shares = ["" if key is None else f"{100 * counts[key] / draws:.1f}" for key in keys]
        print("| " + " | ".join([*map(str, labels), *shares]) + " |")

    print(
        "| Design | h | Target | "
        + " | ".join(f"`{s}`" for s in STATUSES)
        + " | Coverage | `functional_form` |"
    )
    print("|---|--:|---|" + "--:|" * 7)
    for name, h in BINARY:
        counts = tallies[name, h].result()
        for target in (t for t in ("ATE", "ATT") if (t, "covered") in counts):
            form = "functional_form" if target == "ATE" and counts["cross-checked"] else None
            row(
                [f"`{name}`", h, target],
                counts,
                [*((target, key) for key in [*STATUSES, "covered"]), form],
            )
    print(
        "\n| Design | h | `contamination` | `diverges` | Coverage of arm 1's ATE |\n"
        "|---|--:|--:|--:|--:|"
    )
    for name, h in ARMS:
        row([f"`{name}`", h], tallies[name, h].result(), ["contamination", "diverges", "covered"])


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
