"""Each published number beside ours. Energies are MeV, and eigenvalues 1/MeV²."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.observables.statistics import Band
from bayes_sd.paper.analysis import Analysis, Outcome
from bayes_sd.paper.published import Bound, Publication

Number = float | Bound | Band | None
"""None where the paper prints nothing, or the quantity does not exist."""


@dataclass(frozen=True)
class Row:
    """`usdb` is an observable's exact value at the starting interaction."""

    name: str
    published: Number
    laplace: Number
    mcmc: Number
    unit: str = ""
    usdb: float | None = None
    remarks: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Plain values. A published bound is its limit, with `<` or `>` as the `relation`."""
        if isinstance(bound := self.published, Bound):
            return asdict(self) | {"published": bound.limit, "relation": bound.relation}
        return asdict(self) | {"relation": "="}


def all_rows(analysis: Analysis, publication: Publication) -> list[Row]:
    parts = (scalar_rows, component_rows, level_rows, observable_rows)
    return [row for part in parts for row in part(analysis, publication)]


def scalar_rows(analysis: Analysis, publication: Publication) -> list[Row]:
    """The numbers of the paper's running text."""
    fit, published = analysis.fit, publication.scalars
    at_usdb, at_mode = analysis.laplace.normalised, fit.mode.residuals / analysis.laplace.errors
    theory = [each.errors.scales["sigma_level"] for each in (fit.at_start, fit.mode)]
    laplace, mcmc = _scalars(analysis.laplace), _scalars(analysis.mcmc)
    ours: dict[str, tuple[Number, Number]] = {
        "theory error": (theory[0], theory[1]),
        "chi-squared above the mode": (float(at_usdb @ at_usdb - at_mode @ at_mode), None),
    }
    ours |= {name: (laplace[name], mcmc[name]) for name in laplace}
    units = {"theory error": "MeV", "rms residual": "MeV"}
    return [Row(name, published.get(name), *two, units.get(name, "")) for name, two in ours.items()]


def component_rows(analysis: Analysis, publication: Publication) -> list[Row]:
    """Table 1. MCMC needs no correction, so it stands beside both of the paper's Hessians."""
    rows = []
    for number, printed in publication.components.items():
        sampled = float(analysis.mcmc.eigenvalues[number - 1])
        kinds: list[tuple[str, Floats, tuple[float | Bound, ...]]]
        kinds = [("", analysis.laplace.eigenvalues, printed[:2])]
        kinds += [
            (f", corrected, {step_label(step)}", values, printed[2:])
            for step, values in analysis.corrected.items()
        ]
        for kind, values, (eigenvalue, sigma) in kinds:
            ours = float(values[number - 1])
            rows += [
                Row(f"eigenvalue {number}{kind}", eigenvalue, ours, sampled, "1/MeV^2"),
                Row(f"sigma {number}{kind}", _mev(sigma), sigma_of(ours), sigma_of(sampled), "MeV"),
            ]
    return rows


def level_rows(analysis: Analysis, publication: Publication) -> list[Row]:
    """Table 2."""
    rows, both = [], (analysis.laplace, analysis.mcmc)
    for state, printed in publication.levels.items():
        index = analysis.fit.model.table.states.index(state)
        residuals = [float(each.residuals[index]) for each in both]
        sigmas = [float(each.sigmas[index]) for each in both]
        rows += [
            Row(f"residual of {state}", _mev(printed.residual), residuals[0], residuals[1], "MeV"),
            Row(f"sigma of {state}", _mev(printed.sigma), sigmas[0], sigmas[1], "MeV"),
        ]
    return rows


def observable_rows(analysis: Analysis, publication: Publication) -> list[Row]:
    """Figs. 5 to 11."""
    rows = []
    for name, band in publication.bands.items():
        laplace, mcmc = analysis.laplace.prediction[name], analysis.mcmc.prediction[name]
        remarks = [publication.remarks[name]] if name in publication.remarks else []
        remarks += [f"Laplace: {text}" for text in laplace.warnings]
        remarks += [f"MCMC: {text}" for text in mcmc.warnings]
        central = analysis.central[name]
        rows.append(Row(name, band, laplace.band, mcmc.band, laplace.unit, central, remarks))
    return rows


def step_label(step: float) -> str:
    return f"step {step:g} MeV" if step else "small step"


def sigma_of(eigenvalue: float) -> float | None:
    """In MeV. A direction of negative curvature has none."""
    return eigenvalue**-0.5 if eigenvalue > 0 else None


def _scalars(posterior: Outcome) -> dict[str, float]:
    eigenvalues, misses = posterior.eigenvalues, np.abs(posterior.residuals)
    total = np.hypot(posterior.sigmas, posterior.errors)
    values = {"rms residual": np.sqrt(np.mean(misses**2))}
    values |= {f"{name} p-value": test.p_value for name, test in posterior.tests.items()}
    for count in (1, 5, 10):
        name = f"share of the trace in {count} component{'s' * (count > 1)}"
        values[name] = eigenvalues[:count].sum() / eigenvalues.sum()
    values["components with sigma from 100 to 500 keV"] = np.count_nonzero(
        (eigenvalues <= 0.1**-2) & (eigenvalues >= 0.5**-2)
    )
    for suffix, sigmas in (("", posterior.sigmas), (", with the level's own error", total)):
        for reach in (1, 3):
            name = f"share of levels within {reach} sigma{suffix}"
            values[name] = np.mean(misses <= reach * sigmas)
    return {name: float(value) for name, value in values.items()}


def _mev(kev: float | Bound) -> float | Bound:
    if isinstance(kev, Bound):
        return Bound(kev.relation, kev.limit / 1e3)
    return round(kev / 1e3, 10)
