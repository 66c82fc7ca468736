"""Commands that make and inspect runs."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

import bayes_sd
from bayes_sd.cli import options as o
from bayes_sd.cli.console import (
    print_fields,
    print_json,
    print_paths,
    print_table,
    runner_with_progress,
)
from bayes_sd.cli.summary import print_calibration, print_components, print_summary, sampler_lines
from bayes_sd.errors import InputError

if TYPE_CHECKING:
    from bayes_sd.results.result import Source
    from bayes_sd.results.run import Run


@o.app.command()
def run(
    model: o.Model,
    out: o.Out = None,
    seed: o.Seed = None,
    min_ess: o.MinEss = None,
    max_draws: o.MaxDraws = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Fit, sample, validate and report. It resumes."""
    with runner_with_progress(workers, scheduler) as runner:
        done = bayes_sd.run(
            model, out, seed=seed, min_ess=min_ess, max_draws=max_draws, force=force, runner=runner
        )
    _finish(done, json, done.samplers)


@o.app.command()
def laplace(
    model: o.Model,
    out: o.Out = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Find the MAP, the Hessians and their principal components."""
    with runner_with_progress(workers, scheduler) as runner:
        done = bayes_sd.run(model, out, samplers=(), seed=seed, force=force, runner=runner)
    _finish(done, json, ())


@o.app.command()
def sample(
    model: o.Model,
    sampler: Annotated[Literal["emcee", "pymc"], typer.Option(help="The sampler.")],
    out: o.Out = None,
    seed: o.Seed = None,
    min_ess: o.MinEss = None,
    max_draws: o.MaxDraws = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Run one sampler until it has converged."""
    with runner_with_progress(workers, scheduler) as runner:
        done = bayes_sd.run(
            model,
            out,
            samplers=[sampler],
            report=False,
            seed=seed,
            min_ess=min_ess,
            max_draws=max_draws,
            force=force,
            runner=runner,
        )
    _finish(done, json, [sampler])


@o.app.command()
def validate(
    folder: o.Folder,
    observables: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OBSERVABLE]...", help="Also judge Laplace on these."),
    ] = None,
    exact: Annotated[
        int, typer.Option(metavar="N", help="Also solve N posterior draws exactly.")
    ] = 0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Judge the Laplace approximation against MCMC."""
    with runner_with_progress(workers, scheduler) as runner:
        done = bayes_sd.validate(folder, observables or (), exact=exact, runner=runner)
    try:
        _finish(bayes_sd.Run.open(folder), json, [done.summary["validation"]["sampler"]])
    finally:
        if not json:
            print_components(done.summary)


@o.app.command()
def calibrate(
    folder: o.Folder,
    strengths: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Measured strengths and moments.  [default: the sd shell's built-in table]",
        ),
    ] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Infer a run's own effective charges, g factors, quenching and their theory error."""
    with runner_with_progress(workers, scheduler) as runner:
        done = bayes_sd.calibrate(folder, strengths, force=force, runner=runner)
    (print_json if json else print_calibration)(done.summary["calibration"])


@o.app.command()
def status(folder: o.AnyRun, json: o.Json = False) -> None:
    """Show how far a run is. It is safe while the run is live."""
    from bayes_sd.api.sources import named_run
    from bayes_sd.study.status import status

    opened = named_run(folder)
    found = status(opened.folder)
    if json:
        print_json(found)
        return
    done = [stage for stage, finished in found["stages"].items() if finished]
    fields = [
        ("Run", f"{found['name']}: {found['state']}"),
        ("Done", ", ".join(done) or "nothing yet"),
    ]
    if progress := found["progress"]:
        left = progress["seconds_left"]
        estimate = (
            f", about {left:.0f} s left in this stage"
            if left and found["state"] == "running"
            else ""
        )
        fields.append(
            (
                "Stage",
                f"{progress['stage']}: {progress['done'] / progress['total']:.0%}{estimate}",
            )
        )
    fields += sampler_lines(found["samplers"])
    fields += [
        (name, f"unfinished, with {count:,} draws saved")
        for name, count in found["saved_draws"].items()
        if name not in found["samplers"]
    ]
    if opened.is_shipped:
        fields[0] = ("Run", f"{found['name']}: ships with the package, and is never changed")
    elif found["state"] == "stopped":
        fields.append(("Next", "The command that was stopped goes on from here."))
    elif found["state"] == "stage finished":
        rest = ", ".join(stage for stage in found["stages"] if stage not in done)
        fields.append(("Next", f"`bayes-sd run {folder / 'model'} --out {folder}` adds {rest}."))
    print_fields(fields)


@o.app.command()
def compare(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Runs on the same levels.")
    ],
    json: o.Json = False,
) -> None:
    """Rank runs by how well they predict left-out nuclei."""
    rows = bayes_sd.compare(folders)
    if json:
        print_json({"runs": rows})
        return
    print_table(
        ("Run", "Left-out score", "Behind the best", "In 68%", "In 95%"),
        (
            (
                r["run"],
                f"{r['score']:.1f}",
                f"{-r['difference']:.1f} ± {r['difference_error']:.1f}" if r["difference"] else "",
                f"{r['p68']:.0%}",
                f"{r['p95']:.0%}",
            )
            for r in rows
        ),
    )


@o.app.command()
def corner(
    folder: o.AnyRun,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[OBSERVABLE]...", help="With --observables.")
    ] = None,
    components: Annotated[
        str | None, typer.Option(metavar="1,2,3,65,66", help="PCA parameters, stiffest first.")
    ] = None,
    parameters: Annotated[
        str | None,
        typer.Option(metavar="NAME,...", help='Matrix elements, such as "e(d5/2),e(s1/2)".'),
    ] = None,
    observables: Annotated[
        bool, typer.Option("--observables", help="Draw the observables that are named.")
    ] = False,
    posterior: o.Posterior = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .png, .pdf or .svg.  [default: DIR/corner*.png]"),
    ] = None,
    workers: o.Workers = None,
    json: o.Json = False,
) -> None:
    """Draw a corner plot of principal components, matrix elements or observables."""
    from bayes_sd.api.sources import named_run
    from bayes_sd.plots.saving import image_format
    from bayes_sd.results.corners import default_components
    from bayes_sd.results.reporting import save_figure

    if observables != bool(names):
        raise InputError('Name observables after --observables, like "Ex(24Mg, 2_1)" "Sn(24O)".')
    try:
        chosen = None if components is None else [int(part) for part in components.split(",")]
    except ValueError:
        raise InputError(
            f"--components takes numbers with commas between, like 1,2,66, not '{components}'."
        ) from None
    elements = None if parameters is None else [name.strip() for name in parameters.split(",")]
    opened = named_run(folder, names)
    if out is None and opened.is_shipped:
        raise InputError(f"{folder} ships with the package, and is never changed. Give --out FILE.")
    subject = "_observables" if names else "_parameters" if elements else ""
    out = out or folder / f"corner{subject}.png"
    image_format(out.suffix)
    with runner_with_progress(workers if names else 1, None) as runner:
        figure = bayes_sd.corner(
            opened,
            chosen,
            parameters=elements,
            observables=names or None,
            posterior=posterior,
            runner=runner,
        )
    save_figure(figure, out)
    if not (json or names or elements):
        rows = opened.components().loc[chosen or default_components(opened)].itertuples()
        print_table(
            ("Component", "σ (keV)", "Made of"),
            ((str(k), f"{1e3 * sigma:.1f}", text) for k, sigma, text in rows),
            (2,),
        )
    print_paths([out], json)


def _finish(done: "Run", json: bool, judged: Sequence[str]) -> None:
    summary = done.summary
    if json:
        print_json(summary)
    else:
        print_summary(summary, done.folder)
    if failed := [name for name in judged if not summary["samplers"][name]["converged"]]:
        from bayes_sd.inference.too_wide import loose_directions

        rule = done.model.rule
        if any(rule.is_hopeless(done.chains(cast("Source", name)).diagnostics) for name in failed):
            advice = (
                "the chains stay in different parts of the posterior, so more draws would hardly "
                f"help. {loose_directions(done.fit.mode, done.model)}"
            )
        else:
            advice = "the draws ran out. Run again with a larger --max-draws to go on."
        print(f"{' and '.join(failed)} did not converge: {advice}", file=sys.stderr)
        raise typer.Exit(3)
