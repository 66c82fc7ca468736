"""Corner plots, with the Laplace approximation over them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import stats

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.plots.style import BLUE, DPI, VERMILION, NotebookFigure, plain

MAX_PANELS = 12
_LEVELS = (0.68, 0.95)
"""The probability inside each contour. corner.py's own default is not this."""
_BINS = 30
_NOTE_HEIGHT = 0.2  # inches
_DASHED: dict[str, Any] = {"color": VERMILION, "linestyle": "--", "linewidth": 1.3}


def require_few(count: int) -> None:
    if not 1 <= count <= MAX_PANELS:
        raise InputError(f"A corner plot takes from 1 to {MAX_PANELS} quantities, not {count}.")


def corner_plot(
    draws: Floats,
    labels: Sequence[str],
    source: str,
    gaussian: tuple[Floats, Floats] | None = None,
    notes: Sequence[str] = (),
) -> Figure:
    """`draws` has shape (draws, quantities). `gaussian` is Laplace's mean and covariance of those,
    and `notes` stand under the plot."""
    import corner  # It takes seconds.

    count = len(labels)
    low, high = np.percentile(draws, [0.1, 99.9] if gaussian else [0.5, 99.5], axis=0)
    if gaussian:
        reach = 3.3 * np.sqrt(np.diag(gaussian[1]))
        low, high = np.minimum(low, gaussian[0] - reach), np.maximum(high, gaussian[0] + reach)
    side = 1.5 * count + 2.5
    figure = NotebookFigure(figsize=(side, side), dpi=DPI)
    corner.corner(
        draws,
        bins=_BINS if len(draws) > 1500 else _BINS // 2,
        range=list(zip(low, high, strict=True)),
        fig=figure,
        color=BLUE,
        levels=_LEVELS,
        smooth=1.0,
        labels=list(labels),
        label_kwargs={"fontsize": 12 if max(map(len, labels)) < 20 else 9},
        labelpad=0.08 * any("\n" in label for label in labels),
        max_n_ticks=4,
        plot_datapoints=False,
        plot_density=False,
        fill_contours=True,
        hist_kwargs={"density": True},
        quiet=True,
    )
    entries = {plain(source): Line2D([], [], color=BLUE)}
    if gaussian:
        _overlay(np.array(figure.axes, object).reshape(count, -1), *gaussian)
        entries["Laplace"] = Line2D([], [], color=VERMILION, linestyle="--")
    title = "Contours hold 68% and 95%" if count > 1 else None
    figure.legend(
        entries.values(),
        entries,
        loc="upper right",
        bbox_to_anchor=(0.97, 0.96),
        frameon=False,
        fontsize=11,
        title=title,
    )
    if notes:
        margins, height = figure.subplotpars, side + _NOTE_HEIGHT * (len(notes) + 1)
        share = side / height
        figure.set_size_inches(side, height)
        figure.subplots_adjust(
            bottom=1 - share * (1 - margins.bottom), top=1 - share * (1 - margins.top)
        )
        figure.text(
            0.03,
            1 - share,
            "\n".join(notes),
            va="top",
            fontsize=min(10, 1.3 * side),
            linespacing=1.3,
        )
    return figure


def _overlay(panels: np.ndarray, mean: Floats, covariance: Floats) -> None:
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.array([np.cos(angles), np.sin(angles)])
    for row, sigma in enumerate(np.sqrt(np.diag(covariance))):
        diagonal, normal = panels[row, row], stats.norm(mean[row], sigma)
        left, right = diagonal.get_xlim()
        grid = np.linspace(left, right, 200)
        diagonal.plot(grid, normal.pdf(grid), **_DASHED)
        diagonal.set_ylim(0, max(diagonal.get_ylim()[1], 1.1 * normal.pdf(mean[row])))
        for column in range(row):
            pair = [column, row]
            variances, axes = np.linalg.eigh(covariance[np.ix_(pair, pair)])
            ellipse = axes * np.sqrt(np.abs(variances)) @ circle
            for radius in np.sqrt(stats.chi2.ppf(_LEVELS, 2)):
                panels[row, column].plot(
                    *(mean[pair, None] + radius * ellipse), zorder=5, **_DASHED
                )
