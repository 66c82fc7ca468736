"""All that `predict` adds to a posterior."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.amplitudes import OperatorCalibration
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.inference import Inferred
from bayes_sd.calibration.masses import Masses
from bayes_sd.calibration.mirrors import MirrorCalibration
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.shellmodel.nucleus import Nucleus

DrawErrors = Callable[[Sequence[Nucleus], int, np.random.Generator], dict[Nucleus, Floats]]


@dataclass(frozen=True, eq=False)
class Calibration:
    """`operators` are by name: E2, M1 and GT. `mirrors`, `continuum` and what draws the errors
    of the subtracted Coulomb energy are None outside the sd shell, and all but `continuum` where
    isospin is broken.

    The calibration sets the centre of each energy. Draws that may be of another likelihood or prior
    `keep_centre`: they move it by as much as they differ from the fit.
    """

    table: LevelTable
    find_energies: Callable[[], EnergyCalibration]
    operators: Mapping[str, OperatorCalibration]
    mirrors: MirrorCalibration | None
    continuum: Inferred | None
    masses: Masses
    draw_coulomb_errors: DrawErrors | None
    keep_centre: bool = False

    @property
    def has_pf_coulomb(self) -> bool:
        """Whether the pf shell's formula is all that tells mirror and analogue states apart."""
        return self.draw_coulomb_errors is not None and self.mirrors is None

    @property
    def energies(self) -> EnergyCalibration:
        """Made on first use, since strengths and most lifetimes need none."""
        return self.find_energies()
