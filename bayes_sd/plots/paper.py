"""The paper's figures, each with its own method and MCMC side by side.

Mappings are by method, in the order of `COLOURS`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from bayes_sd.arrays import Floats
from bayes_sd.observables.statistics import Band
from bayes_sd.plots.fit import draw_chart, eigenvalue_spectrum
from bayes_sd.plots.style import BLUE, GREEN, GREY, VERMILION, new_figure, plain
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.validation.normality import SIGNIFICANCE, NormalityTest, normal_quantiles

COLOURS = (BLUE, VERMILION)
_RESIDUAL = r"$R = (E_\mathrm{model} - E_\mathrm{exp})\,/\,\Delta E$"
_QUANTITIES = {
    "BE2": r"$B(E2)$ ($e^2\,\mathrm{fm}^4$)",
    "BM1": r"$B(M1)$ ($\mu_N^2$)",
    "BGT": r"$B(\mathrm{GT})$",
    "ls": r"$\langle \mathbf{l} \cdot \mathbf{s} \rangle$ ($\hbar^2$)",
}


@dataclass(frozen=True, eq=False)
class Panel:
    """The draws of the observable `name`, and what they are compared with."""

    name: str
    draws: Mapping[str, Floats]
    published: Band
    measured: float | None = None
    logarithmic: bool = False


def residual_histogram(residuals: Mapping[str, Floats]) -> Figure:
    figure = new_figure(5.5, 3.4)
    axes, width = figure.subplots(), 0.25
    reach = max(4, ceil(max(np.abs(values).max() for values in residuals.values())))
    _overlay(axes, residuals, np.arange(-reach, reach + width / 2, width), as_shares=False)
    grid, count = np.linspace(-reach, reach, 300), len(next(iter(residuals.values())))
    axes.plot(grid, count * width * stats.norm.pdf(grid), "k--", lw=1, label="Standard normal")
    axes.set(xlabel=_RESIDUAL, ylabel="Levels", xlim=(-reach, reach))
    axes.legend(frameon=False, fontsize=9)
    return figure


def rotated_quantiles(
    residuals: Mapping[str, Floats], tests: Mapping[str, Mapping[str, NormalityTest]]
) -> Figure:
    """A Q-Q plot less its diagonal, so that normal residuals lie along zero."""
    figure = new_figure(7, 3.6)
    panels = figure.subplots(1, len(residuals), sharey=True, squeeze=False)[0]
    reach = 1.0
    for axes, (method, values), colour in zip(panels, residuals.items(), COLOURS, strict=False):
        normal = normal_quantiles(len(values))
        excess = np.sort(values) - normal
        reach = max(reach, 1.1 * np.abs(excess).max())
        axes.axhline(0, color=GREY, linewidth=0.5)
        for (name, test), style in zip(tests[method].items(), ("k:", "k--"), strict=True):
            label = f"{name}, {1 - SIGNIFICANCE:.0%} band"
            axes.plot(normal, test.lower - normal, style, linewidth=1, label=label)
            axes.plot(normal, test.upper - normal, style, linewidth=1)
        axes.plot(normal, excess, ".", color=colour, markersize=3)
        axes.set(xlabel=r"$Q_\mathrm{normal}$")
        values_of_p = (f"{name} $p$ = {test.p_value:.2g}" for name, test in tests[method].items())
        axes.set_title("\n".join([method, *values_of_p]), fontsize=9)
    panels[0].set(ylabel=r"$R - Q_\mathrm{normal}$", ylim=(-reach, reach))
    _legend_below(figure)
    return figure


def spectra_beside_published(
    spectra: Mapping[str, Floats], published: Mapping[int, float]
) -> Figure:
    """Eigenvalues in 1/MeV², with the `published` ones by their number."""
    figure = eigenvalue_spectrum(spectra)
    axes = figure.axes[0]
    axes.plot(list(published), list(published.values()), "ks", fillstyle="none", label="Published")
    axes.legend(frameon=False, fontsize=9)
    return figure


def uncertainty_charts(nuclei: Sequence[Nucleus], sigmas: Mapping[str, Floats]) -> Figure:
    """`sigmas` are in MeV. All charts share one colour scale."""
    figure = new_figure(8, 4.6)
    largest = 1e3 * max(values.max() for values in sigmas.values())
    panels = figure.subplots(1, len(sigmas), squeeze=False)[0]
    for axes, (method, values) in zip(panels, sigmas.items(), strict=True):
        draw_chart(axes, nuclei, 1e3 * values, rf"{method}: $\sigma$ (keV)", signed=False)
        axes.images[0].set_clim(0, largest)
        for nucleus, value in zip(nuclei, 1e3 * values, strict=True):
            colour = "black" if value > 0.6 * largest else "white"
            place = nucleus.neutrons, nucleus.protons
            axes.text(*place, f"{value:.0f}", ha="center", va="center", fontsize=7, color=colour)
    return figure


def distributions(panels: Sequence[Panel]) -> Figure:
    """Histograms, under bars that mark each median and its 16th and 84th percentiles."""
    rows = ceil(len(panels) / 3)
    columns = ceil(len(panels) / rows)
    figure = new_figure(max(2.9 * columns + 0.4, 5.0), 2.5 * rows + 0.5)
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, place + 1)
        _distribution(axes, panel)
        axes.set_ylabel("Draws per bin (%)" * (place % columns == 0))
    _legend_below(figure)
    return figure


def notation(name: str) -> tuple[str, str]:
    """An observable's states and its quantity, typeset. All states have positive parity."""
    kind, _, states = name.removesuffix(")").partition("(")
    states = re.sub(r"(\d+)([A-Z][a-z]?),", r"$^{\1}$\2", plain(states))
    states = re.sub(r"([\d/]+)_(\d+)", r"$\1^+_{\2}$", states)
    return states.replace("->", "→"), _QUANTITIES.get(kind, plain(kind))


def _legend_below(figure: Figure) -> None:
    handles, labels = figure.axes[-1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False, fontsize=9)


def _distribution(axes: Axes, panel: Panel) -> None:
    pooled = np.concatenate(list(panel.draws.values()))
    # The farthest draws of a skewed strength would squeeze all others into a few bins.
    low, high = np.percentile(pooled, [0.2, 99.5])
    if panel.logarithmic:
        edges = np.geomspace(np.percentile(pooled[pooled > 0], 0.5), pooled.max(), 41)
        axes.set_xscale("log")
    else:
        edges = np.linspace(low, high, 41)
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.locator_params(axis="x", nbins=5)
    top = _overlay(axes, panel.draws, edges, as_shares=True)
    bands = [panel.published, *map(Band.from_draws, panel.draws.values())]
    styles = zip(bands, ("black", *COLOURS), "so^", (1.3, 1.2, 1.1), strict=False)
    for band, colour, marker, height in styles:
        axes.errorbar(
            band.median,
            height * top,
            xerr=[[band.median - band.p16], [band.p84 - band.median]],
            fmt=marker,
            color=colour,
            markersize=4,
            capsize=2,
            label="Published" if band is panel.published else None,
        )
    if panel.measured is not None:
        axes.axvline(panel.measured, color=GREEN, linestyle="--", label="Measured")
    states, quantity = notation(panel.name)
    axes.set_title(states, fontsize=10)
    axes.set(xlabel=quantity, ylim=(0, 1.4 * top))


def _overlay(axes: Axes, samples: Mapping[str, Floats], edges: Floats, *, as_shares: bool) -> float:
    """The first histogram filled and the second in outline. Returns the tallest bin."""
    top = 0.0
    for (method, values), colour in zip(samples.items(), COLOURS, strict=False):
        heights = np.histogram(values, edges)[0] * (100 / len(values) if as_shares else 1)
        filled = colour == COLOURS[0]
        alpha = 0.45 if filled else 1.0
        axes.stairs(heights, edges, fill=filled, color=colour, alpha=alpha, label=method)
        top = max(top, float(heights.max()))
    return top
