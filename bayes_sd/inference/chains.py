"""A sampler's draws, in the groups that ArviZ reads."""

import json
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from bayes_sd.arrays import Floats, Record
from bayes_sd.inference.fit import Fit
from bayes_sd.likelihood.layout import Layout
from bayes_sd.samplers.diagnostics import to_inference_data
from bayes_sd.samplers.sampling import Diagnostics

if TYPE_CHECKING:
    import xarray as xr

_DRAW = ("chain", "draw")
_MEV = {"units": "MeV"}
_STATISTICS = {
    "log_posterior": "lp",
    "diverging": "diverging",
    "n_steps": "n_steps",
    "energy": "energy",
    "acceptance": "acceptance_rate",
}


class Sample(NamedTuple):
    """As much of `Chains` as a prediction needs."""

    points: Floats
    mean_residuals: Floats
    converged: bool

    @classmethod
    def of(cls, variables: Record, diagnostics: str, layout: Layout) -> Self:
        converged = Diagnostics(**json.loads(diagnostics)).converged
        return cls(_points(variables, layout), variables["mean_residual"].astype(float), converged)


@dataclass(frozen=True, eq=False)
class Chains:
    """Arrays start with the axes (chain, draw). `tree` is what a posterior file holds."""

    tree: "xr.DataTree"
    layout: Layout

    @classmethod
    def assemble(
        cls, fit: Fit, arrays: Record, diagnostics: Diagnostics, sampler: str, seed: int
    ) -> Self:
        """`arrays` holds `points`, `mean_residuals`, and any `outputs` and sampler's statistics."""
        import xarray as xr

        model, laplace, layout = fit.model, fit.laplace, fit.mode.layout
        parameters, values = fit.split(arrays["points"])
        draws = {"chain": np.arange(parameters.shape[0]), "draw": np.arange(parameters.shape[1])}
        labels = {
            "parameter": list(model.interaction.names),
            "component": np.arange(1, len(laplace.eigenvalues) + 1),
        }
        variables: dict[str, Any] = {
            "parameters": ((*_DRAW, "parameter"), parameters, _MEV),
            "components": ((*_DRAW, "component"), laplace.project(parameters), _MEV),
        }
        for k, unknown in enumerate(layout.unknowns):
            if unknown.inferred:
                variables[unknown.name] = (_DRAW, values[..., k], {"units": unknown.unit})
        about = {
            "sampler": sampler,
            "seed": str(seed),
            "diagnostics": json.dumps(asdict(diagnostics)),
        }
        statistics: dict[str, Any] = {
            theirs: (_DRAW, arrays[ours]) for ours, theirs in _STATISTICS.items() if ours in arrays
        }
        statistics["mean_residual"] = ((*_DRAW, "nucleus"), arrays["mean_residuals"], _MEV)
        table = model.table
        levels = {"level": list(map(str, table.states))}
        if "outputs" in arrays:
            energies = arrays["outputs"][..., : len(table)]
            statistics["fitted_energy"] = ((*_DRAW, "level"), energies, _MEV)
        inputs = {
            "start": ("parameter", model.interaction.values, _MEV),
            "map": ("parameter", laplace.mean, _MEV),
            "principal_components": (("component", "parameter"), laplace.components),
            "level_energy": ("level", table.energies, _MEV),
            "level_error": ("level", table.errors, _MEV),
        }
        groups = {
            "posterior": xr.Dataset(variables, draws | labels, about),
            "sample_stats": xr.Dataset(
                statistics, draws | levels | {"nucleus": list(map(str, table.nuclei))}
            ),
            "constant_data": xr.Dataset(inputs, labels | levels),
        }
        if "outputs" in arrays:
            groups |= _data_groups(
                fit, arrays["outputs"], values, draws, np.random.default_rng(seed)
            )
        return cls(xr.DataTree.from_dict(groups), layout)

    @property
    def posterior(self) -> "xr.Dataset":
        """`parameters` and `components` in MeV, and each inferred scale or constant."""
        return self.tree.children["posterior"].to_dataset()

    @property
    def statistics(self) -> "xr.Dataset":
        """`lp`, the sampler's own statistics, each nucleus's `mean_residual`, and each level's
        `fitted_energy`, which older and shipped files lack."""
        return self.tree.children["sample_stats"].to_dataset()

    @property
    def points(self) -> Floats:
        """λ, and then the inferred unknowns, with scales as their logarithms."""
        return _points(self.posterior, self.layout)

    @property
    def mean_residuals(self) -> Floats:
        return self.statistics["mean_residual"].values.astype(float)

    @property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics(**json.loads(self.posterior.attrs["diagnostics"]))

    def to_arviz(self) -> Any:
        """As ArviZ takes it: an `InferenceData` before its version 1, and a `DataTree` since."""
        return to_inference_data(self.tree)


def _points(variables: "Record | xr.Dataset", layout: Layout) -> Floats:
    unknowns = [
        np.log(variables[u.name]) if u.is_scale else variables[u.name] for u in layout.inferred
    ]
    return np.dstack([variables["parameters"], *unknowns]).astype(float)


def _data_groups(
    fit: Fit, outputs: Floats, values: Floats, draws: Record, rng: np.random.Generator
) -> dict[str, "xr.Dataset"]:
    """One variable, `data`, so that `az.loo` needs no name: levels in MeV on the absolute scale,
    and then any strengths as √B or as the moment."""
    import xarray as xr

    likelihood, table = fit.mode.likelihood, fit.model.table
    observed = likelihood.levels.is_observed
    strengths = likelihood.strengths.rows if likelihood.strengths else ()
    names = [*np.array(list(map(str, table.states)))[observed], *(row.name for row in strengths)]
    measured = [*table.energies[observed], *(row.value * row.unit_factor for row in strengths)]
    pointwise, simulated = np.empty((2, *outputs.shape[:2], len(names)), np.float32)
    for draw in np.ndindex(outputs.shape[:2]):
        shares = list(likelihood.shares(outputs[draw].astype(float), values[draw]))
        pointwise[draw] = np.concatenate([term.pointwise(f, v) for term, f, v in shares])
        simulated[draw] = np.concatenate([term.simulate(f, v, rng) for term, f, v in shares])
    labels, axes = {"measurement": names}, (*_DRAW, "measurement")
    return {
        "observed_data": xr.Dataset({"data": ("measurement", measured)}, labels),
        "log_likelihood": xr.Dataset({"data": (axes, pointwise)}, draws | labels),
        "posterior_predictive": xr.Dataset({"data": (axes, simulated)}, draws | labels),
    }
