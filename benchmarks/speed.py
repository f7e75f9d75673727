"""olsaudit beside the pyfixest baseline: time ratios and peak memory. Needs Linux or macOS.

    python benchmarks/speed.py [targets] [scale] [formats] [diagnostics] [other] [check]

Every measurement runs in a process of its own. Times are the median of three runs.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

HERE = Path(__file__).parent
NSW = HERE.parent / "example_projects" / "nsw_cps"
CORE = ["slopes", "aple", "verdicts"]
MILLION = 1_000_000
RSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024


def isolated(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def seconds(action, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def in_python(tool, workload, arguments, keys):
    """(seconds, peak GB) after a small run has paid for the imports."""
    import resource

    import workloads

    def prepare(rows):
        frame, controls = getattr(workloads, workload)(rows, *arguments[1:])
        if tool == "baseline":
            from baseline import by_hand

            return partial(by_hand, frame, "y", "d", controls, keys.get("cluster"))
        import olsaudit

        return partial(olsaudit.audit, frame, f"y ~ d + {controls}", treatment="d", **keys)

    prepare(5000)()
    return seconds(prepare(arguments[0])), resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss / RSS_PER_GB


def process(*command, repeats=3):
    """(seconds, peak GB) of a whole Python process."""
    peaks = []

    def run():
        child = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in (0, 1):
            raise SystemExit(f"{command} failed")
        peaks.append(usage.ru_maxrss / RSS_PER_GB)

    return seconds(run, repeats), max(peaks)


def olsaudit_run(spec, formats, **options):
    out = Path(tempfile.gettempdir(), "olsaudit-benchmark")
    return process("-m", "olsaudit", "run", spec, "--out", out, "--format", formats, **options)


def heading(*columns):
    print("\n| " + " | ".join(columns) + " |\n|---|" + "--:|" * (len(columns) - 1), flush=True)


def row(*cells):
    print(
        "| "
        + " | ".join(
            f"{c:.{2 if c >= 0.1 else 3}f}" if isinstance(c, float) else str(c) for c in cells
        )
        + " |",
        flush=True,
    )


def write_case(folder, rows, controls, ending="parquet", keys="", models=1):
    import pyreadstat
    import rdata
    from workloads import cross_section

    frame, terms = cross_section(rows, controls)
    path = folder / f"data.{ending}"
    writers = {
        "parquet": frame.to_parquet, "feather": frame.to_feather, "dta": frame.to_stata,
        "csv": frame.round(6).to_csv if "csv" in ending else None, "xlsx": frame.to_excel,
        "sav": partial(pyreadstat.write_sav, frame), "xpt": partial(pyreadstat.write_xport, frame),
        "rds": lambda p: rdata.write_rds(p, frame.set_axis(frame.columns.astype(object), axis=1)),
    }  # fmt: skip
    writers[ending.removesuffix(".gz")](path)
    formulas = [terms.rsplit(" + ", i % (controls - 2))[0] for i in range(models)]
    text = "".join(f'[[model]]\nformula = "y ~ d + {formula}"\n' for formula in formulas)
    (folder / "case.audit.toml").write_text(
        f'data = "{path.name}"\ntreatment = "d"\n{keys}\n{text}'
    )
    return folder / "case.audit.toml"


def targets(folder):
    heading(
        "Work", "olsaudit (s)", "Against (s)", "Ratio", "Target", "olsaudit (GB)", "Against (GB)"
    )

    def compare(name, ours, theirs, target):
        """In alternation, so that a machine whose speed drifts treats both alike."""
        rounds = [(*ours(), *theirs()) for _ in range(3)]
        took, peak, against, their_peak = map(statistics.median, zip(*rounds))
        row(name, took, against, took / against, target, peak, their_peak)

    def timed(tool, workload, *arguments, **keys):
        return partial(isolated, in_python, tool, workload, arguments, keys)

    def versus(name, target, *workload, **keys):
        compare(name, timed("", *workload, **keys), timed("baseline", *workload, **keys), target)

    versus("Core, 1M rows, 24 controls", "0.5", "cross_section", MILLION, 24, diagnostics=CORE)
    clustered = {"diagnostics": CORE, "cluster": "a"}
    versus(
        "Core, 1M rows, two absorbed effects, clustered", "0.5", "two_effects", MILLION, **clustered
    )
    versus("All diagnostics, 1M rows, 24 controls", "1.5", "cross_section", MILLION, 24)
    panels = (timed("", "workers_and_firms", MILLION, well, **clustered) for well in (False, True))
    compare("Core, poorly connected 1M-row panel, against a well connected one", *panels, "4")
    for rows in (2000, 50_000):
        versus(
            f"Core, {rows:,} rows, 10 controls", "0.5", "cross_section", rows, 10, diagnostics=CORE
        )
    for ending in ("parquet", "csv"):
        spec = isolated(write_case, folder, MILLION, 24, ending, f"diagnostics = {CORE}")
        controls = " + ".join(f"x{j}" for j in range(24))
        baseline = partial(
            process, HERE / "baseline.py", folder / f"data.{ending}", "y", "d", controls
        )
        name = f"Core as a process, 1M rows, 24 controls, from .{ending}"
        compare(name, partial(olsaudit_run, spec, "json"), baseline, "0.5")
    controls = "age + I(age**2) + educ + black + hispanic + married + nodegree + re74 + re75"
    baseline = partial(
        process, HERE / "baseline.py", NSW / "nswcps.csv", "re78", "treated", controls
    )
    for name, formats, target in (
        ("JSON", "json", "1"),
        ("HTML", "html", "1.5"),
        ("all formats", "html,pdf,md,json,tex", "2.5"),
    ):
        ours = partial(olsaudit_run, NSW / "nsw_cps.audit.toml", formats)
        compare(f"NSW-CPS as a process, {name}", ours, baseline, target)


def scale(folder):
    heading(
        "From Parquet to HTML, 20 controls", "Seconds", "Peak (GB)", "Peak / columns", "Report (kB)"
    )
    for rows in (MILLION, 10 * MILLION):
        took, peak = olsaudit_run(isolated(write_case, folder, rows, 20), "html")
        size = Path(tempfile.gettempdir(), "olsaudit-benchmark", "report.html").stat().st_size
        row(f"{rows:,} rows", took, peak, peak / (rows * 22 * 8 / 1e9), round(size / 1000))


def formats(folder):
    heading("Core as a process, 20 controls, from", "2,000 rows (s)", "200,000 rows (s)")
    for ending in ("parquet", "feather", "csv", "csv.gz", "dta", "sav", "xpt", "rds", "xlsx"):
        specs = (
            isolated(write_case, folder, rows, 20, ending, f"diagnostics = {CORE}")
            for rows in (2000, 200_000)
        )
        row(f".{ending}", *(olsaudit_run(spec, "json")[0] for spec in specs))


def diagnostics(folder):
    heading("The fit and one diagnostic, in Python, 24 controls", "2,000 rows (ms)", "1M rows (s)")
    for name in [
        "",
        *CORE,
        "implied_weights",
        "attribution",
        "overlap",
        "functional_form",
        "fragility",
        "sensitivity",
        "advice",
    ]:
        keys = {"diagnostics": [name] if name else []}
        small, large = (
            isolated(in_python, "", "cross_section", (n, 24), keys)[0] for n in (2000, MILLION)
        )
        row(f"`{name}`" if name else "The fit alone", round(1000 * small), large)


def in_design(name, rows):
    import designs
    import numpy as np

    import olsaudit

    size = {"units": rows // 10} if name == "staggered" else {"n": rows}
    frame, keys = getattr(designs, name)(np.random.default_rng(5), 0.5, **size)
    keys = {"treatment": "x1" if name == "normal" else "d"} | keys
    olsaudit.audit(frame, **keys)
    return seconds(partial(olsaudit.audit, frame, **keys))


def other(folder):
    heading("Work", "Seconds")
    for name, design in (
        ("A staggered panel", "staggered"),
        ("Three arms", "arms"),
        ("A dose", "normal"),
    ):
        row(f"{name}, 1M rows, all diagnostics", isolated(in_design, design, MILLION))
    row(
        "Two absorbed effects, 1M rows, all diagnostics",
        isolated(in_python, "", "two_effects", (MILLION,), {"cluster": "a"})[0],
    )
    for name, tool, keys in (
        ("baseline", "baseline", {}),
        ("core", "", {"diagnostics": CORE}),
        ("all diagnostics", "", {}),
    ):
        row(
            f"300 controls, 100,000 rows, {name}",
            isolated(in_python, tool, "cross_section", (100_000, 300), keys)[0],
        )
    spec = isolated(write_case, folder, 20_000, 20, "csv", "", 50)
    for formats in ("json", "html", "pdf"):
        row(
            f"50 models on 20,000 rows as a process, {formats.upper()}",
            olsaudit_run(spec, formats)[0],
        )
    row("`olsaudit --help`", process("-m", "olsaudit", "--help")[0])


def write_specs(folder):
    from workloads import cross_section

    for i in range(200):
        frame, terms = cross_section(2000, 6, seed=i)
        frame.to_csv(folder / f"{i}.csv")
        (folder / f"{i}.audit.toml").write_text(
            f'data = "{i}.csv"\ntreatment = "d"\nformula = "y ~ d + {terms}"'
        )


def check(folder):
    heading("`check`, 200 specs of 2,000 rows, all formats", "Seconds", "Against one worker")
    isolated(write_specs, folder)
    one, two, again = (
        process(
            "-m", "olsaudit", "check", folder, "--out", folder / out, "--jobs", jobs, repeats=1
        )[0]
        for out, jobs in (("one", 1), ("two", 2), ("two", 2))
    )
    row("One worker", one, "")
    row("Two workers", two, f"{one / two:.2f} times as fast")
    row("Unchanged rerun", again, f"{again / one:.1%} ({again / two:.1%} of two)")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (targets, scale, formats, diagnostics, other, check)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch))
