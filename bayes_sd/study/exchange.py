"""Files for users to edit, and interactions for other programs to run."""

from pathlib import Path
from typing import Literal

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import write_interaction
from bayes_sd.formats.model_template import commented_model
from bayes_sd.formats.models import Model, save_model
from bayes_sd.formats.spaces import write_sps
from bayes_sd.formats.text import write_lines
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.study.run import Draws

MAX_EXPORTED = 10_000


def require_new(*paths: Path, force: bool) -> None:
    if not force and (taken := [path for path in paths if path.exists()]):
        raise InputError(f"{taken[0]} exists. Choose another place, or add --force to replace it.")


def write_editable(model: Model, folder: Path, *, force: bool) -> Path:
    """Write `model.toml` with its tables, and return its path."""
    require_new(
        *(folder / name for name in ("model.toml", "levels.csv", "interaction.csv")), force=force
    )
    save_model(model, folder)
    write_lines(folder / "model.toml", commented_model(model.settings))
    return folder / "model.toml"


def write_for_programs(interaction: Interaction, path: Path, *, force: bool) -> list[Path]:
    """An `.int` file names no orbits, so an `.sps` file goes with it."""
    paths = [path, path.with_suffix(".sps")] if path.suffix.lower() == ".int" else [path]
    require_new(*paths, force=force)
    write_interaction(interaction, path)
    for orbits in paths[1:]:
        write_sps(interaction.space, orbits)
    return paths


def export_draws(
    start: Interaction, draws: Draws, folder: Path, kind: Literal["int", "snt"], *, force: bool
) -> list[Path]:
    """Write `draw0001.int` and so on. Earlier draws go first, so that two sets are never mixed."""
    if len(draws.parameters) > MAX_EXPORTED:
        raise InputError(
            f"At most {MAX_EXPORTED:,} draws can be exported, not {len(draws.parameters):,}."
        )
    earlier = sorted(folder.glob(f"draw[0-9][0-9][0-9][0-9]*.{kind}"))
    orbits = [folder / "space.sps"] * (kind == "int")
    require_new(*earlier, *orbits, force=force)
    folder.mkdir(parents=True, exist_ok=True)
    for path in earlier:
        path.unlink()
    paths = [folder / f"draw{number + 1:04}.{kind}" for number in range(len(draws.parameters))]
    for path, values in zip(paths, draws.parameters, strict=True):
        write_interaction(start.with_values(values.round(6)), path)
    for path in orbits:
        write_sps(start.space, path)
    return paths + orbits
