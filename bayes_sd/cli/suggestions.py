"""The command that says what to measure next."""

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

import bayes_sd
from bayes_sd.cli import options as o
from bayes_sd.cli.console import print_fields, print_json, print_table, runner_with_progress
from bayes_sd.cli.predictions import Draws

if TYPE_CHECKING:
    from bayes_sd.results.planning.advice import Candidate, Suggestion


@o.app.command()
def suggest(
    observable: Annotated[
        str, typer.Argument(metavar="OBSERVABLE", help='Such as "S2n(28O)" or "Ex(27Ne, 5/2_1)".')
    ],
    run: o.RunFolder = None,
    candidate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help='Also weigh this nucleus, or one like "Ex(27Ne, 1/2_1)". Repeatable.',
        ),
    ] = None,
    level_error: Annotated[
        float, typer.Option(metavar="MEV", help="The experiment's error on a level or a mass.")
    ] = 0.01,
    strength_error: Annotated[
        float, typer.Option(metavar="SHARE", help="Its relative error on a strength or a moment.")
    ] = 0.1,
    top: Annotated[int, typer.Option(min=1, help="How many of the best to list.")] = 10,
    posterior: o.Posterior = None,
    draws: Draws = None,
    seed: Annotated[int, typer.Option(min=0, help="As for predict.")] = 0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Say which measurement would shrink an error bar most."""
    from bayes_sd.api.sources import named_run

    opened = named_run(run, observable)
    with runner_with_progress(workers, scheduler) as runner:
        found = bayes_sd.suggest(
            observable,
            opened,
            candidates=candidate or (),
            level_error=level_error,
            strength_error=strength_error,
            posterior=posterior,
            draws=draws,
            seed=seed,
            runner=runner,
        )
    if json:
        precision = {"level_error": level_error, "strength_error": strength_error}
        print_json(found.to_dict() | precision | {"model": opened.model.name})
        return
    print(textwrap.fill(found.answer, 100))
    best = [each for each in found.candidates if each.helps][:top]
    if shown := [each for each in found.candidates if each in best or each.is_named]:
        print()
        headings = ("Measure", "Expected", "Unit", "Bar shrinks by", "to ±", "")
        print_table(headings, map(_line, shown), (0, 2, 5))
    assumed = (
        f"Each is measured alone, a level or mass to {level_error * 1000:g} keV and a strength to "
        f"{strength_error * 100:g}%, and {opened.model.name} is then fitted again."
    )
    print()
    print_fields([*_fields(found), ("Assumed", assumed)])


def _line(candidate: "Candidate") -> list[str]:
    remarks = {
        "part of the observable": candidate.is_part,
        "measured already, but not in the fit": candidate.measured is not None,
    }
    expected = [f"{candidate.expected:.3g}", candidate.unit]
    return [
        candidate.description,
        *(["", ""] if candidate.is_mass else expected),
        f"{candidate.shrinkage:.1%}",
        f"{candidate.error_bar:.3g}",
        "; ".join(text for text, applies in remarks.items() if applies),
    ]


def _fields(found: "Suggestion") -> list[tuple[str, str]]:
    estimate = found.estimate
    unit = f" {estimate.unit}" * (estimate.unit != "dimensionless")
    now = f"{estimate.name} = {estimate.median:.4g} ± {estimate.band.half_width:.3g}{unit}"
    if measured := estimate.measured:
        now += f"; measured already, as {measured.value:.4g} ± {measured.error:.2g}"
    limit = (
        f"Any number of new rows in the fit would shrink the bar by about {found.limit:.0%} at "
        "most."
    )
    if not found.lacks_theory_error:
        limit += (
            " The rest is the observable's own theory error, which only a direct measurement "
            "avoids."
        )
    return [
        ("Now", "; ".join([now, *estimate.remarks]) + "."),
        *(("Warning", text) for text in estimate.warnings),
        ("Limit", limit),
        ("Considered", " ".join([*found.considered, "Add others with --candidate."])),
    ]
