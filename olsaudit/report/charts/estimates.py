"""Estimates with their intervals."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from olsaudit.diagnostics.contamination import ArmEffects
from olsaudit.numerics.inference import Estimate
from olsaudit.report.charts.canvas import (
    GREY,
    INK,
    PALE,
    TREATED,
    UNTREATED,
    chart,
    legend_above,
    rows,
)
from olsaudit.text import number


def _draw(
    ax: Axes,
    estimates: Sequence[Estimate],
    positions: Sequence[float],
    colour: str,
    marker: str,
    label: str = "",
) -> None:
    ax.hlines(positions, [e.low for e in estimates], [e.high for e in estimates], colour, lw=1.5)
    ax.plot([e.estimate for e in estimates], positions, marker, color=colour, ms=5, label=label)


@chart
def intervals(
    estimates: Sequence[tuple[str, Estimate]], outcome: str, tolerance: float | None
) -> Axes:
    """The first estimate is the coefficient."""
    labels, values = zip(*estimates)
    ax = rows(labels, f"Effect on {outcome}", pitch=0.3)
    if tolerance:
        ax.axvspan(values[0].estimate - tolerance, values[0].estimate + tolerance, color=PALE, lw=0)
    ax.axvline(0, color=GREY, lw=0.6, ls=(0, (3, 2)))
    _draw(ax, values[:1], [0], INK, "D")
    _draw(ax, values[1:], range(1, len(values)), UNTREATED, "o")
    ax.set_ylim(top=-0.75)
    for row, value in enumerate(values):
        ax.text(value.estimate, row - 0.25, number(value.estimate, value.se), ha="center", size=8)
    return ax


@chart
def arms(effects: Mapping[str, ArmEffects], outcome: str) -> Axes:
    ax = rows([arm.label for arm in effects.values()], f"Effect on {outcome}, against the baseline",
              pitch=min(0.5, 6 / len(effects)), top=0.26)  # fmt: skip
    ax.axvline(0, color=GREY, lw=0.6, ls=(0, (3, 2)))
    for offset, field, label, colour, marker in (
        (-0.24, "ols", "OLS coefficient", INK, "D"),
        (0, "own", "Own effect", TREATED, "s"),
        (0.24, "ate", "ATE", UNTREATED, "o"),
    ):
        values = [getattr(arm, field) for arm in effects.values()]
        _draw(ax, values, [row + offset for row in range(len(values))], colour, marker, label)
    legend_above(ax)
    return ax
