"""The command that recomputes the paper."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bayes_sd.cli import options as o
from bayes_sd.cli.console import print_json, print_paths, print_table, runner_with_progress


@o.app.command()
def paper(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder to fill.  [default: chains/reproduction]"),
    ] = None,
    epsilon: Annotated[
        float | None,
        typer.Option(
            metavar="MEV",
            help="Also correct the Hessian by exact solves this far away. The paper's step is 0.1.",
        ),
    ] = None,
    seed: o.Seed = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Recompute arXiv:1911.05208, by its method and by MCMC. It resumes."""
    from bayes_sd.paper import reproduce

    with runner_with_progress(workers, scheduler) as runner:
        done = reproduce(out, epsilon=epsilon, seed=seed, force=force, runner=runner)
    if json:
        print_json(done.to_dict())
    else:
        for table in done.tables.values():
            print(table.title)
            print_table(table.headings, table.cells)
            print()
        print_paths([done.page], as_json=False)
    if not done.about["sampler"]["converged"]:
        print(
            "The chains ran out of draws before converging. Go on with `bayes-sd sample paper "
            f"--sampler pymc --max-draws N --out {done.folder / 'mcmc'}`, then run this again.",
            file=sys.stderr,
        )
        raise typer.Exit(3)
