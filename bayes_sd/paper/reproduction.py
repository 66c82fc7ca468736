"""The whole reproduction, from an empty folder to its page."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_sd.errors import InputError
from bayes_sd.formats.models import load_model
from bayes_sd.formats.records import write_atomically, write_json
from bayes_sd.inference.validating import thinned
from bayes_sd.likelihood.model import Model
from bayes_sd.observables import evaluate
from bayes_sd.paper import folder as layout
from bayes_sd.paper.analysis import Analysis, Outcome, corrected_eigenvalues, predict_about
from bayes_sd.paper.figures import draw_figures, figure_name
from bayes_sd.paper.published import FOX_2020, Publication
from bayes_sd.paper.rows import Row, all_rows
from bayes_sd.paper.tables import Table, csv_files, reading_tables
from bayes_sd.plots.saving import png_and_pdf
from bayes_sd.report.pages import render_page
from bayes_sd.results.run import Run
from bayes_sd.results.workers import open_runner
from bayes_sd.samplers.sampling import Sampler
from bayes_sd.study.study import open_study
from bayes_sd.study.writer import locked
from bayes_sd.tasks import Runner
from bayes_sd.version import __version__

STEPS = (0.02, 0.5)
"""The range of ε in MeV. Below it single precision limits the differences."""
SAMPLER: Sampler = "pymc"


@dataclass(frozen=True, eq=False)
class Reproduction:
    """`rows` compare each number, `tables` round them for reading, and `analysis` has the arrays.
    `about` holds the settings, the sampler's diagnostics and this call's CPU seconds."""

    folder: Path
    rows: Sequence[Row]
    tables: Mapping[str, Table]
    analysis: Analysis
    about: Mapping[str, Any]

    @property
    def page(self) -> Path:
        return self.folder / layout.PAGE

    def to_dict(self) -> dict[str, Any]:
        return {"rows": [row.to_dict() for row in self.rows], **self.about}


def reproduce(
    out: str | Path | None = None,
    *,
    epsilon: float | None = None,
    seed: int | None = None,
    force: bool = False,
    publication: Publication = FOX_2020,
    runner: Runner | None = None,
) -> Reproduction:
    """Recompute the paper's figures and tables into the folder `out`. It resumes.

    The corrected Hessian is taken in the limit of a small step. `epsilon`, in MeV, adds the one
    from exact solves that far away; the paper's is 0.1. Like `seed`, it is by default the folder's.
    """
    if epsilon is not None and not STEPS[0] <= epsilon <= STEPS[1]:
        raise InputError(
            f"--epsilon takes a step from {STEPS[0]} to {STEPS[1]} MeV, not {epsilon:g}. The "
            "paper's is 0.1, and the limit of a small step needs no option."
        )
    if seed is not None and not 0 <= seed < 2**63:
        raise InputError(f"The seed must be a whole number from 0 to 2⁶³ − 1, not {seed}.")
    folder, model = Path(out or layout.DEFAULT), load_model(publication.model)
    with open_runner() if runner is None else nullcontext(runner) as runner, locked(folder):
        settings, restart = layout.take(folder, model, layout.Settings(seed, epsilon), force=force)
        clock = _Clock(runner)
        with clock("mcmc"):
            run = _sample(model, folder / layout.RUN, publication.draws, settings, restart, runner)
        analysis = _analyse(run, publication, settings.epsilon, runner, clock)
        about = asdict(settings) | {
            "version": __version__,
            "draws": {
                "laplace": len(analysis.laplace.prediction[0].draws),
                "mcmc": len(analysis.mcmc.prediction[0].draws),
            },
            "sampler": run.summary["samplers"][SAMPLER],
            "cpu_seconds": clock.seconds,
        }
        with clock("figures"):
            rows, tables = all_rows(analysis, publication), reading_tables(analysis, publication)
            result = Reproduction(folder, rows, tables, analysis, about)
            _write(result, publication, runner)
        write_json(folder / layout.DOCUMENT, result.to_dict())
    return result


class _Clock:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        began = self._runner.cpu_seconds
        yield
        self.seconds[stage] = round(self._runner.cpu_seconds - began, 2)


def _sample(
    model: Model, folder: Path, draws: int, settings: layout.Settings, restart: bool, runner: Runner
) -> Run:
    """Sample to convergence, and on until there are so many `draws`."""
    with open_study(model, folder, runner, seed=settings.seed, force=restart) as study:
        found = study.sample(SAMPLER, model.rule).diagnostics
        while found.converged and found.draws < draws:
            stricter = replace(model.rule, min_ess=found.min_ess + 1)
            found = study.sample(SAMPLER, stricter).diagnostics
    return Run.open(folder)


def _analyse(
    run: Run, publication: Publication, epsilon: float | None, runner: Runner, clock: _Clock
) -> Analysis:
    fit, names, constants = run.fit, list(publication.bands), publication.constants
    with clock("laplace_observables"):
        central = evaluate(names, fit.model.interaction, constants=constants, runner=runner)
        drawn = fit.split(fit.start.draw(publication.draws, np.random.default_rng(run.seed)))[0]
        prediction = predict_about(fit, fit.start, drawn, names, constants, runner)
        laplace = Outcome.from_laplace(fit, prediction)
    with clock("mcmc_observables"):
        count = min(publication.draws, run.chains(SAMPLER).diagnostics.draws)
        drawn = run.draws(count, SAMPLER).parameters
        prediction = predict_about(fit, fit.laplace, drawn, names, constants, runner)
    with clock("mcmc_levels"):
        energies = thinned(run.posterior(runner), run.chains(SAMPLER), runner)[1]
        mcmc = Outcome.from_draws(fit, drawn, energies, prediction)
    with clock("small_step"):
        corrected = {0.0: corrected_eigenvalues(fit, 0.0, runner)}
    if epsilon:
        with clock("finite_step"):
            corrected[epsilon] = corrected_eigenvalues(fit, epsilon, runner)
    return Analysis(fit, laplace, mcmc, corrected, {each.name: each.value for each in central})


def _write(result: Reproduction, publication: Publication, runner: Runner) -> None:
    folder, figures = result.folder, draw_figures(result.analysis, publication)
    images: dict[str, bytes] = {}
    for name, figure in figures.items():
        runner.progress("Drawing figures", len(images), len(figures))
        images[name], pdf = png_and_pdf(figure)
        write_atomically(folder / layout.FIGURES / f"{name}.png", images[name])
        write_atomically(folder / layout.FIGURES / f"{name}.pdf", pdf)
    runner.progress("Drawing figures", len(images), len(figures))
    for name, text in csv_files(result.analysis, result.rows).items():
        write_atomically(folder / layout.TABLES / f"{name}.csv", text)
    context = {
        "tables": result.tables,
        "rows": {row.name: row for row in result.rows},
        "distributions": {figure_name(each.number): each for each in publication.distributions},
        "constants": publication.constants,
        "levels": len(result.analysis.fit.model.table),
        "is_indefinite": any(values[-1] < 0 for values in result.analysis.corrected.values()),
    }
    write_atomically(result.page, render_page("paper.html", images, context | dict(result.about)))
