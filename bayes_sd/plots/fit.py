"""Figures of the fit: its Hessian and its residuals."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayes_sd.arrays import Floats
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.plots.style import BLUE, GREEN, VERMILION, new_figure
from bayes_sd.shellmodel.nucleus import ELEMENTS, Nucleus


def eigenvalue_spectrum(spectra: Mapping[str, Floats]) -> Figure:
    """Named sets of descending Hessian eigenvalues, in 1/MeV². Negative ones are marked as such."""
    figure = new_figure(7, 3.4)
    axes = figure.subplots()
    styles = zip(spectra.items(), "o+x", (BLUE, VERMILION, GREEN), strict=False)
    for (label, values), marker, colour in styles:
        number = np.arange(1, len(values) + 1)
        axes.semilogy(
            number[values > 0], values[values > 0], marker, color=colour, markersize=4, label=label
        )
        if (values <= 0).any():
            axes.semilogy(
                number[values <= 0],
                -values[values <= 0],
                "v",
                color=colour,
                label=f"{label}, negative",
            )
    axes.set(xlabel="Principal component", ylabel=r"Eigenvalue (MeV$^{-2}$)")
    axes.secondary_yaxis(
        "right",
        functions=(
            lambda x: 1e3 / np.sqrt(np.maximum(x, 1e-30)),
            lambda s: 1e6 / np.maximum(s, 1e-30) ** 2,
        ),
    ).set_ylabel(r"$\sigma$ (keV)")
    axes.legend(frameon=False)
    return figure


def composition(names: Sequence[str], components: Floats, shown: int = 6) -> Figure:
    """What the stiffest components are made of."""
    figure = new_figure(9, 3.6)
    axes, rows = figure.subplots(), components[:shown]
    limit = np.abs(rows).max()
    image = axes.imshow(rows, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    axes.set_xticks(range(len(names)), list(names), rotation=90, fontsize=6)
    axes.set_yticks(range(len(rows)), [rf"$\mu_{{{k + 1}}}$" for k in range(len(rows))])
    figure.colorbar(image, label="Weight", pad=0.01)
    return figure


def draw_chart(
    axes: Axes, nuclei: Sequence[Nucleus], values: Floats, label: str, *, signed: bool
) -> None:
    """A value for each nucleus on the chart of nuclides."""
    protons, neutrons = np.array([(n.protons, n.neutrons) for n in nuclei]).T
    grid = np.full((np.ptp(protons) + 1, np.ptp(neutrons) + 1), np.nan)
    grid[protons - protons.min(), neutrons - neutrons.min()] = values
    limit = np.abs(values).max(initial=1e-9, where=np.isfinite(values))
    image = axes.imshow(
        grid,
        origin="lower",
        cmap="RdBu_r" if signed else "viridis",
        vmin=-limit * signed,
        vmax=limit,
        extent=(
            neutrons.min() - 0.5,
            neutrons.max() + 0.5,
            protons.min() - 0.5,
            protons.max() + 0.5,
        ),
    )
    rows = range(protons.min(), protons.max() + 1)
    axes.set_yticks(rows, [ELEMENTS[z] for z in rows])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Neutron number N", facecolor="0.85")
    axes.figure.colorbar(image, ax=axes, label=label, location="top", shrink=0.9)


def residual_charts(table: LevelTable, energies: Floats) -> Figure:
    """Each nucleus's mean residual, and the scatter of its levels about that."""
    residuals, counts = 1e3 * (table.energies - energies), np.bincount(table.nucleus_index)
    means = table.sum_by_nucleus(residuals) / counts
    squares = table.sum_by_nucleus((residuals - means[table.nucleus_index]) ** 2)
    scatter = np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))
    figure = new_figure(7, 4.1)
    left, right = figure.subplots(1, 2)
    draw_chart(
        left,
        table.nuclei,
        np.where(table.has_binding_energy, means, np.nan),
        "Mean of experiment − model (keV)",
        signed=True,
    )
    draw_chart(right, table.nuclei, scatter, "Scatter about that mean (keV)", signed=False)
    return figure
