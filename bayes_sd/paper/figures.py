"""Which results go into which figure. Figures keep the paper's numbers."""

from dataclasses import replace

from matplotlib.figure import Figure

from bayes_sd.paper.analysis import Analysis
from bayes_sd.paper.published import Bound, Distributions, Publication
from bayes_sd.plots import paper as plots


def figure_name(number: int) -> str:
    return f"figure_{number:02}"


def draw_figures(analysis: Analysis, publication: Publication) -> dict[str, Figure]:
    """By the name of their files, without the suffix."""
    both, table = {"Laplace": analysis.laplace, "MCMC": analysis.mcmc}, analysis.fit.model.table
    residuals = {"USDB": analysis.laplace.normalised, "MCMC mean": analysis.mcmc.normalised}
    tests = dict(zip(residuals, (each.tests for each in both.values()), strict=True))
    corrected = {"Approximate": analysis.laplace.eigenvalues} | {
        "Corrected, " + (rf"$\epsilon$ = {step:g} MeV" if step else r"$\epsilon \to 0$"): values
        for step, values in analysis.corrected.items()
    }
    printed = publication.components
    return {
        figure_name(1): plots.residual_histogram(residuals),
        figure_name(2): plots.rotated_quantiles(residuals, tests),
        figure_name(3): plots.spectra_beside_published(
            {name: each.eigenvalues for name, each in both.items()},
            {number: row.eigenvalue for number, row in printed.items()},
        ),
        f"{figure_name(3)}_corrected": plots.spectra_beside_published(
            corrected,
            {
                number: row.corrected_eigenvalue
                for number, row in printed.items()
                if not isinstance(row.corrected_eigenvalue, Bound)
            },
        ),
        figure_name(4): plots.uncertainty_charts(
            table.nuclei, {name: each.sigmas[table.references] for name, each in both.items()}
        ),
    } | {
        figure_name(figure.number): plots.distributions(_panels(analysis, figure))
        for figure in publication.distributions
    }


def _panels(analysis: Analysis, figure: Distributions) -> list[plots.Panel]:
    laplace, mcmc = analysis.laplace.prediction, analysis.mcmc.prediction
    panels = [
        plots.Panel(
            name,
            {"Laplace": laplace[name].draws, "MCMC": mcmc[name].draws},
            band,
            figure.measured.get(name),
        )
        for name, band in figure.bands.items()
    ]
    return panels + [replace(p, logarithmic=True) for p in panels if figure.also_logarithmic]
