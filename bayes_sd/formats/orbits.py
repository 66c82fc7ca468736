"""From the orbits that a file lists to a valence space."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.text import quote
from bayes_sd.shellmodel.nucleus import ELEMENTS, Nucleus
from bayes_sd.shellmodel.space import ORBITAL_LETTERS, SPACES, Orbit, ValenceSpace

SPACE_OPTION = "--space p|sd|pf|FILE (interaction.space in a model file)"
_FILLING_ORDER = (
    "0s1/2 0p3/2 0p1/2 0d5/2 1s1/2 0d3/2 0f7/2 1p3/2 0f5/2 1p1/2 0g9/2 0g7/2 1d5/2 1d3/2 2s1/2 "
    "0h11/2"
)


def parse_orbit(label: str) -> Orbit:
    """Read `1s1/2`, with the radial nodes first."""
    match = re.fullmatch(rf"([0-9])([{ORBITAL_LETTERS}])([0-9]{{1,2}})/2", label.lower())
    if not match:
        raise InputError(f"{quote(label)} is not an orbit. Write it like 0d5/2 or 1s1/2.")
    return Orbit(int(match[1]), ORBITAL_LETTERS.index(match[2]), int(match[3]))


def orbit_label(orbit: Orbit) -> str:
    return f"{orbit.nodes}{orbit}"


def describe(space: ValenceSpace) -> str:
    return f"core {space.core.protons}, orbits {' '.join(map(orbit_label, space.orbits))}"


def build_space(orbits: Sequence[Orbit], core: int | None, path: Path) -> ValenceSpace:
    """The space in the file's order. An unstated core is all that fills before these orbits."""
    space = ValenceSpace.symmetric(tuple(orbits), 0, path.stem)
    if core is None:
        space = _with_nodes_from_zero(space, path)
        core = _usual_core(space.orbits)
    if not 0 <= core < len(ELEMENTS) - space.capacities[0]:
        raise InputError(
            f"A core of {core} protons is out of range: with these orbits it must be from 0 to "
            f"{len(ELEMENTS) - space.capacities[0] - 1}."
        )
    space = replace(space, core=Nucleus(core, core))
    return next((named for named in SPACES.values() if named == space), space)


def same_orbits(first: ValenceSpace, second: ValenceSpace) -> bool:
    """Whether the spaces differ at most in the order of their orbits."""
    return first.core == second.core and set(first.orbits) == set(second.orbits)


def result_space(stated: ValenceSpace, option: ValenceSpace | None) -> ValenceSpace:
    """The space to return values in: a named one if it has these orbits, else the one asked for."""
    if option is not None and not same_orbits(stated, option):
        raise InputError(
            f"The file has {describe(stated)}, but the space given has {describe(option)}. "
            f"Leave out {SPACE_OPTION}."
        )
    return next((s for s in SPACES.values() if same_orbits(s, stated)), option or stated)


def _with_nodes_from_zero(space: ValenceSpace, path: Path) -> ValenceSpace:
    for named in SPACES.values():
        if set(space.orbits) == {replace(orbit, nodes=orbit.nodes + 1) for orbit in named.orbits}:
            warnings.warn(
                f"{path}: read as the {named.name} shell with n counted from 1. If n counts from 0 "
                "and a higher shell is meant, state its core in the file.",
                stacklevel=2,
            )
            lowered = tuple(replace(orbit, nodes=orbit.nodes - 1) for orbit in space.orbits)
            return replace(space, proton_orbits=lowered, neutron_orbits=lowered)
    return space


def _usual_core(orbits: Sequence[Orbit]) -> int:
    core = 0
    for orbit in map(parse_orbit, _FILLING_ORDER.split()):
        if orbit in orbits:
            return core
        core += orbit.two_j + 1
    raise InputError("These orbits have no usual core. Check that n counts from 0, or state one.")
