"""The command that makes a level table from ENSDF files."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import bayes_sd
from bayes_sd.cli import options as o
from bayes_sd.cli.console import print_fields, print_json, print_paths, runner_with_progress

_MOST_NAMED = 12


@o.app.command()
def import_levels(
    files: Annotated[
        list[Path], typer.Argument(metavar="ENSDF_FILE...", help="With adopted levels.")
    ],
    interaction: o.InteractionFile = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table.")] = Path("levels.csv"),
    nuclei: Annotated[
        str | None, typer.Option(metavar="48Ca,49Ca", help="Only these.  [default: the space's]")
    ] = None,
    max_rank: Annotated[int, typer.Option(help="The most levels of one J and parity.")] = 4,
    max_excitation: Annotated[float, typer.Option(metavar="MEV", help="The highest level.")] = 10,
    max_dimension: Annotated[int, typer.Option(help="Leave out larger nuclei.")] = 1_000_000,
    window: Annotated[
        float, typer.Option(metavar="MEV", help="How far a level may lie from its state.")
    ] = 0.6,
    tentative: Annotated[
        bool, typer.Option("--tentative", help="Also levels like (2+), where the state is clear.")
    ] = False,
    space: o.Space = None,
    scaling: o.Scaling = None,
    limit: o.Limits = None,
    hw: o.Hw = None,
    lawson: o.Lawson = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Make a level table from ENSDF files, with ranks from an interaction."""
    from bayes_sd.formats.level_schemes import WHOLE_NUCLEUS
    from bayes_sd.formats.ranking import INTRUDER

    names = nuclei.replace(",", " ").split() if nuclei else None
    start = o.interaction_from(interaction, space, scaling, limit, hw, lawson, names)
    with runner_with_progress(workers, scheduler) as runner:
        found = bayes_sd.import_levels(
            files,
            start,
            out,
            nuclei=names,
            max_rank=max_rank,
            max_excitation=max_excitation,
            max_dimension=max_dimension,
            window=window,
            tentative=tentative,
            force=force,
            runner=runner,
        )
    table, causes = found.table, Counter(row.cause for row in found.left_out)
    if json:
        counts = {"levels": len(table), "nuclei": len(table.nuclei), "left_out": causes}
        print_json(counts | {"files": list(map(str, found.files))})
        return
    intruders = sorted((r for r in found.left_out if r.cause == INTRUDER), key=lambda r: r.energy)
    named = [f"{r.nucleus} {r.spin} at {r.energy:.3f}" for r in intruders[:_MOST_NAMED]]
    whole: dict[str, dict[str, None]] = {}
    for row in (row for row in found.left_out if row.cause == WHOLE_NUCLEUS):
        whole.setdefault(row.detail, {})[str(row.nucleus)] = None
    spacings = [n for n, has in zip(table.nuclei, table.has_binding_energy, strict=True) if not has]
    fields = {
        "Ranked": f"{len(table)} levels of {', '.join(map(str, table.nuclei))}. The ranks are the "
        "program's: check those that matter to you.",
        "Spacings only": spacings
        and f"{', '.join(map(str, spacings))}: no measured mass, or no known Coulomb energy.",
        "Left out": ", ".join(f"{cause} {count}" for cause, count in causes.most_common()),
        "Intruders": named and f"The lowest likely ones are {', '.join(named)} MeV.",
        "Not taken": " ".join(f"{', '.join(names)}: {why}." for why, names in whole.items()),
    }
    print_fields((name, str(text)) for name, text in fields.items() if text)
    print_paths(found.files, False)
