"""Absolute energies for a level table, from a mass excess or from AME2020. All are in MeV."""

import warnings
from dataclasses import replace
from math import hypot

from bayes_sd.calibration.masses import Binding
from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import masses, sd_levels
from bayes_sd.likelihood.levels import measured_ground_states
from bayes_sd.observables.request import ISLAND_OF_INVERSION
from bayes_sd.quantities.coulomb import (
    MIRROR_ERROR,
    has_coulomb,
    mirror_shift,
    subtracted_coulomb,
    unbound_excess,
)
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import PF, SD, ValenceSpace

_FAR_FROM_TABLE = 2.0
"""More than any isomer of the sd shell lies above its ground state."""
_SIGMAS, _ROUNDING = 4, 0.01


def from_name(state: State, interaction: Interaction) -> tuple[float, float]:
    """The absolute energy of a ground state, and its error.

    With Z > N and no Coulomb force, they are its mirror's.
    """
    nucleus, space = state.nucleus, interaction.space
    if _takes_mirror(nucleus, interaction):
        nucleus = nucleus.mirror
    zero = _binding_at_zero(nucleus, interaction)
    ground = _known_ground(state, space)
    if state.rank != 1 or ground not in (None, state):
        known = f", which is {ground.label}" if ground else ""
        raise InputError(
            f"{state} is not the ground state{known}. Correct it or, for an isomer, give its own "
            "mass with the kind `mass excess`."
        )
    if space.whole == SD and nucleus in ISLAND_OF_INVERSION:
        raise InputError(
            f"The ground state of {nucleus} is an intruder, so its mass is not that of an sd "
            "state. Give an sd level as an `excitation` row at 0, or with its own `mass excess`."
        )
    if (known_mass := masses().get(nucleus)) is None or not known_mass.is_measured:
        raise InputError(
            f"AME2020 has {'only an extrapolated' if known_mass else 'no'} mass of {nucleus}. Give "
            "a value and its error with the kind `mass excess`, or fit only the spacings, from an "
            "`excitation` row at 0."
        )
    return _rounded(zero - known_mass.energy, known_mass.error)


def from_mass_excess(
    state: State, excess: float, error: float, interaction: Interaction, place: str
) -> tuple[float, float]:
    """The absolute energy of a state with this atomic mass excess, and its error."""
    nucleus = state.nucleus
    zero, binding = _binding_at_zero(nucleus, interaction), unbound_excess(nucleus) - excess
    if known := masses().get(nucleus):
        _compare(state, Binding(binding, error, True), known, interaction.space, place)
    if _takes_mirror(nucleus, interaction):
        return _rounded(zero - binding - mirror_shift(nucleus), hypot(error, MIRROR_ERROR))
    return _rounded(zero - binding, error)


def _takes_mirror(nucleus: Nucleus, interaction: Interaction) -> bool:
    is_sd = interaction.space.whole == SD
    return is_sd and nucleus.protons > nucleus.neutrons and not has_coulomb(interaction)


def _binding_at_zero(nucleus: Nucleus, interaction: Interaction) -> float:
    """The binding energy that the absolute energy 0 stands for: the core's, less any C(Z)."""
    space = interaction.space
    core, remedy = masses().get(space.core), "Give an `absolute` energy, or an `excitation` of 0."
    if core is None or not core.is_measured:
        raise InputError(f"The mass table has no measured mass of the core {space.core}. {remedy}")
    if has_coulomb(interaction):
        return core.energy
    if space.whole in (SD, PF):
        return core.energy - subtracted_coulomb(space, nucleus)
    if nucleus.protons != space.core.protons:
        raise InputError(
            f"The mass of {nucleus} includes the Coulomb energy of its valence protons, which is "
            f"not in this interaction, and is known only for the sd and pf shells. {remedy}"
        )
    return core.energy


def _compare(state: State, given: Binding, known: Binding, space: ValenceSpace, place: str) -> None:
    """Refuse a wrong sign or unit, and warn where a level seems to have another's mass."""
    above, unbound = known.energy - given.energy, unbound_excess(state.nucleus)
    margin = _ROUNDING + _SIGMAS * hypot(given.error, known.error)
    both = (
        f"The mass excess of {state} is given as {unbound - given.energy:g} MeV, and AME2020 has "
        f"{unbound - known.energy:.4f} MeV for the ground state."
    )
    if abs(above) > _FAR_FROM_TABLE + _SIGMAS * known.error:
        raise InputError(
            f"{both} Check its sign and its unit, which is that of its column. Give a level that "
            "lies this high as an `excitation` energy."
        )
    ground = _known_ground(state, space)
    if above < -margin or (ground == state and above > margin):
        warnings.warn(f"{place}: {both} The given value is used.", stacklevel=4)
    elif ground not in (None, state) and above < _ROUNDING:
        warnings.warn(f"{place}: {both} An isomer's includes its excitation energy.", stacklevel=4)


def _known_ground(like: State, space: ValenceSpace) -> State | None:
    """Of the same nucleus, with a T only if that state has one."""
    if space.whole != SD:
        return None
    ground = measured_ground_states(sd_levels()).get(like.nucleus)
    return replace(ground, two_t=None) if ground and like.two_t is None else ground


def _rounded(energy: float, error: float) -> tuple[float, float]:
    """To 1 eV, so that a run's identity does not hang on the last bit of a sum."""
    return round(energy, 6), round(error, 6)
