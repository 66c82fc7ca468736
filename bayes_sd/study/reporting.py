"""A run's figures and its report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bayes_sd.formats.records import write_atomically
from bayes_sd.likelihood.error_model import SCALE_UNITS
from bayes_sd.plots import fit as fit_plots
from bayes_sd.plots import sampling as sampling_plots
from bayes_sd.plots.corner_plot import corner_plot
from bayes_sd.plots.saving import image_format, render
from bayes_sd.report.pages import render_page
from bayes_sd.samplers.sampling import Sampler
from bayes_sd.study.run import Run, Source
from bayes_sd.tasks import Progress

_LAPLACE_DRAWS = 10_000


def corner(
    run: Run, components: Sequence[int] | None = None, source: Source | None = None
) -> Figure:
    source, laplace = source or run.preferred_source(), run.fit.laplace
    if source == "laplace":
        draws, label = run.draws(_LAPLACE_DRAWS, source).parameters, "Laplace draws"
    else:
        chains = run.chains(source)
        draws = run.draws(chains.diagnostics.draws, source).parameters
        label = f"MCMC ({source}{'' if chains.diagnostics.converged else ', not converged'})"
    return corner_plot(laplace.project(draws), laplace.sigmas, components, label)


def save_figure(figure: Figure, path: Path) -> None:
    write_atomically(path, render(figure, image_format(path.suffix)))


def write_report(run: Run, progress: Progress) -> None:
    """Write `report.html`, `corner.png`, and each figure as a PDF."""
    summary, figures = run.summary, _figures(run)
    images: dict[str, bytes] = {}
    for name, figure in figures.items():
        progress("Drawing figures", len(images), len(figures))
        images[name] = render(figure, "png")
        save_figure(figure, run.folder / "figures" / f"{name}.pdf")
    progress("Drawing figures", len(images), len(figures))
    write_atomically(run.folder / "corner.png", images["corner"])
    context = {"identity": run.identity, "resolved": run.model.resolved, "scale_units": SCALE_UNITS}
    write_atomically(run.folder / "report.html", render_page("run.html", images, summary | context))


def _figures(run: Run) -> dict[str, Figure]:
    summary, laplace, interaction = run.summary, run.fit.laplace, run.model.interaction
    parameters = run.chains().points[..., : len(laplace.mean)].reshape(-1, len(laplace.mean))
    spectra = {
        "Gauss-Newton": laplace.eigenvalues,
        "Full Hessian": np.array(summary["laplace"]["full_hessian_eigenvalues"]),
    }
    return {f"chains_{sampler}": _chains_figure(run, sampler) for sampler in run.samplers} | {
        "corner": corner(run),
        "components": sampling_plots.shifts_and_widths(summary["validation"]),
        "mahalanobis": sampling_plots.mahalanobis(laplace.project(parameters) / laplace.sigmas),
        "eigenvalues": fit_plots.eigenvalue_spectrum(spectra),
        "composition": fit_plots.composition(interaction.names, laplace.components),
        "matrix_elements": sampling_plots.matrix_elements(
            interaction.names, interaction.values, parameters
        ),
        "residuals": fit_plots.residual_charts(run.model.table, laplace.energies),
        "coverage": fit_plots.coverage(summary["coverage"]["subsets"]),
    }


def _chains_figure(run: Run, sampler: Sampler) -> Figure:
    chains = run.chains(sampler)
    components = 1e3 * run.fit.laplace.project(run.fit.split(chains.points)[0])
    shown = {rf"$\mu_{{{k}}}$ (keV)": components[..., k - 1] for k in (1, components.shape[-1])}
    if "sigma_level" in chains.posterior:
        shown[r"$\sigma_\mathrm{level}$ (keV)"] = 1e3 * chains.posterior["sigma_level"].values
    return sampling_plots.traces_and_ranks(
        shown | {"Log posterior": chains.statistics["lp"].values}
    )
