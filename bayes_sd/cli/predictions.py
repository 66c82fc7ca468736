"""Commands that compute observables."""

import sys
import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bayes_sd
from bayes_sd.cli import options as o
from bayes_sd.cli.console import runner_with_progress
from bayes_sd.cli.results import print_values
from bayes_sd.cli.side_by_side import Found, open_runs, print_decay, print_predictions, to_draw
from bayes_sd.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayes_sd.results.run import Run

Observables = Annotated[
    list[str],
    typer.Argument(
        metavar="OBSERVABLE...",
        help='Such as "Ex(28Si, 2_1)", "Sn(24O)" or "BE2(26Mg, 2_1 -> 0_1)".',
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--constant",
        metavar="NAME=VALUE[+-ERROR]",
        help="e_p, e_n, b, gl_p, gl_n, gs_p, gs_n, g_A, quenching and others. Repeatable.",
    ),
]
NucleusName = Annotated[str, typer.Argument(metavar="NUCLEUS", help="Such as 24Mg.")]
States = Annotated[int, typer.Option(help="How many of the lowest states.")]
Draws = Annotated[
    int | None, typer.Option(metavar="N", help="Posterior draws to use.  [default: 1000]")
]
TheoryError = Annotated[
    bool, typer.Option(help="Include the theory error, and that of calibrated constants.")
]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Draw the result to a .png, .pdf or .svg.")
]
Details = Annotated[
    bool,
    typer.Option("--details", help="Also the error budget, drivers, checks and correlations."),
]


@o.app.command()
def predict(
    observables: Observables,
    run: o.RunFolders = None,
    posterior: o.Posterior = None,
    draws: Draws = None,
    exact: Annotated[bool, typer.Option("--exact", help="Solve every draw exactly.")] = False,
    linear: Annotated[
        bool, typer.Option("--linear", help="Propagate the Laplace covariance linearly.")
    ] = False,
    theory_error: TheoryError = True,
    constant: Assignments = None,
    seed: Annotated[
        int, typer.Option(min=0, help="For Laplace draws, the theory error and the constants.")
    ] = 0,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the draws to a .csv or .nc.")
    ] = None,
    plot: Plot = None,
    measured: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VALUE[+-ERROR]", help="Mark on the plot, once for each observable in turn."
        ),
    ] = None,
    details: Details = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Propagate the posterior to observables."""
    from bayes_sd.formats.exchange import require_new
    from bayes_sd.formats.predictions import require_draws_suffix, write_prediction
    from bayes_sd.observables import Constant, Constants

    if exact and linear:
        raise InputError("Give --exact or --linear, not both.")
    if measured and (not plot or len(measured) > len(observables)):
        raise InputError("--measured marks a --plot, at most once for each observable.")
    marks = [Constant.from_text(text) for text in measured or ()]
    if save:
        if len(run or ()) > 1:
            raise InputError("--save writes the draws of one run. Give one --run at a time.")
        require_draws_suffix(save)
        require_new(save, force=force)
    ask = partial(
        bayes_sd.predict,
        observables,
        posterior=posterior,
        draws=draws,
        method="exact" if exact else "linear" if linear else "emulator",
        theory_error=theory_error,
        constants=Constants.from_assignments(constant or ()),
        seed=seed,
    )
    runs = _open(run, observables, plot)
    found = _for_each(runs, ask, workers, scheduler)
    print_predictions(found, runs, "laplace" if linear else posterior, json, details=details)
    prediction = next(iter(found.values()))
    if save:
        write_prediction(prediction, save)
    if plot:
        known = (e for own in reversed(found.values()) for e in own)
        by_name = {e.name: (e.measured.value, e.measured.error) for e in known if e.measured}
        by_name |= {e.name: (m.value, m.error) for e, m in zip(prediction, marks, strict=False)}
        _save(bayes_sd.histograms(to_draw(found), by_name), plot)


@o.app.command()
def levels(
    nucleus: NucleusName,
    states: States = 10,
    run: o.RunFolders = None,
    posterior: o.Posterior = None,
    draws: Draws = None,
    theory_error: TheoryError = True,
    plot: Plot = None,
    details: Details = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Predict a level scheme, with error bands."""
    from bayes_sd.observables.intruders import CAUSE, may_be_displaced
    from bayes_sd.results.spectra import remembered_states
    from bayes_sd.shellmodel.nucleus import Nucleus

    runs, named = _open(run, nucleus, plot), Nucleus.from_name(nucleus)
    first = next(iter(runs.values()))
    with runner_with_progress(workers, scheduler) as runner:
        lowest = remembered_states(first.fit.region.centre, named, states, runner)
    space, tables = first.model.interaction.space, [own.model.table for own in runs.values()]
    withheld = [
        s for s in lowest[1:] if theory_error and any(may_be_displaced(space, s, t) for t in tables)
    ]
    names = [f"Ex({named}, {state.label})" for state in lowest if state not in withheld]
    ask = partial(
        bayes_sd.predict, names, posterior=posterior, draws=draws, theory_error=theory_error
    )
    found = _for_each(runs, ask, workers, scheduler)
    medians = [estimate.median for estimate in next(iter(found.values()))]
    order = sorted(range(len(names)), key=medians.__getitem__)
    found = {
        name: type(own)([own[k] for k in order], own.correlation[order][:, order])
        for name, own in found.items()
    }
    print_predictions(found, runs, posterior, json, details=details)
    if withheld:
        note = (
            f"Withheld, as the fit lacks them: {', '.join(state.label for state in withheld)}. "
            f"{CAUSE} --no-theory-error gives all the states of the pf space alone."
        )
        print(
            f"\n{textwrap.fill(note, 100, break_on_hyphens=False)}",
            file=sys.stderr if json else None,
        )
    if plot:
        figure = bayes_sd.level_scheme(to_draw(found), first.model.given_table, withheld=withheld)
        _save(figure, plot)


@o.app.command()
def decay(
    nucleus: NucleusName,
    state: Annotated[
        str | None,
        typer.Argument(metavar="[STATE]", help="Such as 2_2.  [default: the ground state]"),
    ] = None,
    run: o.RunFolders = None,
    least_share: Annotated[
        float, typer.Option(metavar="FRACTION", help="Weaker branches are summed.")
    ] = 0.01,
    posterior: o.Posterior = None,
    draws: Draws = None,
    plot: Plot = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Predict a beta or gamma decay scheme, with error bands."""
    ask = partial(
        bayes_sd.decay, nucleus, state, least_share=least_share, posterior=posterior, draws=draws
    )
    runs = _open(run, nucleus, plot)
    found = _for_each(runs, ask, workers, scheduler)
    print_decay(found, runs, posterior, json)
    if plot:
        _save(bayes_sd.decay_scheme(to_draw(found)), plot)


@o.app.command()
def evaluate(
    observables: Observables,
    interaction: o.InteractionFile = None,
    space: o.Space = None,
    scaling: o.Scaling = None,
    limit: o.Limits = None,
    hw: o.Hw = None,
    lawson: o.Lawson = None,
    constant: Assignments = None,
    workers: o.Workers = None,
    json: o.Json = False,
) -> None:
    """Compute observables exactly, for one interaction."""
    chosen, constants = (
        o.interaction_from(interaction, space, scaling, limit, hw, lawson, observables),
        bayes_sd.Constants.from_assignments(constant or ()),
    )
    with runner_with_progress(workers, None) as runner:
        values = bayes_sd.evaluate(observables, chosen, constants=constants, runner=runner)
    print_values(values, json)


def _open(folders: list[str] | None, about: str | list[str], plot: Path | None) -> dict[str, "Run"]:
    """A bad name for the plot is refused before any work."""
    if plot:
        from bayes_sd.plots.saving import image_format

        image_format(plot.suffix)
    return open_runs(folders, about)


def _for_each(
    runs: Mapping[str, "Run"], ask: Callable[..., Found], workers: int | None, scheduler: str | None
) -> dict[str, Found]:
    with runner_with_progress(workers, scheduler) as runner:
        return {name: ask(run=opened, runner=runner) for name, opened in runs.items()}


def _save(figure: "Figure", path: Path) -> None:
    from bayes_sd.results.reporting import save_figure

    save_figure(figure, path)
