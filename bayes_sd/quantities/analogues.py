"""Level spacings that a table has only in a mirror or an analogue, and how far those miss."""

from typing import NamedTuple

from bayes_sd.quantities.coulomb import MIRROR_ERROR
from bayes_sd.quantities.setting import Measured, Tables
from bayes_sd.shellmodel.nucleus import State

MIRROR_SPREAD = 0.09
"""The rms difference of mirror excitation energies for each unit of Z − N, in MeV, among the
built-in levels. A test holds the two together."""


class Spacing(NamedTuple):
    """In MeV. `coulomb_error` is that of the shift that it lacks, or 0 if it is their own."""

    gap: Measured
    coulomb_error: float = 0.0


def spacing(tables: Tables, upper: State, lower: State) -> Spacing | None:
    """E(upper) − E(lower) in one nucleus: their own, or else what their multiplets imply."""
    if own := tables.gap(upper, lower):
        return Spacing(own)
    # An interaction that breaks isospin has the Coulomb shift, which a mirror's level would lack.
    if upper.nucleus.protons <= upper.nucleus.neutrons:
        upper, lower = tables.with_isospin(upper), tables.with_isospin(lower)
    if (borrowed := tables.gap(upper.hosted, lower.hosted)) is None:
        return None
    excess = upper.nucleus.lowest_two_t
    is_mirror = upper.two_t == lower.two_t == excess
    return Spacing(borrowed, MIRROR_SPREAD * excess if is_mirror else MIRROR_ERROR)
