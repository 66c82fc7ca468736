"""Results as the plain data of `summary.json`. Energies are MeV."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.inference import Inferred
from bayes_sd.formats.posterior_files import StoredDraws
from bayes_sd.laplace.approximation import principal_components
from bayes_sd.likelihood.error_model import SCALE_UNITS
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.study.calibrating import mirror_trials, strengths_in_use
from bayes_sd.study.fit import Fit, Recipe
from bayes_sd.study.run import Run
from bayes_sd.study.scoring import overall
from bayes_sd.validation.comparison import Comparison
from bayes_sd.validation.moments import Estimate
from bayes_sd.validation.verdict import Verdict


def of_fit(fit: Fit) -> dict[str, Any]:
    model, table = fit.model, fit.model.table
    parts = {}
    for name, laplace in (("start", fit.start), ("laplace", fit.laplace)):
        scales = dict(zip(model.errors.scales, laplace.scales.tolist(), strict=True))
        parts[name] = {
            "rms": table.rms(laplace.energies),
            "rms_excitation": _rms_excitation(table, laplace.energies),
            "eigenvalues": laplace.eigenvalues.tolist(),
        } | {scale: scales.get(scale) for scale in SCALE_UNITS}
    full = principal_components(fit.full_hessian, fit.laplace.components.T)[0]
    parts["laplace"] |= {
        "parameters": list(model.interaction.names),
        "map": fit.laplace.mean.tolist(),
        "experimental_factor": fit.experimental_factor,
        "full_hessian_eigenvalues": full.tolist(),
        "full_hessian_positive_definite": bool(full[-1] > 0),
    }
    settings = model.settings
    about = {
        "name": model.name,
        "note": settings.note,
        "errors": settings.errors.model,
        "scales": settings.errors.scales,
        "prior": settings.prior.kind,
    }
    return {"model": about, "data": {"levels": len(table), "nuclei": len(table.nuclei)}} | parts


def of_emulator(recipe: Recipe) -> dict[str, Any]:
    return asdict(recipe.accuracy) | {
        "grown_nuclei": len(recipe.growth),
        "retrainings": recipe.generation,
    }


def of_calibration(run: Run) -> dict[str, Any]:
    """What `predict` adds, and its left-out tests but for those of the fitted levels."""
    strengths, own = strengths_in_use(run), run.strengths
    far_off = strengths.trials[strengths.far_off]
    columns = ("name", "measured", "error", "p16", "median", "p84", "probability")
    return {
        "energies": _unknowns(run.energy_calibration.scales),
        "operators": {
            name: {
                "borrowed": own is None or name not in own.operators,
                "unknowns": _unknowns(operator.unknowns),
                "mirror_correlation": operator.mirror_correlation,
            }
            for name, operator in strengths.operators.items()
        },
        "subsets": _subsets(mirror_trials(run) | strengths.subsets),
        "far_off": [
            {key: getattr(far_off, key)[row].item() for key in columns}
            for row in range(len(far_off))
        ],
    }


def of_second_stage(run: Run, of_fit: dict[str, Any]) -> dict[str, Any]:
    """The parts `coverage`, `fit_score` and `calibration`. `of_fit` is `fit_diagnostics`."""
    coverage = run.energy_coverage
    return {
        "coverage": of_fit | overall(coverage) | {"subsets": _subsets(coverage.trials)},
        "fit_score": of_fit["fit_score"],
        "calibration": of_calibration(run),
    }


def of_chains(draws: StoredDraws) -> dict[str, Any]:
    posterior = draws.posterior
    scales = {
        name: dict(
            zip(
                ("p16", "median", "p84"),
                np.percentile(posterior[name], [16, 50, 84]).tolist(),
                strict=True,
            )
        )
        for name in SCALE_UNITS
        if name in posterior
    }
    return asdict(draws.diagnostics) | {"scales": scales}


def of_comparison(comparison: Comparison, verdict: Verdict) -> dict[str, Any]:
    """`mean_shift`, `width_ratio` and `skewness` are by principal component, stiffest first."""
    joint, failures = comparison.joint, comparison.failures
    observables = {
        name: _with_errors(
            dict(
                zip(("p16_shift", "median_shift", "p84_shift"), map(Estimate, *shifts), strict=True)
            )
        )
        for name, shifts in comparison.observables.items()
    }
    return {
        "verdict": verdict.verdict,
        "advice": verdict.sentences,
        # An infinite k means that a single draw has all the weight.
        "pareto_k": min(joint.pareto_k, 99.0),
        "importance_share": joint.importance_share,
        "mahalanobis_ratio": float(joint.distance_ratio.value[0]),
        "share_beyond_99": float(joint.tail_share.value[0]),
        "joint_holds": comparison.joint_holds,
        "off": {name: (np.flatnonzero(wrong) + 1).tolist() for name, wrong in failures.items()},
        "compared": {name: len(wrong) for name, wrong in failures.items()},
        **_with_errors(comparison.components._asdict()),
        "matrix_elements": _with_errors(comparison.elements._asdict()),
        "observables": observables,
    }


def _unknowns(inferred: Inferred) -> dict[str, dict[str, float]]:
    return {k: {"value": v, "error": inferred.errors[k]} for k, v in inferred.values.items()}


def _subsets(trials: Mapping[str, Trials]) -> dict[str, Any]:
    return {name: own.summarise()._asdict() for name, own in trials.items()}


def _with_errors(estimates: dict[str, Estimate]) -> dict[str, list[float]]:
    return {
        name + suffix: np.round(values, 4).tolist()
        for name, estimate in estimates.items()
        for suffix, values in zip(("", "_error"), estimate, strict=True)
    }


def _rms_excitation(table: LevelTable, energies: Floats) -> float | None:
    residuals = table.energies - energies
    excited = np.delete(
        residuals - residuals[table.references][table.nucleus_index], table.references
    )
    return float(np.sqrt(np.mean(excited**2))) if len(excited) else None
