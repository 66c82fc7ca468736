"""The command that prints a nucleus's levels."""

import sys
from typing import Annotated, Literal

import typer

from bayes_sd.cli import options as o
from bayes_sd.cli.console import print_json, print_table, runner_with_progress


@o.app.command()
def spectrum(
    nucleus: Annotated[str, typer.Argument(metavar="NUCLEUS", help="Such as 24Mg.")],
    states: Annotated[int, typer.Option(help="How many of the lowest states.")] = 10,
    parity: Annotated[
        Literal["+", "-"] | None, typer.Option(help="Only this parity.  [default: both]")
    ] = None,
    interaction: o.InteractionFile = None,
    space: o.Space = None,
    scaling: o.Scaling = None,
    limit: o.Limits = None,
    hw: o.Hw = None,
    lawson: o.Lawson = None,
    workers: Annotated[
        int | None, typer.Option(help="Threads to use.  [default: all cores]")
    ] = None,
    json: o.Json = False,
) -> None:
    """Print the lowest levels of a nucleus, for one interaction."""
    from bayes_sd.api.spectra import dimensions, levels_within
    from bayes_sd.shellmodel.counting import parities
    from bayes_sd.shellmodel.nucleus import Nucleus, format_spin

    chosen = o.interaction_from(interaction, space, scaling, limit, hw, lawson, nucleus)
    named = Nucleus.from_name(nucleus)
    sizes = dimensions(chosen, named, parity)
    counts = (
        f"{size:,}{f' ({sign})' * chosen.space.has_two_parities}" for sign, size in sizes.items()
    )
    print(f"{named} has {' and '.join(counts)} M-scheme states.", file=sys.stderr)
    with runner_with_progress(workers, None) as runner:
        rows = levels_within(chosen, named, states, sizes, runner).rows()
    if json:
        each = {"dimensions": sizes} if chosen.space.has_two_parities else {}
        print_json(
            {"nucleus": str(named), "dimension": max(sizes.values()), **each, "levels": rows}
        )
        return
    columns = {"J": [format_spin(round(2 * row["J"])) + row["parity"] for row in rows]}
    if chosen.conserves_isospin:
        columns["T"] = [format_spin(round(2 * row["T"])) for row in rows]
    columns["n"] = [str(row["n"]) for row in rows]
    columns["E (MeV)"] = [f"{row['energy']:z.4f}" for row in rows]
    columns["Ex (MeV)"] = [f"{row['energy'] - rows[0]['energy']:z.4f}" for row in rows]
    if chosen.space.lawson:
        columns["CM quanta"] = [f"{row['contamination']:z.5f}" for row in rows]
    print_table(list(columns), zip(*columns.values(), strict=True), ())
    if parity and len(parities(chosen.space, named)) > 1:
        print(
            f"Ex counts from the lowest state of parity {parity}, which need not be the ground "
            "state. Leave out --parity to count from that."
        )
