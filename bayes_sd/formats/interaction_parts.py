"""A model's interaction as files that stand alone: one for the fitted part, one for each other."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import read_interaction, write_interaction
from bayes_sd.likelihood.identity import digest, of_interaction
from bayes_sd.likelihood.isoscalar import parts_of
from bayes_sd.shellmodel.interaction import Interaction

INTERACTION_FILE = "interaction.csv"


def interaction_files(interaction: Interaction) -> dict[str, Interaction]:
    """Each part, without the truncation, by the name of its file."""
    parts = enumerate(parts_of(interaction))
    return {f"fixed_{k}.csv" if k else INTERACTION_FILE: part.truncated() for k, part in parts}


def write_parts(interaction: Interaction, folder: Path) -> list[Path]:
    files = {folder / name: part for name, part in interaction_files(interaction).items()}
    for path, part in files.items():
        write_interaction(part, path)
    return list(files)


def interaction_section(interaction: Interaction) -> dict[str, Any]:
    """The keys of `[interaction]` that give it again, beside the files of `write_parts`."""
    names, (limits, hw, lawson) = list(interaction_files(interaction)), interaction.space.truncation
    keys = {"limits": list(map(str, limits)) or None, "hw": hw, "lawson": lawson}
    stated = {key: value for key, value in keys.items() if value is not None}
    return {"file": names if interaction.fixed else names[0]} | stated


def require_same_when_read(interaction: Interaction) -> None:
    """A run folder that gave another interaction back could never be opened."""
    if any(part.combinations for part in parts_of(interaction)):
        raise InputError(
            "Its interaction has combinations for parameters. Give the whole interaction, and "
            "the combinations as Prior(combinations=...)."
        )
    with TemporaryDirectory() as folder:
        again = read_interaction(write_parts(interaction, Path(folder)))
    if digest(of_interaction(again)) != digest(of_interaction(interaction.truncated())):
        raise InputError(
            "Its interaction would be read back in another form or order of orbits. Write it to "
            "a file and start from what read_interaction gives, with Prior(proton_neutron=True) "
            "if protons and neutrons are to be fitted apart."
        )
