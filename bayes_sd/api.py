"""Everything that the command line does, as functions.

Those that compute take an optional `runner` from `open_runner`, which sets the workers, a Dask
scheduler and progress reports. Without one they use all cores and the user's cache, silently.
"""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from bayes_sd import observables as physics
from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import STRENGTHS, sd_levels
from bayes_sd.formats.interactions import read_interaction, usdb
from bayes_sd.formats.models import Model, built_in_models, load_model
from bayes_sd.formats.strength_tables import read_strengths
from bayes_sd.observables import Constant, Constants, Method, Prediction, Value
from bayes_sd.observables.constants import DEFAULT_CONSTANTS
from bayes_sd.observables.request import Observables
from bayes_sd.samplers.sampling import SAMPLERS, Sampler
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import SD
from bayes_sd.shellmodel.spectrum import lowest_levels
from bayes_sd.study import calibrating, claim, exchange, exporting, scoring, validating
from bayes_sd.study.run import STRENGTHS_FILE, Run, Source
from bayes_sd.study.study import Study, open_study, reopen_study
from bayes_sd.study.workers import open_runner
from bayes_sd.tasks import Runner

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "Constant",
    "Constants",
    "Prediction",
    "Run",
    "calibrate",
    "compare",
    "corner",
    "evaluate",
    "export",
    "init",
    "load_model",
    "open_runner",
    "predict",
    "read_interaction",
    "run",
    "spectrum",
    "usdb",
    "validate",
]

ModelSource = Model | str | Path
RunSource = Run | str | Path | None
"""A run, its folder, or None for the posterior of `usdb` that ships with the package."""
MAX_EXACT_DRAWS = 1000


def run(
    model: ModelSource,
    out: str | Path | None = None,
    *,
    samplers: Sequence[Sampler] = SAMPLERS,
    report: bool = True,
    seed: int | None = None,
    min_ess: float | None = None,
    max_draws: int | None = None,
    force: bool = False,
    runner: Runner | None = None,
) -> Run:
    """Fit, sample, validate and report, doing only what the folder `out` does not have yet.

    `model` is a built-in name or a TOML file, and `out` is by default `chains/<its name>`. With no
    `samplers` it stops at the Laplace approximation, and without `report` before the validation.
    `min_ess` and `max_draws` replace the model's; raising them extends a finished run.
    """
    is_built_in = isinstance(model, str) and model.lower() in built_in_models()
    model = model if isinstance(model, Model) else load_model(model)
    folder = Path(out or Path("chains", model.name))
    if is_built_in:
        model = claim.continued_model(folder, model, seed)
    rule = model.rule(min_ess=min_ess, max_draws=max_draws)
    if unknown := set(samplers) - set(SAMPLERS):
        raise InputError(f"There is no sampler {unknown.pop()!r}. Choose emcee or pymc.")
    with (
        _running(runner) as runner,
        open_study(model, folder, runner, seed=seed, force=force) as study,
    ):
        for sampler in samplers:
            study.sample(sampler, rule)
        if samplers and report:
            summary = study.run.summary
            if "validation" not in summary:
                validating.validate(study)
            if not ("fit_score" in summary and (folder / "report.html").exists()):
                _write_report(study)
    return Run.open(folder)


def calibrate(
    run: Run | str | Path,
    strengths: str | Path | None = None,
    *,
    force: bool = False,
    runner: Runner | None = None,
) -> Run:
    """Infer the run's own operator constants and amplitude errors, and store them in its folder.

    `strengths` is a table of measured strengths and moments, by default the built-in one.
    """
    opened = _opened(run)
    space = opened.model.interaction.space
    if strengths is None and space != SD:
        raise InputError(
            f"The built-in strengths are of the sd shell, and this run is of the {space.name} "
            "space. Give your own table with --strengths."
        )
    table = read_strengths(strengths or STRENGTHS, space)
    if (opened.folder / STRENGTHS_FILE).exists() and not force:
        raise InputError(f"{opened.folder} is calibrated already. Add --force to replace that.")
    with _running(runner) as runner, reopen_study(opened, runner) as study:
        study.calibrate_strengths(table)
        if "validation" in study.run.summary:
            _write_report(study)
    return Run.open(opened.folder)


def validate(
    run: Run | str | Path,
    observables: Sequence[str] = (),
    *,
    exact: int = 0,
    runner: Runner | None = None,
) -> Run:
    """Judge Laplace against MCMC, for the fitted energies and any `observables`, and rewrite the
    report. `exact` posterior draws are also solved exactly, to measure the emulator."""
    opened = _opened(run)
    if exact and not 2 <= exact <= MAX_EXACT_DRAWS:
        raise InputError(f"--exact takes from 2 to {MAX_EXACT_DRAWS:,} draws, not {exact:,}.")
    opened.chains()  # Its absence is reported before the folder is locked.
    with _running(runner) as runner, reopen_study(opened, runner) as study:

        def observe(parameters: Floats) -> dict[str, Floats]:
            prediction = _propagate(
                opened, observables, parameters, theory_error=False, runner=study.runner
            )
            return {estimate.name: estimate.parameter_draws for estimate in prediction}

        validating.validate(study, observe=observe if observables else None, exact=exact)
        _write_report(study)
    return Run.open(opened.folder)


def compare(runs: Sequence[Run | str | Path]) -> list[dict[str, Any]]:
    """Runs on the same levels, ranked by their leave-one-nucleus-out log predictive score."""
    return scoring.rank_runs([_opened(each) for each in runs])


def corner(
    run: RunSource = None,
    components: Sequence[int] | None = None,
    *,
    posterior: Source | None = None,
) -> "Figure":
    """The corner plot of PCA parameters, counted from 1, with Laplace overlaid."""
    from bayes_sd.study import reporting  # Matplotlib is slow to import.

    return reporting.corner(_opened(run), components, posterior)


def predict(
    observables: Observables,
    run: RunSource = None,
    *,
    posterior: Source | None = None,
    draws: int | None = None,
    method: Method = "emulator",
    theory_error: bool = True,
    constants: Constants = DEFAULT_CONSTANTS,
    seed: int = 0,
    runner: Runner | None = None,
) -> Prediction:
    """Propagate posterior draws to observables such as `"BE2(26Mg, 2_1 -> 0_1)"`.

    The intervals include the run's calibration. Without `theory_error` they are the interaction's
    share alone. The `linear` method is gᵀCg about the MAP, and so uses the Laplace posterior.
    """
    opened = _opened(run)
    if method == "linear" and posterior not in (None, "laplace"):
        raise InputError("--linear uses the Laplace covariance. Leave out --posterior.")
    if draws is not None and draws < 2:
        raise InputError(f"An interval needs at least 2 draws, not {draws}.")
    drawn = opened.draws(draws, "laplace" if method == "linear" else posterior, seed=seed)
    with _running(runner) as runner:
        return _propagate(
            opened,
            observables,
            drawn.parameters,
            method=method,
            constants=constants,
            seed=seed,
            runner=runner,
            theory_error=theory_error,
            mean_residuals=drawn.mean_residuals,
            start=opened.model.interaction,
            measurements=calibrating.measurements_of(opened),
        )


def evaluate(
    observables: Observables,
    interaction: Interaction | None = None,
    *,
    constants: Constants = DEFAULT_CONSTANTS,
    runner: Runner | None = None,
) -> list[Value]:
    """Exact values for one interaction, by default USDB."""
    built_in = usdb()
    interaction = interaction or built_in
    measured = physics.measured_ground_states(sd_levels())
    with _running(runner) as runner:
        return physics.evaluate(
            observables,
            interaction,
            constants=constants,
            runner=runner,
            ground_states=measured if interaction.space == built_in.space else None,
        )


def spectrum(
    nucleus: Nucleus | str, states: int = 10, interaction: Interaction | None = None
) -> list[tuple[State, float]]:
    """The lowest states and their energies from the core in MeV, by default with USDB."""
    nucleus = Nucleus.from_name(nucleus) if isinstance(nucleus, str) else nucleus
    return lowest_levels(interaction or usdb(), nucleus, states)


def export(
    out: str | Path,
    draws: int | None = None,
    kind: Literal["int", "snt"] = "int",
    run: RunSource = None,
    *,
    best: bool = False,
    nucleus: Nucleus | str | None = None,
    posterior: Source | None = None,
    force: bool = False,
) -> list[Path]:
    """Write interaction files for BIGSTICK (`int`) or KSHELL (`snt`): so many posterior `draws`, or
    the `best` interaction. With a `nucleus` they include the calibration's drift there."""
    if (draws is None) != (best or (nucleus is not None and draws is None)):
        raise InputError("Give either --draws N or --best. --for NUCLEUS goes with both.")
    if draws is None and posterior:
        raise InputError("The best interaction is the MAP, not a draw. Leave out --posterior.")
    if kind not in get_args(exporting.Kind):
        raise InputError(f"The format is int or snt, not {kind!r}.")
    opened = _opened(run)
    nucleus = Nucleus.from_name(nucleus) if isinstance(nucleus, str) else nucleus
    if "correlation_length" in opened.model.errors.scales and nucleus is None:
        rms = opened.model.table.rms(opened.fit.laplace.energies)
        warnings.warn(
            f"{opened.model.name} leaves a smooth trend in the binding energies to its theory "
            f"error, so these interactions alone miss absolute energies by {rms:.2f} MeV rms. For "
            "binding energies use `predict`, --for NUCLEUS, or a model without correlation_length.",
            stacklevel=2,
        )
    return exporting.export(opened, Path(out), kind, draws, nucleus, posterior, force=force)


def init(folder: str | Path, model: ModelSource = "usdb", *, force: bool = False) -> Path:
    """Write a commented copy of a model, with its levels and interaction, to edit."""
    return exchange.write_editable(
        model if isinstance(model, Model) else load_model(model), Path(folder), force=force
    )


def _running(runner: Runner | None) -> AbstractContextManager[Runner]:
    return open_runner() if runner is None else nullcontext(runner)


def _opened(run: RunSource) -> Run:
    return run if isinstance(run, Run) else Run.open(run)


def _write_report(study: Study) -> None:
    from bayes_sd.study import reporting

    study.complete_summary()
    with study.clock("report"):
        reporting.write_report(study.run, study.runner)
    study.report()


def _propagate(
    run: Run, observables: Observables, parameters: Floats, **options: Any
) -> Prediction:
    return physics.propagate(
        observables,
        run.region.centre,
        run.region,
        parameters,
        calibration=calibrating.calibration_of(run),
        ground_states=physics.measured_ground_states(run.model.table),
        **options,
    )
