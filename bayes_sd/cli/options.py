"""The application, and the arguments that its commands share."""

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
Model = Annotated[str, typer.Argument(help="usdb, sd, pf, paper, quick, or a TOML file.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run folder.  [default: chains/<model name>]")
]
RunFolder = Annotated[
    Path | None,
    typer.Option("--run", metavar="DIR", help="A run folder.  [default: the posterior that ships]"),
]
RunFolders = Annotated[
    list[str] | None,
    typer.Option(
        "--run",
        metavar="DIR",
        help="A run folder, or `shipped`. Several stand side by side.  [default: shipped]",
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
    Path | None,
    typer.Option(
        "--interaction", metavar="FILE", help="A .csv, .int or .snt file.  [default: USDB]"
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


def interaction_from(path: Path | None, space: str | None, scaling: str | None) -> "Interaction":
    from bayes_sd.formats.interactions import parse_mass_scaling, read_interaction, usdb
    from bayes_sd.formats.spaces import read_space

    if path is None:
        if space not in (None, "sd") or scaling:
            raise InputError("--space and --mass-scaling describe a file. Add --interaction FILE.")
        return usdb()
    return read_interaction(
        path,
        space=read_space(space) if space else None,
        scaling=parse_mass_scaling(scaling) if scaling else None,
    )
