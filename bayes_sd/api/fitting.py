"""The public functions that fit, sample and judge a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from bayes_sd.api.sources import opened
from bayes_sd.arrays import Floats
from bayes_sd.display import Table
from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import STRENGTHS
from bayes_sd.formats.models import built_in_models, load_model
from bayes_sd.formats.strength_tables import read_strengths
from bayes_sd.inference import sampling
from bayes_sd.inference.fitting import find_posterior
from bayes_sd.inference.posterior import Posterior
from bayes_sd.likelihood.model import Model
from bayes_sd.results import judging, summaries
from bayes_sd.results.result import Result
from bayes_sd.results.run import Run
from bayes_sd.results.shipped import STRENGTHS_FILE
from bayes_sd.results.workers import running
from bayes_sd.samplers.sampling import SAMPLERS, Rule, Sampler
from bayes_sd.shellmodel.space import SD
from bayes_sd.study import claim
from bayes_sd.study.study import open_study, reopen_study
from bayes_sd.tasks import Runner

ModelSource = Model | str | Path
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

    `model` is a `Model`, a built-in name or a TOML file, and `out` is by default `chains/<its
    name>`. With no `samplers` it stops at the Laplace approximation, and without `report` before
    the validation. `min_ess` and `max_draws` replace the model's; raising them extends a finished
    run.
    """
    samplers = [cast(Sampler, samplers)] if isinstance(samplers, str) else samplers
    is_built_in = isinstance(model, str) and model.lower() in built_in_models()
    model = _loaded(model)
    folder = Path(out or Path("chains", model.name))
    if is_built_in:
        model = claim.continued_model(folder, model, seed)
    rule = _checked_rule(model, samplers, seed, min_ess=min_ess, max_draws=max_draws)
    with (
        running(runner) as runner,
        open_study(model, folder, runner, seed=seed, force=force, coarse=not samplers) as study,
    ):
        for sampler in samplers:
            found = study.sample(sampler, rule).diagnostics
            if not found.converged and rule.is_hopeless(found):
                return Run.open(folder)  # The other sampler would fare no better.
        if samplers and report:
            summary = study.run.summary
            if "validation" not in summary:
                study.validate()
            if not ("fit_score" in summary and (folder / "report.html").exists()):
                study.write_report()
    return Run.open(folder)


def posterior(model: ModelSource, *, runner: Runner | None = None) -> Posterior:
    """The log probability of a model, for a sampler of your own. It needs no folder.

    It finds the MAP and trains the emulator, or takes both from the cache.
    """
    with running(runner) as runner:
        return find_posterior(_loaded(model), runner)


def sample(
    model: ModelSource | Posterior,
    sampler: Sampler = "pymc",
    *,
    seed: int = 0,
    min_ess: float | None = None,
    max_draws: int | None = None,
    runner: Runner | None = None,
) -> Result:
    """Sample a model or its posterior in memory. The draws are those that `run` would store."""
    source = model if isinstance(model, Posterior) else _loaded(model)
    model = source.fit.model if isinstance(source, Posterior) else source
    rule = _checked_rule(model, [sampler], seed, min_ess=min_ess, max_draws=max_draws)
    with running(runner) as runner:
        first = source if isinstance(source, Posterior) else find_posterior(model, runner)
        last, chains = sampling.sample(first, sampler, seed, rule, runner)
    summary = summaries.of_posterior(last) | {"samplers": {sampler: summaries.of_chains(chains)}}
    return Result(last, {sampler: chains}, seed, summary)


def with_draws(
    source: Posterior | Result, draws: Floats, *, runner: Runner | None = None
) -> Result:
    """Your own draws of a posterior, as a result for `predict`, `validate`, `corner` and `export`.

    `draws` has the shape (chains, draws, entries) or (draws, entries). Its entries are those of
    `Posterior.names`, or the parameters alone. Over 20,000 draws are thinned. Draws outside the
    emulator's region are solved exactly or, if they are many, retrain it.
    """
    if not isinstance(source, Posterior | Result):
        raise InputError(
            f"Draws belong to a Posterior or a Result, not a {type(source).__name__}. "
            "`posterior(model)` and `Run.open(folder)` give one."
        )
    with running(runner) as runner:
        first = source if isinstance(source, Posterior) else source.posterior(runner)
        last, chains = sampling.adopt(first, draws, runner)
    summary = summaries.of_posterior(last) | {"samplers": {"own": summaries.of_chains(chains)}}
    strengths = source.strengths if isinstance(source, Result) else None
    return Result(last, {"own": chains}, 0, summary, strengths)


def validate(
    run: Result | str | Path,
    observables: Sequence[str] = (),
    *,
    exact: int = 0,
    runner: Runner | None = None,
) -> Result:
    """Judge Laplace against MCMC, for the fitted energies and any `observables`.

    The verdict is in the `summary` of what it returns, and a run's report is rewritten. `exact`
    posterior draws are also solved exactly, to measure the emulator.
    """
    result = opened(run)
    if exact and not 2 <= exact <= MAX_EXACT_DRAWS:
        raise InputError(f"--exact takes from 2 to {MAX_EXACT_DRAWS:,} draws, not {exact:,}.")
    result.chains()  # Its absence is reported before the folder is locked.
    observables = [observables] if isinstance(observables, str) else observables
    with running(runner) as runner:
        if not isinstance(result, Run):
            result.summary.update(
                judging.judge(result, result.posterior(), observables, exact, runner)
            )
            return result
        with reopen_study(result, runner) as study:
            study.validate(observables, exact)
            study.write_report()
    return Run.open(result.folder)


def calibrate(
    run: Run | str | Path,
    strengths: str | Path | None = None,
    *,
    force: bool = False,
    runner: Runner | None = None,
) -> Run:
    """Infer a run's own operator constants and amplitude errors, and store them in its folder.

    `strengths` is a table of measured strengths and moments, by default the built-in one.
    """
    stored = opened(run)
    if not isinstance(stored, Run):
        raise InputError("A calibration is stored in a run folder. Make one with `run`.")
    interaction = stored.model.interaction
    if strengths is None and interaction.space != SD:
        raise InputError(
            "The built-in strengths are of the sd shell, and this run is of the "
            f"{interaction.space.name} space. Give your own table with --strengths."
        )
    table = read_strengths(strengths or STRENGTHS, interaction)
    with running(runner) as runner, reopen_study(stored, runner) as study:
        if (stored.folder / STRENGTHS_FILE).exists() and not force:
            raise InputError(f"{stored.folder} is calibrated already. Add --force to replace that.")
        study.calibrate_strengths(table)
        if "validation" in study.run.summary:
            study.write_report()
    return Run.open(stored.folder)


def compare(runs: Sequence[Result | str | Path]) -> Table[dict[str, Any]]:
    """Runs on the same levels, ranked by their fit's leave-one-nucleus-out log predictive score."""
    runs = [runs] if isinstance(runs, Result | str | Path) else runs
    return Table(judging.rank([opened(each) for each in runs]), dict)


def _loaded(model: ModelSource) -> Model:
    if isinstance(model, Posterior | Result):
        raise InputError(f"A model is needed, not a {type(model).__name__}. Give its `.fit.model`.")
    return model if isinstance(model, Model) else load_model(model)


def _checked_rule(model: Model, samplers: Sequence[str], seed: int | None, **given: Any) -> Rule:
    """When sampling stops: as the model says, but for what is given here."""
    if unknown := set(samplers) - set(SAMPLERS):
        raise InputError(f"There is no sampler {unknown.pop()!r}. Choose emcee or pymc.")
    if seed is not None and not 0 <= seed < 2**63:
        raise InputError(f"The seed must be a whole number from 0 to 2⁶³ − 1, not {seed}.")
    return replace(model.rule, **{key: value for key, value in given.items() if value is not None})
