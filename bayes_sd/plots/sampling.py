"""Figures of the chains, and of MCMC against Laplace."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from bayes_sd.arrays import Floats
from bayes_sd.plots.style import BLUE, GREEN, GREY, ORANGE, SKY, VERMILION, new_figure
from bayes_sd.validation.comparison import SHIFT_TOLERANCE, SKEWNESS_TOLERANCE, WIDTH_TOLERANCE

_CHAIN_COLOURS = (BLUE, VERMILION, GREEN, ORANGE)


def traces_and_ranks(quantities: Mapping[str, Floats]) -> Figure:
    """For each quantity of shape (chains, draws): four chains' traces, and all chains' rank
    histograms."""
    figure = new_figure(7, 1.35 * len(quantities) + 0.5)
    panels = figure.subplots(len(quantities), 2, sharex="col", squeeze=False, width_ratios=(2, 1))
    for (label, draws), (trace, rank) in zip(quantities.items(), panels, strict=True):
        ranks = stats.rankdata(draws).reshape(draws.shape) / draws.size
        for chain, values in enumerate(draws):
            colour = _CHAIN_COLOURS[chain % 4]
            if chain < 4:
                trace.plot(values, color=colour, linewidth=0.4, alpha=0.7)
            rank.stairs(
                *np.histogram(ranks[chain], 10, (0, 1), density=True),
                color=colour,
                alpha=0.8,
                baseline=None,
            )
        rank.axhline(1, color=GREY, linestyle=":")
        trace.set(ylabel=label, xlim=(0, draws.shape[1]))
        rank.set(ylabel="Density", ylim=(0, max(2, rank.get_ylim()[1])), xlim=(0, 1))
    panels[-1, 0].set_xlabel("Draw")
    panels[-1, 1].set_xlabel("Rank among all chains")
    return figure


def shifts_and_widths(validation: Mapping[str, Any]) -> Figure:
    """Every component's moments against Laplace, with the tolerances shaded."""
    figure = new_figure(7, 5.5)
    rows = (
        ("mean_shift", r"Mean shift ($\sigma$)", 0, SHIFT_TOLERANCE),
        ("width_ratio", "Width ratio", 1, WIDTH_TOLERANCE),
        ("skewness", "Skewness", 0, SKEWNESS_TOLERANCE),
    )
    panels = figure.subplots(len(rows), sharex=True)
    for axes, (key, label, ideal, tolerance) in zip(panels, rows, strict=True):
        number = np.arange(1, len(validation[key]) + 1)
        axes.axhspan(ideal - tolerance, ideal + tolerance, color=SKY, alpha=0.25, linewidth=0)
        axes.axhline(ideal, color=GREY, linewidth=0.6)
        axes.errorbar(
            number, validation[key], validation[f"{key}_error"], fmt="o", color=BLUE, markersize=3
        )
        axes.set_ylabel(label)
    panels[-1].set_xlabel("Principal component, stiffest first")
    figure.align_ylabels()
    return figure


def mahalanobis(standardised: Floats) -> Figure:
    """The squared distance of draws of μ/σ, shape (draws, components), beside Laplace's χ²."""
    figure = new_figure(5, 3)
    axes, squared, freedom = (
        figure.subplots(),
        np.sum(standardised**2, axis=1),
        standardised.shape[1],
    )
    grid = np.linspace(0, max(np.percentile(squared, 99.8), stats.chi2.isf(1e-4, freedom)), 300)[1:]
    axes.hist(squared, bins=50, range=(0, grid[-1]), density=True, color=SKY, label="MCMC")
    axes.plot(
        grid,
        stats.chi2.pdf(grid, freedom),
        "--",
        color=VERMILION,
        label=rf"Laplace: $\chi^2_{{{freedom}}}$",
    )
    axes.set(xlabel="Squared Mahalanobis distance from the MAP", ylabel="Density")
    axes.legend(frameon=False)
    return figure


def matrix_elements(names: Sequence[str], start: Floats, draws: Floats) -> Figure:
    """Each parameter's 68% and 95% intervals, counted from the starting interaction."""
    figure = new_figure(7, 0.145 * len(names) + 0.9)
    axes, rows = figure.subplots(), np.arange(len(names))
    lowest, low, median, high, highest = np.percentile(
        draws - start, [2.5, 16, 50, 84, 97.5], axis=0
    )
    axes.axvline(0, color=VERMILION, linestyle="--", linewidth=1, label="Starting interaction")
    axes.hlines(rows, lowest, highest, color=SKY, linewidth=1.2, label="95%")
    axes.hlines(rows, low, high, color=BLUE, linewidth=3, label="68%")
    axes.plot(median, rows, "|", color="black", markersize=5)
    axes.set_yticks(rows, list(names), fontsize=6.5)
    axes.set(ylim=(len(names), -1), xlabel="Posterior less starting value (MeV)")
    values = axes.secondary_yaxis("right")
    values.set_yticks(rows, [f"{value:.3f}".replace("-", "−") for value in start], fontsize=6.5)
    values.set_ylabel("Starting value (MeV)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure
