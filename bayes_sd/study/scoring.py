"""The fit's own left-out scores, without any calibration, and the levels that it misses most."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.coverage import ALL_LEVELS, LevelCoverage, score_difference
from bayes_sd.emulator.emulator import Emulator
from bayes_sd.emulator.region import OutsideTrainedRegion
from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.formats.model_schema import PriorSection
from bayes_sd.laplace.mode import find_mode, moved
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.study.fit import Fit
from bayes_sd.study.run import Run
from bayes_sd.validation.left_out import LeftOut, fit_coverage

_LISTED = 10
_REFITS = 3


def coverage_of(fit: Fit) -> LevelCoverage:
    return fit_coverage(fit.mode, fit.laplace.scale_covariance)


def fit_diagnostics(fit: Fit, emulator: Emulator) -> dict[str, Any]:
    """The fit's share of the `coverage` part of the summary."""
    table, coverage = fit.model.table, coverage_of(fit)
    misses, influence = LeftOut(fit.mode, fit.laplace.scales).single_levels()
    residuals = fit.mode.residuals
    residuals -= (residuals[table.references] * ~table.anchored)[table.nucleus_index]

    def listed(sizes: Floats) -> list[dict[str, Any]]:
        return [
            {
                "level": str(table.states[k]),
                "residual": residuals[k],
                "miss": misses[k],
                "influence": influence[k],
            }
            for k in np.argsort(-sizes)[:_LISTED]
        ]

    # The linearisation is tested where it is least safe: on the nuclei that move the fit most.
    heaviest = np.argsort(-np.bincount(table.nucleus_index, influence**2))[
        : min(_REFITS, len(table.nuclei) - 1)
    ]
    refits = [
        {
            "nucleus": str(table.nuclei[k]),
            "linearised": coverage.scores[k],
            "refitted": _refit_score(fit, emulator, k),
        }
        for k in heaviest
    ]
    return {
        "fit_score": float(coverage.scores.sum()),
        "refits": refits,
        "largest_misses": listed(np.abs(misses)),
        "most_influential": listed(influence),
    }


def rank_runs(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Runs on the same levels, best left-out score first."""
    measured = [{(lv.state, lv.kind, lv.energy) for lv in run.model.table.levels} for run in runs]
    for run, levels in zip(runs, measured, strict=True):
        if levels != measured[0]:
            raise InputError(
                f"{run.folder} and {runs[0].folder} were fitted to different levels, so their "
                "scores cannot be compared."
            )
    for run in runs:
        if run.model.settings.prior != PriorSection():
            warnings.warn(
                f"The prior of {run.folder} leans on its starting interaction. If that was fitted "
                "to these levels, as USDB was, its score is too good.",
                stacklevel=2,
            )
    coverages = [coverage_of(run.fit) for run in runs]
    scores = [
        coverage.scores[sorted(range(len(coverage.scores)), key=run.model.table.nuclei.__getitem__)]
        for run, coverage in zip(runs, coverages, strict=True)
    ]
    rows = []
    for run, coverage, own in zip(runs, coverages, scores, strict=True):
        difference, error = score_difference(own, max(scores, key=np.sum))
        names = {"run": str(run.folder), "name": run.model.name}
        rows.append(
            names | overall(coverage) | {"difference": difference, "difference_error": error}
        )
    return sorted(rows, key=lambda row: -row["score"])


def overall(coverage: LevelCoverage) -> dict[str, Any]:
    levels = coverage.trials[ALL_LEVELS].summarise()
    return {"p68": levels.p68, "p95": levels.p95, "score": float(coverage.scores.sum())}


def _refit_score(fit: Fit, emulator: Emulator, nucleus: int) -> float | None:
    """Find the MAP and the scales without the nucleus, and predict it from there. None if the other
    nuclei cannot hold the fit inside the emulator's region."""
    mode, table = fit.mode, fit.model.table
    kept = table.nucleus_index != nucleus
    others = LevelTable(
        tuple(level for level, keep in zip(table.levels, kept, strict=True) if keep)
    )

    def linearise(parameters: Floats) -> tuple[Floats, Floats]:
        energies, jacobian = emulator.linearise(parameters)
        return energies[kept], jacobian[kept]

    start = replace(
        mode,
        errors=replace(mode.errors, table=others),
        energies=mode.energies[kept],
        jacobian=mode.jacobian[kept],
    )
    try:
        start.require_determined(fit.model.interaction.names)
        refit = find_mode(
            start, linearise, "inferred" if fit.infers_scales else "fixed", tolerance=1e-2
        )[0]
    except (InputError, OutsideTrainedRegion, ConvergenceError):
        return None
    return (
        LeftOut(moved(mode, refit.parameters, emulator.linearise), refit.errors.values)
        .miss([nucleus])
        .log_score
    )
