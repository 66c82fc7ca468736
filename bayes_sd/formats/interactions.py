"""Interactions to and from `.csv`, `.int` and `.snt` files, told apart by their suffix."""

import math
import re
import warnings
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
from bayes_sd.formats.spaces import read_space
from bayes_sd.formats.text import error_at, located, read_lines, write_lines
from bayes_sd.quantities.one_mass import for_one_mass, only_mass
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.interaction import NO_SCALING, Interaction, MassScaling
from bayes_sd.shellmodel.space import Truncation, ValenceSpace
from bayes_sd.shellmodel.terms import proton_neutron_terms, to_proton_neutron

_READERS = {".csv": read_csv, ".int": read_int, ".snt": read_snt}
_WRITERS = {".csv": csv_lines, ".int": int_lines, ".snt": snt_lines}
SCALING_OPTION = "--mass-scaling A0,POWER|none (interaction.mass_scaling in a model file)"
_OTHER_PARTS = {
    "usdcpn": ("citpn", "sdcoupn"),
    "usdcmpn": ("ditpn", "sdcoumpn"),
    "usdipn": ("iitpn", "sdcoupn"),
    "usdimpn": ("jitpn", "sdcoumpn"),
}
"""CoSMo's files for USDC and its kin: the isoscalar part, then the isotensor and Coulomb parts."""
_ONE_MASS = "For A = {} alone: the mass scaling is already applied"
_DECIMAL = r"([0-9]+\.?[0-9]*|\.[0-9]+)"


def read_interaction(
    path: str | Path | Sequence[str | Path],
    *,
    space: ValenceSpace | str | Path | None = None,
    scaling: MassScaling | str | None = None,
    limits: str | Sequence[str] = (),
    hw: int | None = None,
    lawson: float | None = None,
) -> Interaction:
    """Read a file, or the sum of several, into the order and phases of `Interaction.names`.

    The names `usdb` and `gxpf1a` stand for the built-in files.
    Each file keeps its own mass scaling. The first gives the parameters, and the rest are `fixed`.
    A file that conserves isospin gives the isospin form, and any other the proton-neutron form.

    `space` and `scaling` supply what a file does not state, and may be text, as on the command
    line. `space` is also the orbit order of an `.int` file that names none. The orbits of p, sd or
    pf, in any order, give an interaction in that named space.
    `limits`, `hw` and `lawson` are those of `Interaction.truncated`, by default the `space`'s.
    """
    paths = [_file(each) for each in ([path] if isinstance(path, str | PathLike) else path)]
    if not paths:
        raise InputError("The list of interaction files is empty. Name at least one.")
    space = space if isinstance(space, ValenceSpace | None) else read_space(space)
    scaling = parse_mass_scaling(scaling) if isinstance(scaling, str) else scaling
    files = []
    for each in paths:
        with located(each):
            files.append(_READERS[_suffix(each)](each, space))
    # In a sum, the scaling given is for the files that state none.
    is_needed = any(contents.scaling is None for contents in files)
    parts: list[Interaction] = []
    for each, contents in zip(paths, files, strict=True):
        with located(each):
            own = result_space(contents.form.space, space and space.whole)
            if parts and not same_orbits(own, parts[0].space):
                raise InputError(
                    f"The file has {describe(own)}, but {paths[0]} has {describe(parts[0].space)}. "
                    "The files of a sum need the same core and orbits."
                )
            agreed = _agreed(contents.scaling, None if is_needed and contents.scaling else scaling)
            part = _assemble(each, contents, parts[0].space if parts else own, agreed)
            mark = re.search(_ONE_MASS.format(r"(\d+)"), "\n".join(read_lines(each)))
            parts.append(for_one_mass(part, int(mark[1])) if mark else part)
    whole = replace(parts[0], fixed=tuple(parts[1:])).truncated(limits, hw, lawson)
    if space and whole.space.truncation == Truncation():
        whole = replace(whole, space=replace(whole.space, truncation=space.truncation))
    _warn_if_partial(paths, whole)
    return whole


def _assemble(
    path: Path, contents: Contents, space: ValenceSpace, scaling: MassScaling
) -> Interaction:
    values, has_kinds = gather(path, contents, space), contents.form.proton_neutron
    if not has_kinds and not space.is_symmetric:
        return Interaction(space, to_proton_neutron(space) @ values, scaling, proton_neutron=True)
    # A table can be written in either form, so it keeps the one that its author chose to fit.
    if has_kinds and _suffix(path) != ".csv" and (own := isospin_form(space, values)) is not None:
        return Interaction(space, own, scaling)
    return Interaction(space, values, scaling, proton_neutron=has_kinds)


def _warn_if_partial(paths: list[Path], whole: Interaction) -> None:
    """No file says that it is part of a sum, so this goes by known names and by what is missing."""
    stems = [path.stem.lower() for path in paths]
    for path, stem in zip(paths, stems, strict=True):
        if absent := [f"{part}.int" for part in _OTHER_PARTS.get(stem, ()) if part not in stems]:
            name = stem.removesuffix("pn").upper()
            warnings.warn(
                f"{path}: By its name, this is only the isospin-conserving part of {name}. For "
                f"{name} itself, add {' and '.join(absent)}, each with --interaction.",
                stacklevel=3,
            )
    terms = proton_neutron_terms(whole.space)
    elements = whole.elements(only_mass(whole) or whole.space.core.mass + 2)
    two_body = zip(terms, elements[len(elements) - len(terms) :], strict=True)
    acting = {term.kinds for term, value in two_body if value}
    if acting and (lacking := sorted({term.kinds for term in terms} - acting)):
        pairs = " and ".join("pn"[first] + "pn"[second] for first, second in lacking)
        warnings.warn(
            f"{' + '.join(map(str, paths))}: All {pairs} elements are 0. If this is one part of an "
            "interaction, add the others, each with --interaction.",
            stacklevel=3,
        )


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
    if mass := only_mass(interaction):
        comments = [*comments, _ONE_MASS.format(mass)]
    heading = [f"{mark} {' '.join(comment.split())}" for comment in comments]
    write_lines(path, heading + _WRITERS[suffix](interaction))


def require_writable(interaction: Interaction) -> None:
    if interaction.fixed or interaction.combinations:
        has = "has a fixed part" if interaction.fixed else "is made of combinations of terms"
        raise InputError(
            f"This interaction {has}, and a file holds one set of values with one mass scaling. "
            "Write each part to a file of its own, or write the whole for one mass number A: "
            "interaction.at_mass(A)."
        )


def in_one_part(interaction: Interaction, mass: int | None = None) -> Interaction:
    """The same H as a file can hold it: for this `mass` number, or else for all."""
    if (mass := only_mass(interaction) if mass is None else mass) is not None:
        core = interaction.space.core.mass
        full = core + sum(interaction.space.capacities)
        if not max(core, 1) <= mass <= full:
            raise InputError(
                f"The mass number {mass} is outside the {interaction.space.name} space, where A "
                f"runs from {core} to {full}."
            )
        return for_one_mass(interaction.at_mass(mass), mass)
    if not interaction.fixed and not interaction.combinations:
        return interaction
    first, *others = _scalings(interaction) or [interaction.scaling]
    if any(other.power != first.power for other in others):
        raise InputError(
            "The parts of this interaction scale differently with mass "
            f"({' and '.join(dict.fromkeys(map(_describe, (first, *others))))}), and a file holds "
            "one scaling. Give the mass number that it is for, with --mass A."
        )
    reference = round(first.reference_mass)
    return replace(interaction.at_mass(reference), scaling=mass_scaling(reference, first.power))


def _scalings(interaction: Interaction) -> list[MassScaling]:
    """Of the parts that have two-body elements."""
    own = replace(interaction, fixed=()).elements(1)[sum(map(len, interaction.space.by_kind)) :]
    held = [scaling for part in interaction.fixed for scaling in _scalings(part)]
    return [interaction.scaling] * bool(own.any()) + held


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


def _file(given: str | Path) -> Path:
    name = str(given).lower()
    return MODELS / f"{name}.csv" if name in ("usdb", "gxpf1a") else Path(given)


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
