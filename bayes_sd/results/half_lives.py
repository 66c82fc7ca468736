"""What `halflife` takes from the package: measured half-lives, the calibration on them, and
the Coulomb shifts of levels that are known only in a mirror."""

from collections.abc import Mapping, Sequence

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.half_lives import draw_error
from bayes_sd.calibration.mirrors import Structure
from bayes_sd.formats.built_in_tables import half_lives, masses
from bayes_sd.quantities.coulomb import MIRROR_ERROR, mirror_shift, share_of_shift
from bayes_sd.quantities.grounds import ground_states
from bayes_sd.quantities.half_lives import Known
from bayes_sd.quantities.setting import Measured, Setting
from bayes_sd.results.shipped import half_life_calibration, mirror_calibration
from bayes_sd.shellmodel.nucleus import State


def known_half_lives() -> Known:
    return Known(half_lives(fitted=True) | half_lives(fitted=False), _draw_error)


def mirror_shifts(setting: Setting, states: Sequence[State], ground: State) -> list[Measured]:
    """The MeV that the Coulomb force adds to these excitation energies of a proton-rich nucleus."""
    centre, runner, nucleus = setting.centre, setting.runner, ground.nucleus
    mirrors = mirror_calibration(centre)
    assert mirrors is not None
    hosts = [state.host for state in states if state.host != ground.host]
    zeros = ground_states(hosts, centre, setting.ground_states, runner)
    pairs = [(state.hosted, zeros.get(state.host, ground.hosted)) for state in states]
    structure = Structure.solve(centre, pairs, masses(), runner)
    shifts, scales = np.hstack(structure.shift(mirrors.excited.values)).T.tolist()
    found = []
    for state, shift, scale in zip(states, shifts, scales, strict=True):
        share = share_of_shift(state)
        value = share * (mirror_shift(state.host.mirror) + shift) - mirror_shift(nucleus)
        variance = 2 * (share * scale) ** 2  # That of t₄ is 2.
        found.append(Measured(value, (variance + (share < 1) * MIRROR_ERROR**2) ** 0.5))
    return found


def _draw_error(exposures: Mapping[str, float], count: int, rng: np.random.Generator) -> Floats:
    return draw_error(half_life_calibration(), exposures, count, rng)
