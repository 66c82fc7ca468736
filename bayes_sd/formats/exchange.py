"""Files for users to edit, and for other programs to read."""

from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import in_one_part, write_interaction
from bayes_sd.formats.model_template import commented_model
from bayes_sd.formats.models import files_of, save_model
from bayes_sd.formats.spaces import orbit_file, write_sps
from bayes_sd.formats.text import write_lines
from bayes_sd.likelihood.model import Model
from bayes_sd.shellmodel.interaction import Interaction


def require_new(*paths: Path, force: bool) -> None:
    if not force and (taken := [path for path in paths if path.exists()]):
        raise InputError(f"{taken[0]} exists. Choose another place, or add --force to replace it.")


def write_editable(model: Model, folder: Path, *, force: bool) -> Path:
    """Write `model.toml` with its tables, and return its path."""
    require_new(*(folder / name for name in files_of(model)), force=force)
    save_model(model, folder)
    write_lines(folder / "model.toml", commented_model(model))
    return folder / "model.toml"


def caveats(interaction: Interaction) -> list[str]:
    """Comments on what a file is for, which it cannot hold itself."""
    truncation = str(interaction.space.truncation)
    return [f"For a space truncated by {truncation}"] * bool(truncation)


def write_for_programs(
    interaction: Interaction, path: Path, mass: int | None = None, *, force: bool
) -> list[Path]:
    """An `.int` file names no orbits, so a file of them goes with it."""
    paths = [path] + [orbit_file(interaction.space, path)] * (path.suffix.lower() == ".int")
    require_new(*paths, force=force)
    write_interaction(in_one_part(interaction, mass), path, caveats(interaction))
    for orbits in paths[1:]:
        write_sps(interaction.space, orbits)
    return paths
