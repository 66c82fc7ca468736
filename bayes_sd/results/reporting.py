"""A run's figures and its report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bayes_sd.arrays import Floats
from bayes_sd.calibration.coverage import BINDING, EXCITATION, MIRRORS
from bayes_sd.formats.models import model_text
from bayes_sd.formats.records import write_atomically
from bayes_sd.plots import calibration as calibration_plots
from bayes_sd.plots import fit as fit_plots
from bayes_sd.plots import sampling as sampling_plots
from bayes_sd.plots.saving import image_format, png_and_pdf, render
from bayes_sd.report.pages import render_page
from bayes_sd.results.calibrating import strengths_in_use
from bayes_sd.results.corners import of_components
from bayes_sd.results.result import Source
from bayes_sd.results.run import Run
from bayes_sd.results.shipped import shift_trials
from bayes_sd.tasks import Runner


def save_figure(figure: Figure, path: Path) -> None:
    write_atomically(path, render(figure, image_format(path.suffix)))


def write_report(run: Run, runner: Runner) -> None:
    """Write `report.html`, `corner.png`, and each figure as a PDF."""
    drawings, images = _drawings(run), {}
    results = runner.map(_draw, list(drawings.values()), "Drawing figures")
    for name, (png, pdf) in zip(drawings, results, strict=True):
        images[name] = png
        write_atomically(run.folder / "figures" / f"{name}.pdf", pdf)
    write_atomically(run.folder / "corner.png", images["corner"])
    units = {unknown.name: unknown.unit for unknown in run.fit.mode.layout.unknowns}
    context = {"identity": run.identity, "resolved": model_text(run.model), "scale_units": units}
    write_atomically(
        run.folder / "report.html", render_page("run.html", images, run.summary | context)
    )


def _drawings(run: Run) -> dict[str, Callable[[], Figure]]:
    """The slowest first. They carry their data, since a worker may not see the folder."""
    summary, laplace, interaction = run.summary, run.fit.laplace, run.model.interaction
    parameters = np.concatenate(run.fit.split(run.chains().points)[0])
    full = np.array(summary["laplace"]["full_hessian_eigenvalues"])
    of_levels = {
        k: v for k, v in run.energy_coverage.trials.items() if k in (BINDING, EXCITATION, MIRRORS)
    }
    kinds = of_levels | shift_trials(interaction) | strengths_in_use(run)[0].by_kind
    subsets = summary["coverage"]["subsets"] | summary["calibration"]["subsets"]
    return {
        "corner": of_components(run, None, run.preferred_source()),
        "predicted": partial(calibration_plots.predicted_against_measured, kinds),
        "coverage_curves": partial(calibration_plots.coverage_curves, kinds),
        "matrix_elements": partial(
            sampling_plots.matrix_elements, interaction.names, interaction.values, parameters
        ),
        **{
            f"chains_{name}": partial(sampling_plots.traces_and_ranks, _traces(run, name))
            for name in run.samplers
        },
        "composition": partial(fit_plots.composition, interaction.names, laplace.components),
        "components": partial(sampling_plots.shifts_and_widths, summary["validation"]),
        "mahalanobis": partial(
            sampling_plots.mahalanobis, laplace.project(parameters) / laplace.sigmas
        ),
        "eigenvalues": partial(
            fit_plots.eigenvalue_spectrum,
            {"Gauss-Newton": laplace.eigenvalues, "Full Hessian": full},
        ),
        "residuals": partial(fit_plots.residual_charts, run.model.table, run.fit.mode.energies),
        "coverage": partial(calibration_plots.coverage, subsets),
    }


def _draw(drawing: Callable[[], Figure]) -> tuple[bytes, bytes]:
    return png_and_pdf(drawing())


def _traces(run: Run, sampler: Source) -> dict[str, Floats]:
    chains = run.chains(sampler)
    components = 1e3 * run.fit.laplace.project(run.fit.split(chains.points)[0])
    shown = {rf"$\mu_{{{k}}}$ (keV)": components[..., k - 1] for k in (1, components.shape[-1])}
    if "sigma_level" in chains.posterior:
        shown[r"$\sigma_\mathrm{level}$ (keV)"] = 1e3 * chains.posterior["sigma_level"].values
    return shown | {"Log posterior": chains.statistics["lp"].values}
