"""Mistakes in a level table that show without solving any nucleus."""

import warnings
from dataclasses import replace
from itertools import pairwise
from math import comb, sqrt
from pathlib import Path
from statistics import median

import numpy as np

from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import masses
from bayes_sd.formats.text import error_at, line_name, located, place
from bayes_sd.likelihood.levels import Level
from bayes_sd.quantities.coulomb import SUBTRACTED_COULOMB, has_coulomb
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import KINDS, SD
from bayes_sd.shellmodel.terms import proton_neutron_terms

MAX_EXCITATION_MEV = 60.0
_LARGE_ERROR_MEV = 5.0
_WIDTHS_BELOW_MEAN = 2.5
"""Typical of ground states with the Cohen-Kurath, USDB and GXPF1A interactions."""
_KEV_REMEDY = "If it is in keV, divide it by 1000, or head the column energy_keV."
_CONVENTION = (
    "An absolute energy is minus the binding energy gained over the core, less the Coulomb energy "
    "if the interaction lacks that. The kinds `ground` and `mass excess` may work it out."
)


def check_unit(path: Path, energies: list[float], unit: str) -> None:
    """Refuse values in MeV under a heading in keV or eV. `energies` are as read, in MeV."""
    sizes = [abs(energy) for energy in energies if energy]
    if unit != "mev" and sizes and median(sizes) < 0.02:
        raise error_at(
            path, None, "Most energies are under 20 keV. If they are in MeV, write energy_MeV."
        )


def check_levels(path: Path, levels: dict[int, Level], interaction: Interaction) -> None:
    """Refuse what cannot be right, and warn of what is unlikely. `levels` is keyed by line."""
    lines: dict[State, int] = {}
    by_nucleus: dict[Nucleus, dict[int, Level]] = {}
    for line, level in levels.items():
        if (first := lines.setdefault(level.state, line)) != line:
            raise error_at(
                path,
                line,
                f"{level.state} is a duplicate of {line_name(path, first)}. Delete one, or correct "
                "its rank n.",
            )
        by_nucleus.setdefault(level.state.nucleus, {})[line] = level
    doubts = []
    for own in by_nucleus.values():
        reference = _reference_line(path, own)
        # A workbook that a script wrote may hold 0 as the result of every formula.
        doubts += [
            (line, "The excitation energy is 0, but this is not the reference level.")
            for line, level in own.items()
            if level.energy == 0 and line != reference
        ]
        for line, level in own.items():
            with located(path, line):
                doubts += [(line, doubt) for doubt in _check_scale(level, interaction)]
        doubts += _inversions(own)
    for line, doubt in sorted(doubts)[:5]:
        warnings.warn(f"{place(path, line)}: {doubt}", stacklevel=3)
    if len(doubts) > 5:
        warnings.warn(f"{path}: {len(doubts) - 5} more doubtful values follow.", stacklevel=3)


def rough_energy(interaction: Interaction, nucleus: Nucleus) -> float:
    """The ground state's energy, to about 10 MeV.

    The monopoles, the (2J + 1)-weighted means of the diagonal elements, give the mean energy of the
    configuration that is reached by adding each nucleon where it binds most. The correlation
    energy is subtracted from that.
    """
    space, valence = interaction.space, interaction.space.valence(nucleus)
    room = np.array([orbit.two_j + 1 for orbits in space.by_kind for orbit in orbits])
    kind_of = np.repeat(KINDS, list(map(len, space.by_kind)))
    energies, values = np.split(interaction.elements(max(nucleus.mass, 1)), [len(room)])
    first = 0, len(space.proton_orbits)
    a, b, c, d, weights = np.array(
        [
            (first[k] + a, first[m] + b, first[k] + c, first[m] + d, 2 * j + 1)
            for (k, m), a, b, c, d, j in proton_neutron_terms(space)
        ]
    ).T
    is_diagonal, sums = (a == c) & (b == d), np.zeros((len(room), len(room)))
    np.add.at(sums, (a, b), weights * values * is_diagonal)
    monopoles = (sums + sums.T) / (np.outer(room, room) - np.diag(room))

    occupied, energy = np.zeros(len(room)), 0.0
    for _, kind in sorted((count, k) for k in KINDS for count in range(valence[k])):
        cost = energies + monopoles @ occupied
        orbit = np.argmin(np.where((kind_of == kind) & (occupied < room), cost, np.inf))
        occupied[orbit] += 1
        energy += float(cost[orbit])

    # What is not monopole spreads one pair's energy by σ, and that of z protons and n neutrons,
    # each in Ω states, by about σ √(z (Ω − z) n (Ω − n)) / (Ω − 1).
    squares = weights * (2 - is_diagonal) @ (values - is_diagonal * monopoles[a, b]) ** 2
    variance = squares / comb(sum(space.capacities), 2)
    for count, size in zip(valence, space.capacities, strict=True):
        variance *= count * (size - count) / max(size - 1, 1)
    return energy - _WIDTHS_BELOW_MEAN * sqrt(variance)


def _is_total_binding_energy(level: Level) -> bool:
    known = masses().get(level.state.nucleus)
    return known is not None and abs(level.energy + known.energy) < 0.05


def _lacks_coulomb(level: Level, interaction: Interaction) -> bool:
    """Whether an absolute energy is the one that an sd interaction without Coulomb takes."""
    nucleus = min(level.state.nucleus, level.state.nucleus.mirror)
    is_charged = interaction.space.whole == SD and level.state.nucleus.protons > 8
    if not is_charged or nucleus not in masses() or not has_coulomb(interaction):
        return False
    gained = masses()[nucleus].energy - masses()[SD.core].energy
    return abs(level.energy + gained + SUBTRACTED_COULOMB[nucleus.protons]) < 0.2


def _reference_line(path: Path, own: dict[int, Level]) -> int:
    first_line, first = next(iter(own.items()))
    references = [line for line, level in own.items() if level.kind == "absolute"]
    references = references or [line for line, level in own.items() if level.energy == 0]
    if not references:
        raise error_at(
            path,
            first_line,
            f"{first.state.nucleus} has no level for its excitation energies to count from. Add "
            "a `ground`, `mass excess` or `absolute` row or, if the binding energy is unknown, an "
            "`excitation` row at 0.",
        )
    if len(references) > 1:
        raise error_at(
            path,
            references[1],
            f"{first.state.nucleus} already has its reference level on "
            f"{line_name(path, references[0])}. Give this one as an `excitation` energy above it.",
        )
    return references[0]


def _check_scale(level: Level, interaction: Interaction) -> list[str]:
    """Raise for an impossible energy, and return the doubts about a possible one."""
    energy, doubts = level.energy, []
    if level.error > _LARGE_ERROR_MEV:
        doubts.append(f"The error is {level.error:g} MeV. Check that it is not in keV.")
    if level.kind == "excitation":
        if abs(energy) > MAX_EXCITATION_MEV:
            raise InputError(
                f"The excitation energy {energy:g} MeV is beyond the limit of "
                f"{MAX_EXCITATION_MEV:g} MeV. {_KEV_REMEDY}"
            )
        if energy < 0:
            doubts.append(f"The excitation energy {energy:g} MeV lies below the reference level.")
        return doubts

    if _lacks_coulomb(level, interaction):
        raise InputError(
            f"{level.state.nucleus} is at {energy:g} MeV, which has its Coulomb energy taken out, "
            "but this interaction includes that. Write the kind `ground`, with no energy."
        )
    rough = rough_energy(interaction, level.state.nucleus)
    comparison = (
        f"{level.state.nucleus} is at {energy:g} MeV, where the interaction gives roughly "
        f"{rough:.0f} MeV."
    )
    # The margin leaves room for the estimate's error and for a poor starting interaction.
    possible = 40 + 0.5 * abs(rough)
    if abs(energy) > 5 * (abs(rough) + possible):
        raise InputError(f"{comparison} {_KEV_REMEDY}")
    if rough < -2 and energy > -0.75 * rough:
        raise InputError(f"{comparison} The sign is wrong. {_CONVENTION}")
    if abs(energy - rough) > possible:
        raise InputError(f"{comparison} Check its unit and its origin. {_CONVENTION}")
    # 4He is bound so little that a total binding energy may pass for a poor interaction.
    if energy < rough - 5 and _is_total_binding_energy(level):
        doubts.append(f"{comparison} That is its total binding energy. {_CONVENTION}")
    return doubts


def _inversions(own: dict[int, Level]) -> list[tuple[int, str]]:
    """Levels that lie below one of lower rank with the same J, T and parity."""
    ranked = sorted(
        (replace(lv.state, rank=1), lv.state, lv.energy * (lv.kind == "excitation"), line)
        for line, lv in own.items()
    )
    return [
        (line, f"{upper} lies below {lower.label}. Check the ranks, which count upwards in energy.")
        for (block, lower, lower_energy, _), (same, upper, energy, line) in pairwise(ranked)
        if block == same and energy < lower_energy
    ]
