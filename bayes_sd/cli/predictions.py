"""Commands that compute observables."""

import sys
from collections.abc import Iterable
from math import floor, log10
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bayes_sd
from bayes_sd.cli import options as o
from bayes_sd.cli.console import print_json, print_table, runner_with_progress
from bayes_sd.errors import InputError

if TYPE_CHECKING:
    from bayes_sd.observables import Estimate, Prediction, Value
    from bayes_sd.observables.statistics import Band
    from bayes_sd.study.run import Run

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
        help="e_p, e_n, b, gl_p, gl_n, gs_p, gs_n, g_A or quenching. Repeatable.",
    ),
]
NucleusName = Annotated[str, typer.Argument(metavar="NUCLEUS", help="Such as 24Mg.")]
States = Annotated[int, typer.Option(help="How many of the lowest states.")]
Draws = Annotated[
    int | None, typer.Option(metavar="N", help="Posterior draws to use.  [default: 1000]")
]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Draw the result to a .png, .pdf or .svg.")
]


@o.app.command()
def predict(
    observables: Observables,
    run: o.RunFolder = None,
    posterior: o.Posterior = None,
    draws: Draws = None,
    exact: Annotated[bool, typer.Option("--exact", help="Solve every draw exactly.")] = False,
    linear: Annotated[
        bool, typer.Option("--linear", help="Propagate the Laplace covariance linearly.")
    ] = False,
    theory_error: Annotated[
        bool, typer.Option(help="Include the theory error in energies.")
    ] = True,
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
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Propagate the posterior to observables."""
    from bayes_sd.formats.predictions import require_draws_suffix, write_prediction
    from bayes_sd.observables import Constant, Constants
    from bayes_sd.plots.observables import histograms
    from bayes_sd.plots.saving import image_format
    from bayes_sd.study.exchange import require_new
    from bayes_sd.study.reporting import save_figure

    if exact and linear:
        raise InputError("Give --exact or --linear, not both.")
    if measured and (not plot or len(measured) > len(observables)):
        raise InputError("--measured marks a --plot, at most once for each observable.")
    marks = [Constant.from_text(text) for text in measured or ()]
    if save:
        require_draws_suffix(save)
        require_new(save, force=force)
    if plot:
        image_format(plot.suffix)
    opened = bayes_sd.Run.open(run)
    with runner_with_progress(workers, scheduler) as runner:
        prediction = bayes_sd.predict(
            observables,
            opened,
            posterior=posterior,
            draws=draws,
            method="exact" if exact else "linear" if linear else "emulator",
            theory_error=theory_error,
            constants=Constants.from_assignments(constant or ()),
            seed=seed,
            runner=runner,
        )
    _print_prediction(prediction, opened, "laplace" if linear else posterior, json, explain=True)
    if save:
        write_prediction(prediction, save)
    if plot:
        by_name = {
            e.name: (mark.value, mark.error) for e, mark in zip(prediction, marks, strict=False)
        }
        save_figure(histograms(prediction, by_name), plot)


@o.app.command()
def levels(
    nucleus: NucleusName,
    states: States = 10,
    run: o.RunFolder = None,
    posterior: o.Posterior = None,
    draws: Draws = None,
    plot: Plot = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Predict a level scheme, with error bands."""
    from bayes_sd.plots.observables import level_scheme
    from bayes_sd.plots.saving import image_format
    from bayes_sd.study.reporting import save_figure

    if plot:
        image_format(plot.suffix)
    opened = bayes_sd.Run.open(run)
    centre = opened.model.interaction.with_values(opened.fit.laplace.mean)
    names = [
        f"Ex({state.nucleus}, {state.label})"
        for state, _ in bayes_sd.spectrum(nucleus, states, centre)
    ]
    with runner_with_progress(workers, scheduler) as runner:
        prediction = bayes_sd.predict(
            names, opened, posterior=posterior, draws=draws, runner=runner
        )
    _print_prediction(prediction, opened, posterior, json, explain=False)
    if plot:
        save_figure(level_scheme(prediction, opened.model.table), plot)


@o.app.command()
def evaluate(
    observables: Observables,
    interaction: o.InteractionFile = None,
    space: o.Space = None,
    scaling: o.Scaling = None,
    constant: Assignments = None,
    workers: o.Workers = None,
    json: o.Json = False,
) -> None:
    """Compute observables exactly, for one interaction."""
    chosen, constants = (
        o.interaction_from(interaction, space, scaling),
        bayes_sd.Constants.from_assignments(constant or ()),
    )
    with runner_with_progress(workers, None) as runner:
        values = bayes_sd.evaluate(observables, chosen, constants=constants, runner=runner)
    _warn(values)
    if json:
        print_json({"observables": [value.to_dict() for value in values]})
        return
    print_table(
        ("Observable", "Value", "Unit"),
        (
            (v.name, f"{v.value:.7g}" if v.unit == "MeV" else f"{v.value:.4g}", v.unit)
            for v in values
        ),
        (0, 2),
    )
    _print_notes({value.name: value.notes for value in values})


@o.app.command()
def spectrum(
    nucleus: NucleusName,
    states: States = 10,
    interaction: o.InteractionFile = None,
    space: o.Space = None,
    scaling: o.Scaling = None,
    json: o.Json = False,
) -> None:
    """Print the lowest levels of a nucleus, for one interaction."""
    from bayes_sd.shellmodel.counting import dimension
    from bayes_sd.shellmodel.nucleus import Nucleus, format_spin
    from bayes_sd.shellmodel.spectrum import lowest_levels

    chosen, named = o.interaction_from(interaction, space, scaling), Nucleus.from_name(nucleus)
    size = dimension(chosen.space, named)
    print(f"Solving {named}: {size:,} M-scheme states", file=sys.stderr)
    found = lowest_levels(chosen, named, states)
    if json:
        rows = [
            {"J": s.two_j / 2, "T": s.two_t / 2, "n": s.rank, "energy": energy}
            for s, energy in found
        ]
        print_json({"nucleus": str(named), "dimension": size, "levels": rows})
        return
    sign = "+" if chosen.space.parity(named) > 0 else "-"
    print_table(
        ("J", "T", "n", "E (MeV)", "Ex (MeV)"),
        (
            (
                format_spin(s.two_j) + sign,
                format_spin(s.two_t),
                str(s.rank),
                f"{e:.4f}",
                f"{e - found[0][1]:.4f}",
            )
            for s, e in found
        ),
        (),
    )


def _print_prediction(
    prediction: "Prediction", run: "Run", source: str | None, json: bool, *, explain: bool
) -> None:
    _warn(prediction)
    source, model = source or run.preferred_source(), run.model
    if json:
        print_json(prediction.to_dict() | {"model": model.name, "posterior": source})
        return
    print(
        f"From {len(prediction[0].draws):,} {source} draws of {model.name}. {model.settings.note}\n"
    )
    parts = {"Interaction": "parameter", "Theory": "theory", "Constants": "from_constants"}
    parts = {title: key for title, key in parts.items() if any(getattr(e, key) for e in prediction)}

    def row(estimate: "Estimate") -> list[str]:
        spread = estimate.band.half_width
        digits = min(max(1 - floor(log10(spread)), 0), 8) if spread > 0 else 4

        def errors(band: "Band | None") -> str:
            return (
                f"+{band.p84 - band.median:.{digits}f} -{band.median - band.p16:.{digits}f}"
                if band
                else ""
            )

        ends = [f"{value:.{digits}f}" for value in (estimate.median, estimate.p16, estimate.p84)]
        return [
            estimate.name,
            *ends,
            estimate.unit,
            *(errors(getattr(estimate, key)) for key in parts.values()),
        ]

    print_table(
        ("Observable", "Median", "16%", "84%", "Unit", *parts), map(row, prediction), (0, 4)
    )
    _print_notes({e.name: e.notes + (_explanation(e) if explain else []) for e in prediction})
    if explain and len(prediction) > 1:
        print("\nCorrelations:")
        numbers = [str(k + 1) for k in range(len(prediction))]
        rows = zip(numbers, prediction, prediction.correlation, strict=True)
        print_table(
            ("", *numbers), ((f"{k} {e.name}", *(f"{c:+.2f}" for c in line)) for k, e, line in rows)
        )


def _explanation(estimate: "Estimate") -> list[str]:
    lines = []
    if drivers := estimate.drivers:
        leading = sorted(enumerate(drivers.components, 1), key=lambda pair: -pair[1])[:3]
        components = ", ".join(f"{number} ({share:.0%})" for number, share in leading)
        elements = list(drivers.matrix_elements.items())[:3]
        lines.append(f"Share of variance by principal component: {components}.")
        lines.append(
            "Squared correlation with matrix elements: "
            f"{', '.join(f'{name} {share:.0%}' for name, share in elements)}."
        )
    if (check := estimate.emulator) and estimate.method == "emulator":
        lines.append(
            f"The emulator is within {check.max_error:.1g} {estimate.unit} of {check.draws} exact "
            "solves."
        )
    return lines


def _print_notes(notes: dict[str, list[str]]) -> None:
    """A note that holds for every observable is printed once."""
    shared = [
        note for note in next(iter(notes.values())) if all(note in own for own in notes.values())
    ]
    print()
    for note in shared:
        print(note)
    for name, own in notes.items():
        if rest := [note for note in own if note not in shared]:
            print(f"{name}:", *rest, sep="\n  ")


def _warn(results: "Iterable[Estimate | Value]") -> None:
    for result in results:
        for warning in result.warnings:
            print(f"Warning: {result.name}: {warning}", file=sys.stderr)
