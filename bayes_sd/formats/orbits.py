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
    "0h11/2 0h9/2 1f7/2 1f5/2 2p3/2 2p1/2 0i13/2 0i11/2 1g9/2"
)
_MAX_CORE_NEUTRONS = 200
_DESCRIPTION = re.compile(
    r"core ([0-9]{1,3}(?: [0-9]{1,3})?), (?:orbits (.+)|protons(.*), neutrons(.*))"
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
    protons, neutrons = (" ".join(map(orbit_label, orbits)) for orbits in space.by_kind)
    if space.whole.is_symmetric:
        return f"core {space.core.protons}, orbits {protons}"
    return (
        f"core {space.core.protons} {space.core.neutrons}, protons {protons}, neutrons {neutrons}"
    )


def parse_description(text: str, path: Path) -> ValenceSpace:
    """Read what `describe` gives."""
    if not (match := _DESCRIPTION.fullmatch(text.strip())):
        raise InputError("Expected a space like `core 2, orbits 0p1/2 0p3/2`. Correct the line.")
    core, *kinds = (part.split() for part in match.groups() if part is not None)
    orbits = [[parse_orbit(label) for label in labels] for labels in kinds]
    return build_space(orbits[0], orbits[-1], list(map(int, core)), path)


def build_space(
    protons: Sequence[Orbit], neutrons: Sequence[Orbit], core: Sequence[int] | None, path: Path
) -> ValenceSpace:
    """The space in the file's order. `core` is (Z, N), or one number for both. An unstated core is
    all that fills before these orbits. Unless it is p, sd or pf, it is named for its core."""
    space = ValenceSpace(tuple(protons), tuple(neutrons), Nucleus(0, 0))
    if core is None:
        space = _with_nodes_from_zero(space, path)
        core = [_usual_core(orbits) for orbits in space.by_kind]
    most = len(ELEMENTS) - space.capacities[0] - 1
    if not (0 <= core[0] <= most and 0 <= core[-1] <= _MAX_CORE_NEUTRONS):
        raise InputError(
            f"A core of {core[0]} protons and {core[-1]} neutrons is out of range: with these "
            f"orbits it has from 0 to {most} protons, and from 0 to {_MAX_CORE_NEUTRONS} neutrons."
        )
    closed = Nucleus(core[0], core[-1])
    space = replace(space, core=closed, name=f"{closed if closed.mass else 'no'}-core")
    return next((named for named in SPACES.values() if named == space), space)


def same_orbits(first: ValenceSpace, second: ValenceSpace) -> bool:
    """Whether the spaces differ at most in the order of their orbits, or in their truncation."""
    pairs = zip(first.by_kind, second.by_kind, strict=True)
    return first.core == second.core and all(set(a) == set(b) for a, b in pairs)


def result_space(stated: ValenceSpace, option: ValenceSpace | None) -> ValenceSpace:
    """The space to return values in: a named one if it has these orbits, else the one asked for."""
    if option is not None and not same_orbits(stated, option):
        raise InputError(
            f"The file has {describe(stated)}, but the space given has {describe(option)}. "
            f"Leave out {SPACE_OPTION}."
        )
    space = option or stated
    if set(space.proton_orbits) == set(space.neutron_orbits):
        space = replace(space, neutron_orbits=space.proton_orbits)
    return next((named for named in SPACES.values() if same_orbits(named, space)), space)


def _with_nodes_from_zero(space: ValenceSpace, path: Path) -> ValenceSpace:
    for named in SPACES.values():
        raised = {replace(orbit, nodes=orbit.nodes + 1) for orbit in named.orbits}
        if space.is_symmetric and set(space.orbits) == raised:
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
    raise InputError(
        "These orbits have no usual core. Check that n counts from 0, or state one: "
        "in a .sps file as `! core = Z N`, in a table as core_Z and core_N, and for an "
        " .int by its .sp file."
    )
