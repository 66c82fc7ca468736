"""The fit's own left-out scores, without any calibration, and the levels that it misses most."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.coverage import ALL_LEVELS
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import OutsideTrainedRegion
from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.inference.fit import Fit
from bayes_sd.laplace.mode import find_mode, moved
from bayes_sd.validation.left_out import LeftOut, fit_coverage
from bayes_sd.validation.refits import Scores, score_levels

_LISTED = 10
_REFITS = 3


class SingleLevel(NamedTuple):
    """Its residual in MeV and, when it alone is left out, its miss and the fit's move, in σ."""

    level: str
    residual: float
    miss: float
    influence: float


class Refit(NamedTuple):
    """A nucleus's left-out score, linearised and after a full refit, if that was stable."""

    nucleus: str
    linearised: float
    refitted: float | None


@dataclass(frozen=True)
class FitDiagnostics:
    """The fit's left-out score, a check of its linearisation, and the levels that stand out."""

    fit_score: float
    refits: list[Refit]
    largest_misses: list[SingleLevel]
    most_influential: list[SingleLevel]


def left_out_scores(fit: Fit) -> Scores:
    if not fit.mode.likelihood.is_gaussian:
        return score_levels(fit.mode, fit.laplace)
    coverage = fit_coverage(fit.mode, fit.laplace.unknown_covariance)
    levels = coverage.trials[ALL_LEVELS].summarise()
    return Scores(coverage.scores, levels.p68, levels.p95)


def diagnose_fit(fit: Fit, emulator: Emulator) -> FitDiagnostics:
    table, scores = fit.model.table, left_out_scores(fit).scores
    misses, influence = LeftOut(fit.mode, fit.mode.values).single_levels()
    residuals = table.measured_residuals(fit.mode.energies)

    def listed(sizes: Floats) -> list[SingleLevel]:
        rows = np.argsort(-sizes)[:_LISTED]
        return [
            SingleLevel(str(table.states[k]), residuals[k], misses[k], influence[k]) for k in rows
        ]

    # The linearisation is tested where it is least safe: on the nuclei that move the fit most.
    count = min(_REFITS, len(table.nuclei) - 1) * fit.mode.likelihood.is_gaussian
    heaviest = np.argsort(-np.bincount(table.nucleus_index, influence**2))[:count]
    refits = [
        Refit(str(table.nuclei[k]), scores[k], _refit_score(fit, emulator, k)) for k in heaviest
    ]
    return FitDiagnostics(float(scores.sum()), refits, listed(np.abs(misses)), listed(influence))


def _refit_score(fit: Fit, emulator: Emulator, nucleus: int) -> float | None:
    """Find the MAP and the scales without the nucleus, and predict it from there. None if the other
    nuclei cannot hold the fit inside the emulator's region."""
    kept = fit.model.table.nucleus_index != nucleus

    def linearise(parameters: Floats) -> tuple[Floats, Floats]:
        energies, jacobian = emulator.linearise(parameters)
        return energies[kept], jacobian[kept]

    others = fit.mode.subset(kept, np.array([], bool))
    try:
        others.require_determined(fit.model.interaction.names)
        refit = find_mode(others, linearise, "fixed", tolerance=1e-2)[0]
    except (InputError, OutsideTrainedRegion, ConvergenceError):
        return None
    there = moved(fit.mode, refit.parameters, emulator.linearise)
    return LeftOut(there, refit.values).miss([nucleus]).log_score
