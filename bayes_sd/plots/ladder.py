"""Levels with their bands, a column for each run, and their numbers in a table beside them."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from scipy.optimize import isotonic_regression

from bayes_sd.arrays import Floats
from bayes_sd.observables.schemes import ENERGY, SHARE, Column
from bayes_sd.observables.statistics import Band
from bayes_sd.plots.style import BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILION, new_figure

_TITLES = {
    ENERGY: "$E_x$ (MeV)",
    SHARE: "branch (%)",
    "logft": r"log $ft$",
    "BM1": r"$B$(M1) ($\mu_N^2$)",
    "BE2": r"$B$(E2) ($e^2\,\mathrm{fm}^4$)",
    "BE1": r"$B$(E1) ($e^2\,\mathrm{fm}^2$)",
    "BM2": r"$B$(M2) ($\mu_N^2\,\mathrm{fm}^2$)",
    "BE3": r"$B$(E3) ($e^2\,\mathrm{fm}^6$)",
}
_COLOURS = (BLUE, GREEN, PURPLE, ORANGE)
_PITCH = 1.4
"""From one column of levels to the next. Each is 1 wide."""
_UNIT, _ROW = 0.7, 0.25
"""In inches: the width of a level, and the height of a row."""
_FONT = FontProperties(size=8)


class Rung(NamedTuple):
    """One state: its energy in each run that has it, and the measured one."""

    label: str
    bands: Sequence[Band | None]
    measured: float | None


def run_colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def left_edge(number: int) -> float:
    """Of this run's levels. The measured ones start at 0."""
    return _PITCH * (number + 1)


def ladder(
    rungs: Sequence[Rung],
    runs: Sequence[str],
    columns: Sequence[Column],
    heading: str = "measured",
    *,
    from_zero: bool = False,
    remarks: Sequence[str] = (),
) -> tuple[Figure, Axes]:
    """The `columns` have a row for each rung. `heading` stands under the measured levels."""
    has_measured = any(rung.measured for rung in rungs)
    if not has_measured:  # A ground state alone is no measurement.
        rungs = [rung._replace(measured=None) for rung in rungs]
    start, end = -0.1 if has_measured else _PITCH - 0.1, left_edge(len(runs) - 1) + 1
    stop = end + 0.45 + max(_length(rung.label) for rung in rungs) * 1.15 / _UNIT
    widths = [_widths(each) for each in columns]
    sizes = [_UNIT * (stop - start), sum(map(sum, widths))]
    tall = max(2.8, 1.3 * _ROW * len(rungs))
    figure = new_figure(sum(sizes) + 0.7, tall + 1.6)
    axes, table = figure.subplots(1, 2, sharey=True, width_ratios=sizes)

    last = np.array([[band.median for band in rung.bands if band][-1] for rung in rungs])
    ends = [e for rung in rungs for band in rung.bands if band for e in (band.p16, band.p84)]
    ends += [rung.measured for rung in rungs if rung.measured is not None] + [0.0] * from_zero
    gap = (np.ptp(ends) or 1.0) * _ROW / tall
    heights = _spread(last, gap)
    for number in range(len(runs)):
        _levels(axes, rungs, number)
    for rung, median, height in zip(rungs, last, heights, strict=True):
        axes.plot([end, end + 0.3], [median, height], color=GREY, linewidth=0.5)
        axes.text(end + 0.35, height, rung.label, va="center", fontsize=9)
        if rung.measured is not None:
            axes.plot([0, 1], [rung.measured] * 2, color=VERMILION, linewidth=1.2)

    places = [0.5] * has_measured + [left_edge(k) + 0.5 for k in range(len(runs))]
    axes.set_xticks(places, [heading] * has_measured + list(runs), fontsize=9)
    if 1.2 * max(map(_length, runs)) > _UNIT * _PITCH:
        axes.set_xticks(places, axes.get_xticklabels(), rotation=20, ha="right")
    low, high = min(*ends, *heights), max(*ends, *heights)
    axes.set(xlim=(start, stop), ylim=(low - gap / 2, high + gap / 2), ylabel="energy (MeV)")
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.tick_params(axis="x", length=0)
    _numbers(table, columns, widths, heights)
    footer = "; ".join(["Medians, with bands and errors from 16% to 84%", *remarks])
    figure.supxlabel(textwrap.fill(footer, int(15 * sum(sizes))), fontsize=8, color=GREY)
    return figure, axes


def _levels(axes: Axes, rungs: Sequence[Rung], number: int) -> None:
    """One run's, each joined to the same state in the column before."""
    left = left_edge(number)
    own = [(band, rung) for rung in rungs if (band := rung.bands[number])]
    own.sort(key=lambda pair: pair[0].median)
    # Each band has a strip of its own where it would cover its neighbour's.
    strips = _strips([(band.p16, band.p84) for band, _ in own])
    for (band, rung), strip in zip(own, strips, strict=True):
        edges = left + np.array([strip + 0.02, strip + 0.98]) / (max(strips) + 1)
        axes.fill_between(edges, band.p16, band.p84, color=run_colour(number), alpha=0.3, lw=0)
        axes.plot([left, left + 1], [band.median] * 2, color="black", linewidth=0.9)
        before = [rung.measured, *(each.median if each else None for each in rung.bands)][number]
        if before is not None:
            axes.plot([left + 1 - _PITCH, left], [before, band.median], ":", color=GREY, lw=0.6)


def _numbers(
    table: Axes, columns: Sequence[Column], widths: Sequence[Sequence[float]], heights: Floats
) -> None:
    def above(place: float, points: float, text: str, size: float, colour: str) -> None:
        table.annotate(
            text,
            (place, 1),
            (0, points),
            table.get_xaxis_transform(),
            "offset points",
            ha="center",
            size=size,
            color=colour,
        )

    left = 0.0
    for (quantity, cells), own in zip(columns, widths, strict=True):
        above(left + sum(own) / 2, 17, _TITLES[quantity], 9, "black")
        span = [left + 0.05, left + sum(own) - 0.05]
        table.plot(span, [1, 1], "k", lw=0.6, transform=table.get_xaxis_transform(), clip_on=False)
        for (name, texts), width in zip(cells.items(), own, strict=True):
            colour = VERMILION if name == "measured" else "black"
            above(left + width / 2, 4, name, 8, colour)
            for text, height in zip(texts, heights, strict=True):
                table.text(
                    left + width / 2, height, text, ha="center", va="center", size=8, c=colour
                )
            left += width
    table.set_xlim(0, left)
    table.set_axis_off()


def _widths(column: Column) -> list[float]:
    """In inches. Together they span the column's title."""
    least = 1.15 * _length(_TITLES[column.quantity]) / len(column.cells)
    return [0.17 + max(least, *map(_length, [name, *own])) for name, own in column.cells.items()]


def _length(text: str) -> float:
    """In inches, once typeset in the table."""
    if not text:
        return 0.0
    return (
        text_to_path.get_text_width_height_descent(
            text, _FONT, text.count("$") > text.count(r"\$")
        )[0]
        / 72
    )


def _spread(heights: Floats, gap: float) -> Floats:
    """The nearest heights, in the same order, that are at least `gap` apart."""
    order, steps = np.argsort(heights, kind="stable"), gap * np.arange(len(heights))
    return (isotonic_regression(heights[order] - steps).x + steps)[np.argsort(order)]


def _strips(spans: list[tuple[float, float]]) -> list[int]:
    """For each span, the first strip in which it overlaps no earlier one."""
    tops: list[float] = []
    strips = []
    for low, high in spans:
        strip = next((k for k, top in enumerate(tops) if top <= low), len(tops))
        tops[strip : strip + 1] = [high]
        strips.append(strip)
    return strips
