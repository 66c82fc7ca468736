"""Commands that write models and interactions."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

import bayes_sd
from bayes_sd.cli import options as o
from bayes_sd.cli.console import print_json, print_paths, runner_with_progress


@o.app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")],
    model: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="The model to copy.  [default: usdb]"),
    ] = None,
    interaction: o.InteractionFile = None,
    levels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your levels, as CSV or .xlsx.")
    ] = None,
    space: o.Space = None,
    scaling: o.Scaling = None,
    limit: o.Limits = None,
    hw: o.Hw = None,
    lawson: o.Lawson = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Write a model to edit: a copy, or a new fit of your interaction or levels."""
    from bayes_sd.api.starting import write_start

    start = o.interaction_from(interaction, space, scaling, limit, hw, lawson)
    is_own = bool(interaction or str(start.space.truncation))
    paths = write_start(folder, model, start if is_own else None, levels, force=force)
    print_paths(paths, json)
    if not json:
        first = f"Fill in {folder / 'levels.csv'}. Then" if is_own and not levels else "Next"
        print(f"{first}: bayes-sd run {shlex.quote(str(paths[0]))}")


@o.app.command()
def export(
    draws: Annotated[int | None, typer.Option(metavar="N", help="So many posterior draws.")] = None,
    best: Annotated[bool, typer.Option("--best", help="The most probable interaction.")] = False,
    nucleus: Annotated[
        str | None,
        typer.Option(
            "--for", metavar="NUCLEUS", help="Include the calibration's drift at this nucleus."
        ),
    ] = None,
    kind: Annotated[
        Literal["int", "snt"], typer.Option("--format", help="int for BIGSTICK, snt for KSHELL.")
    ] = "int",
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path(
        "interactions"
    ),
    mass: o.Mass = None,
    run: o.RunFolder = None,
    posterior: o.Posterior = None,
    workers: o.Workers = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Write the best interaction, or posterior draws, as interaction files."""
    from bayes_sd.api.sources import named_run

    opened = named_run(run, nucleus)
    with runner_with_progress(workers, None) as runner:
        paths = bayes_sd.export(
            out,
            draws,
            kind,
            opened,
            best=best,
            nucleus=nucleus,
            mass=mass,
            posterior=posterior,
            force=force,
            runner=runner,
        )
    if json:
        print_json({"files": list(map(str, paths)), "model": opened.model.name})
        return
    print_paths(paths, False)
    where = "that ships" if opened.is_shipped else f"in {opened.folder}"
    print(f"From the posterior of {opened.model.name} {where}.")


@o.app.command()
def convert(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="IN...", help="A .csv, .int or .snt file. Several are added."),
    ],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="Its suffix sets the format.")],
    space: o.Space = None,
    scaling: o.Scaling = None,
    mass: o.Mass = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Convert an interaction, or the sum of several, between formats."""
    from bayes_sd.formats.exchange import write_for_programs

    whole = o.interaction_from(sources, space, scaling)
    print_paths(write_for_programs(whole, target, mass, force=force), json)
