"""The corner plot of PCA parameters, with the Laplace approximation over it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse
from scipy import stats

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.plots.style import BLUE, DPI, VERMILION, plain

MAX_COMPONENTS = 12
_LEVELS = (0.68, 0.95)
"""The probability inside each contour. corner.py's own default is not this."""
_BINS = 30


def corner_plot(
    draws: Floats, sigmas: Floats, components: Sequence[int] | None, source: str
) -> Figure:
    """`draws` of μ has shape (draws, all components), and Laplace's `sigmas` are in MeV too.

    Components count from 1, stiffest first. By default they are the first three and the last two.
    """
    import corner  # It takes seconds.

    count = len(sigmas)
    chosen = list(components or sorted({1, 2, 3, count - 1, count} & set(range(1, count + 1))))
    if not all(1 <= k <= count for k in chosen) or len(set(chosen)) < len(chosen):
        raise InputError(f"Components are distinct numbers from 1 to {count}, not {chosen}.")
    if len(chosen) > MAX_COMPONENTS:
        raise InputError(
            f"A corner plot takes at most {MAX_COMPONENTS} components, not {len(chosen)}."
        )
    columns = np.array(chosen) - 1
    draws, sigmas = 1e3 * draws[:, columns], 1e3 * sigmas[columns]
    low, high = np.percentile(draws, [0.1, 99.9], axis=0)
    limits = list(zip(np.minimum(low, -3.3 * sigmas), np.maximum(high, 3.3 * sigmas), strict=True))

    figure = Figure(figsize=(1.5 * len(chosen) + 2.5,) * 2, dpi=DPI)
    corner.corner(
        draws,
        bins=_BINS,
        range=limits,
        fig=figure,
        color=BLUE,
        levels=_LEVELS,
        smooth=1.0,
        labels=[rf"$\mu_{{{k}}}$ (keV)" for k in chosen],
        label_kwargs={"fontsize": 12},
        max_n_ticks=4,
        plot_datapoints=False,
        plot_density=False,
        fill_contours=True,
        hist_kwargs={"density": True},
        quiet=True,
    )
    panels = np.array(figure.axes, object).reshape(len(chosen), -1)
    dashed = {"color": VERMILION, "linestyle": "--", "linewidth": 1.3}
    for row, sigma in enumerate(sigmas):
        grid = np.linspace(*limits[row], 200)
        diagonal = panels[row, row]
        diagonal.plot(grid, stats.norm.pdf(grid, scale=sigma), **dashed)
        diagonal.set_ylim(0, max(diagonal.get_ylim()[1], 1.1 * stats.norm.pdf(0, scale=sigma)))
        for column in range(row):
            for radius in np.sqrt(stats.chi2.ppf(_LEVELS, 2)):
                ellipse = Ellipse(
                    (0, 0), 2 * radius * sigmas[column], 2 * radius * sigma, fill=False, zorder=5
                )
                ellipse.set(**dashed)
                panels[row, column].add_patch(ellipse)
    handles = [Line2D([], [], color=BLUE), Line2D([], [], color=VERMILION, linestyle="--")]
    figure.legend(
        handles,
        [plain(source), "Laplace"],
        loc="upper right",
        bbox_to_anchor=(0.97, 0.96),
        frameon=False,
        fontsize=11,
        title="Contours hold 68% and 95%" if len(chosen) > 1 else None,
    )
    return figure
