"""Interactions to and from `.csv`, `.int` and `.snt` files, told apart by their suffix."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.interaction_csv import csv_lines, read_csv
from bayes_sd.formats.interaction_int import int_lines, read_int, warn_of_bigstick_command
from bayes_sd.formats.interaction_snt import read_snt, snt_lines
from bayes_sd.formats.matrix_elements import Contents, gather, mass_scaling
from bayes_sd.formats.orbits import describe, result_space, same_orbits
from bayes_sd.formats.proton_neutron import isospin_form
from bayes_sd.formats.text import error_at, located, write_lines
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.interaction import NO_SCALING, Interaction, MassScaling
from bayes_sd.shellmodel.space import ValenceSpace

_READERS = {".csv": read_csv, ".int": read_int, ".snt": read_snt}
_WRITERS = {".csv": csv_lines, ".int": int_lines, ".snt": snt_lines}
SCALING_OPTION = "--mass-scaling A0,POWER|none (interaction.mass_scaling in a model file)"
_DECIMAL = r"([0-9]+\.?[0-9]*|\.[0-9]+)"


def read_interaction(
    path: str | Path | Sequence[str | Path],
    *,
    space: ValenceSpace | None = None,
    scaling: MassScaling | None = None,
    limits: str | Sequence[str] = (),
    hw: int | None = None,
    lawson: float | None = None,
) -> Interaction:
    """Read a file, or the sum of several, into the order and phases of `Interaction.names`.

    Each file keeps its own mass scaling. The first gives the parameters, and the rest are `fixed`.
    A file that conserves isospin gives the isospin form, and any other the proton-neutron form.

    `space` and `scaling` supply what a file does not state, and must agree with what it does.
    `space` is also the orbit order of an `.int` file. The orbits of p, sd or pf, in any order,
    give an interaction in that named space.
    `limits`, `hw` and `lawson` are those of `Interaction.truncated`.
    """
    paths = [Path(each) for each in ([path] if isinstance(path, str | PathLike) else path)]
    parts: list[Interaction] = []
    for each in paths:
        with located(each):
            contents = _READERS[_suffix(each)](each, space)
            own = result_space(contents.form.space, space)
            if parts and not same_orbits(own, parts[0].space):
                raise InputError(
                    f"The file has {describe(own)}, but {paths[0]} has {describe(parts[0].space)}. "
                    "The files of a sum need the same core and orbits."
                )
            own = parts[0].space if parts else own
            parts.append(_assemble(each, contents, own, _agreed(contents.scaling, scaling)))
    return replace(parts[0], fixed=tuple(parts[1:])).truncated(limits, hw, lawson)


def _assemble(
    path: Path, contents: Contents, space: ValenceSpace, scaling: MassScaling
) -> Interaction:
    values = gather(path, contents, space)
    isospin = isospin_form(space, values) if contents.form.proton_neutron else values
    if isospin is None:
        return Interaction(space, values, scaling, proton_neutron=True)
    return Interaction(space, isospin, scaling)


def write_interaction(
    interaction: Interaction, path: str | Path, comments: Sequence[str] = ()
) -> None:
    """Write a file that states its space and its mass scaling, under any `comments`."""
    require_writable(interaction)
    path = Path(path)
    suffix = _suffix(path)
    if suffix == ".int":
        warn_of_bigstick_command(path)
    mark = "#" if suffix == ".csv" else "!"
    heading = [f"{mark} {' '.join(comment.split())}" for comment in comments]
    write_lines(path, heading + _WRITERS[suffix](interaction))


def require_writable(interaction: Interaction) -> None:
    if interaction.fixed:
        raise InputError(
            "This interaction has a fixed part, and a file holds one set of values with one mass "
            "scaling. Work with it in memory, write each part to a file of its own, or write their "
            "sum for one mass number A: interaction.at_mass(A)."
        )


def parse_mass_scaling(text: str) -> MassScaling:
    """Read `18,0.3`, `42,1/3` or `none`."""
    if text.strip().lower() == "none":
        return NO_SCALING
    match = re.fullmatch(rf"{_DECIMAL}\s*,\s*{_DECIMAL}(?:/([1-9]))?", text.strip())
    if not match:
        raise InputError(
            f"'{text}' is not a mass scaling. Give {SCALING_OPTION}, with a positive power: "
            "18,0.3 multiplies two-body elements by (18/A)^0.3."
        )
    return mass_scaling(float(match[1]), float(match[2]) / int(match[3] or 1))


def usdb() -> Interaction:
    """USDB: B. A. Brown and W. A. Richter, Phys. Rev. C 74, 034315 (2006)."""
    return read_interaction(MODELS / "usdb.csv")


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in _READERS:
        raise error_at(
            path, None, "The name of an interaction file must end in .csv, .int or .snt."
        )
    return path.suffix.lower()


def _describe(scaling: MassScaling) -> str:
    return f"{scaling.reference_mass:g},{scaling.power:g}" if scaling.power else "none"


def _agreed(stated: MassScaling | None, option: MassScaling | None) -> MassScaling:
    if stated is None:
        if option is None:
            raise InputError(
                "The file does not state its mass scaling, and a guess can be off by many MeV. "
                f"Add {SCALING_OPTION}: 18,0.3 for the USD family, none for unscaled elements."
            )
        return option
    if option is not None and (option.power or stated.power):
        # The tolerance lets 0.333 stand for 0.3333333.
        same_power = math.isclose(stated.power, option.power, abs_tol=5e-4)
        if not same_power or stated.reference_mass != option.reference_mass:
            raise InputError(
                f"The file states the mass scaling {_describe(stated)}, but {_describe(option)} "
                f"was given. Edit the file, or leave out {SCALING_OPTION}."
            )
    return stated
