"""An emulator's outputs to second order at the MAP, which the fit and the samplers share."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.laplace.coordinates import BROADENING


class Expansion(NamedTuple):
    """f, ∂f/∂λ and the broadened ∂²f/∂λ∂λ. A stored fit's own slopes cannot stand in for these,
    since the amplitudes' signs are those of one emulator's bases."""

    outputs: Floats
    slopes: Floats
    curvatures: Floats


_LAST: WeakKeyDictionary[Emulator, tuple[Floats, Expansion]] = WeakKeyDictionary()
"""Kept apart from the posterior, whose pickle it would double."""


def expansion(emulator: Emulator, parameters: Floats) -> Expansion:
    if emulator not in _LAST or not np.array_equal(_LAST[emulator][0], parameters):
        free = replace(emulator, extrapolates=True)
        found = Expansion(*free.linearise(parameters), free.curvatures(parameters, BROADENING))
        _LAST[emulator] = parameters, found
    return _LAST[emulator][1]
