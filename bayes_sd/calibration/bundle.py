"""All that `predict` adds to a posterior."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayes_sd.calibration.amplitudes import OperatorCalibration
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.masses import Masses
from bayes_sd.calibration.mirrors import MirrorCalibration


@dataclass(frozen=True, eq=False)
class Calibration:
    """`operators` are by name: E2, M1 and GT. `mirrors` is None outside the sd shell."""

    energies: EnergyCalibration
    operators: Mapping[str, OperatorCalibration]
    mirrors: MirrorCalibration | None
    masses: Masses
