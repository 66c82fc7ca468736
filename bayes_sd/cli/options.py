"""The application, and the arguments that its commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bayes_sd.errors import InputError
from bayes_sd.version import __version__

if TYPE_CHECKING:
    from bayes_sd.shellmodel.interaction import Interaction

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bayes-sd {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Bayesian error bars for the nuclear shell model.

    Start with: bayes-sd predict "BE2(26Mg, 2_1 -> 0_1)", or: bayes-sd run quick
    """


PosteriorName = Literal["laplace", "emcee", "pymc"]
Model = Annotated[str, typer.Argument(help="usdb, sd, coulomb, pf, paper, quick, or a TOML file.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
AnyRun = Annotated[
    Path, typer.Argument(metavar="DIR", help="A run folder, or shipped, sd, pf or usdb.")
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run folder.  [default: chains/<model name>]")
]
RunFolder = Annotated[
    Path | None,
    typer.Option(
        "--run",
        metavar="DIR",
        help="A run folder, or sd, pf or usdb.  [default: the one that ships]",
    ),
]
RunFolders = Annotated[
    list[str] | None,
    typer.Option(
        "--run",
        metavar="DIR",
        help="A run folder, or shipped, sd, pf or usdb. Repeatable.  [default: shipped]",
    ),
]
Posterior = Annotated[
    PosteriorName | None, typer.Option(help="Whose draws.  [default: MCMC, if the run has any]")
]
Seed = Annotated[int | None, typer.Option(help="Reproduces a run.  [default: the folder's, or 0]")]
Workers = Annotated[int | None, typer.Option(help="Processes to use.  [default: all cores]")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run tasks on this Dask scheduler.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace what is there.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON document, with energies in MeV.")
]
MinEss = Annotated[
    float | None, typer.Option(help="Sample to this ESS. A higher one extends a finished run.")
]
MaxDraws = Annotated[int | None, typer.Option(help="Each sampler's budget of draws.")]
InteractionFile = Annotated[
    list[Path] | None,
    typer.Option(
        "--interaction",
        metavar="FILE",
        help="A .csv, .int or .snt file, usdb or gxpf1a. Several are added together.  "
        "[default: USDB, or GXPF1A if pf nuclei are named]",
    ),
]
Space = Annotated[
    str | None,
    typer.Option(metavar="p|sd|pf|FILE", help="The valence space, if the file does not say."),
]
Scaling = Annotated[
    str | None,
    typer.Option("--mass-scaling", metavar="A0,POWER|none", help="If the file does not say."),
]
Limits = Annotated[
    list[str] | None,
    typer.Option(
        "--limit",
        metavar="ORBITS=N",
        help="At most N nucleons in these orbits, as in p3/2,f5/2,p1/2=2. Repeatable.",
    ),
]
Hw = Annotated[
    int | None,
    typer.Option(metavar="N", help="At most N oscillator quanta above the lowest filling."),
]
Lawson = Annotated[
    float | None,
    typer.Option(
        metavar="BETA",
        help="Lifts centre-of-mass motion, in MeV.  [default: 10 across major shells, else 0]",
    ),
]
Mass = Annotated[
    int | None,
    typer.Option(metavar="A", help="Write it for this mass number alone, with no mass scaling."),
]


def interaction_from(
    paths: list[Path] | None,
    space: str | None,
    scaling: str | None,
    limits: list[str] | None = None,
    hw: int | None = None,
    lawson: float | None = None,
    about: str | list[str] | None = None,
) -> "Interaction":
    """Without `paths`, the built-in one for the nuclei that it is `about`."""
    from bayes_sd.api.sources import default_interaction
    from bayes_sd.formats.interactions import read_interaction

    if paths:
        whole = read_interaction(paths, space=space or None, scaling=scaling or None)
    else:
        whole = read_interaction(name := default_interaction(about))
        if space not in (None, whole.space.name) or scaling:
            raise InputError("--space and --mass-scaling describe a file. Add --interaction FILE.")
        if name != "USDB":
            print(f"With {name}, the built-in {whole.space.name} interaction.", file=sys.stderr)
    return whole.truncated(limits or (), hw, lawson)
