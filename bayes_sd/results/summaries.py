"""Results as the plain data of `summary.json`. Energies are MeV."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.calibration.coverage import ALL_LEVELS, Trials
from bayes_sd.calibration.inference import Inferred
from bayes_sd.inference.chains import Chains
from bayes_sd.inference.posterior import Posterior
from bayes_sd.inference.scoring import FitDiagnostics
from bayes_sd.inference.validating import ExactCheck, Validation
from bayes_sd.laplace.approximation import principal_components
from bayes_sd.likelihood.error_terms import SCALES
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.results.calibrating import strengths_in_use
from bayes_sd.results.result import Result
from bayes_sd.results.shipped import shift_trials
from bayes_sd.validation.comparison import Comparison
from bayes_sd.validation.moments import Statistic
from bayes_sd.validation.verdict import MARGIN, Verdict, answer_on_joint

_INDEFINITE: dict[str, Any] = {
    "verdict": "inadequate",
    "table": [],
    "advice": ["The full Hessian is not positive definite, so it gives no Gaussian."],
}


def of_posterior(posterior: Posterior) -> dict[str, Any]:
    """The parts `model`, `data`, `start`, `laplace` and `emulator`."""
    fit, model, table = posterior.fit, posterior.fit.model, posterior.fit.model.table
    parts: dict[str, Any] = {}
    pairs = {"start": (fit.at_start, fit.start), "laplace": (fit.mode, fit.laplace)}
    for name, (linear, laplace) in pairs.items():
        parts[name] = (
            {
                "rms": table.rms(linear.energies),
                "rms_excitation": _rms_excitation(table, linear.energies),
                "eigenvalues": laplace.eigenvalues.tolist(),
            }
            | dict.fromkeys(SCALES)
            | {u.name: u.value for u in linear.layout.unknowns}
        )
    full = principal_components(fit.full_hessian, fit.laplace.components.T)[0]
    parts["laplace"] |= {
        "parameters": list(model.interaction.names),
        "map": fit.laplace.mean.tolist(),
        "experimental_factor": fit.mode.errors.experimental_factor,
        "full_hessian_eigenvalues": full.tolist(),
        "full_hessian_positive_definite": bool(full[-1] > 0),
    }
    about = {
        "name": model.name,
        "note": model.note,
        "errors": model.errors.model + " Student-t" * bool(model.errors.degrees_of_freedom),
        "scales": model.errors.scales,
        "prior": "gaussian" if model.prior.is_gaussian else "flat",
    }
    data: dict[str, Any] = {"levels": len(table), "nuclei": len(table.nuclei)}
    data |= {"strengths": len(model.strengths)} if model.strengths else {}
    if not table.has_binding_energy.any():
        data["binding_energies"] = 0
    data["outliers"] = [asdict(row) | {"text": str(row)} for row in model.outliers or ()]
    grown = sum(times > 0 for times in posterior.emulator.growth.values())
    growth = {"grown_nuclei": grown, "retrainings": posterior.retrainings}
    return {"model": about, "data": data, **parts, "emulator": asdict(posterior.accuracy) | growth}


def of_chains(chains: Chains) -> dict[str, Any]:
    bands = {
        u.name: np.percentile(chains.posterior[u.name], [16, 50, 84])
        for u in chains.layout.inferred
    }
    scales = {
        k: dict(zip(("p16", "median", "p84"), v.tolist(), strict=True)) for k, v in bands.items()
    }
    return asdict(chains.diagnostics) | {"scales": scales}


def of_validation(validation: Validation) -> dict[str, Any]:
    each = {
        k: _of_comparison(*v) if v else _INDEFINITE for k, v in validation.approximations.items()
    }
    summary = each.pop("gauss_newton") | {"other_approximations": each}
    if both := validation.agreement:
        summary["sampler_agreement"] = both._asdict() | {"agree": both.agree}
    return summary


def of_exact_check(check: ExactCheck) -> dict[str, Any]:
    shifts = check.shifts
    return asdict(check.accuracy) | {
        "draws": len(shifts),
        "component_shift": shifts.mean(axis=0).tolist(),
        "component_shift_error": (shifts.std(axis=0, ddof=1) / np.sqrt(len(shifts))).tolist(),
    }


def of_fit_diagnostics(diagnostics: FitDiagnostics) -> dict[str, Any]:
    lists = {
        k: [row._asdict() for row in v] for k, v in vars(diagnostics).items() if k != "fit_score"
    }
    return {"fit_score": diagnostics.fit_score} | lists


def of_second_stage(result: Result, of_fit: dict[str, Any]) -> dict[str, Any]:
    """The parts `coverage`, `fit_score` and `calibration`. `of_fit` is `of_fit_diagnostics`."""
    subsets = _subsets(result.energy_coverage.trials)
    overall = {key: subsets[ALL_LEVELS][key] for key in ("p68", "p95")}
    overall["score"] = float(result.energy_coverage.scores.sum())
    return {
        "coverage": of_fit | overall | {"subsets": subsets},
        "fit_score": of_fit["fit_score"],
        "calibration": of_calibration(result),
    }


def of_calibration(result: Result) -> dict[str, Any]:
    """What `predict` adds, and its left-out tests but for those of the fitted levels."""
    strengths, borrowed = strengths_in_use(result)
    columns = ("name", "measured", "error", "p16", "median", "p84", "probability")
    return {
        "energies": _unknowns(result.energy_calibration.scales),
        "operators": {
            name: {
                "borrowed": name in borrowed,
                "kinds": list(
                    dict.fromkeys(r.kind for r in strengths.measured if r.operator == name)
                ),
                "unknowns": _unknowns(operator.unknowns),
                "mirror_correlation": operator.mirror_correlation,
            }
            for name, operator in strengths.operators.items()
        },
        "subsets": _subsets(shift_trials(result.model.interaction) | strengths.subsets),
        "far_off": [
            {key: getattr(strengths.trials, key)[row].item() for key in columns}
            for row in strengths.far_off
            if strengths.measured[row].operator not in borrowed
        ],
    }


def _of_comparison(comparison: Comparison, verdict: Verdict) -> dict[str, Any]:
    """`mean_shift`, `width_ratio` and `skewness` are by principal component, stiffest first."""
    joint = comparison.joint
    failures = {name: own.excess > MARGIN for name, own in comparison.misses.items()}
    observables = {
        name: _with_errors(
            dict(
                zip(
                    ("p16_shift", "median_shift", "p84_shift"), map(Statistic, *shifts), strict=True
                )
            )
        )
        for name, shifts in comparison.observables.items()
    }
    return {
        "verdict": verdict.verdict,
        "table": [asdict(row) for row in verdict.table],
        "advice": verdict.sentences,
        # An infinite k means that a single draw has all the weight.
        "pareto_k": min(joint.pareto_k, 99.0),
        "importance_share": joint.importance_share,
        "mahalanobis_ratio": float(joint.distance_ratio.value[0]),
        "share_beyond_99": float(joint.tail_share.value[0]),
        "joint_holds": answer_on_joint(comparison) == "yes",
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


def _with_errors(estimates: dict[str, Statistic]) -> dict[str, list[float]]:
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
