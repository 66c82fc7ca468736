"""Posterior draws as netCDF, in the groups that ArviZ reads."""

import io
import json
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bayes_sd.arrays import Floats, Record
from bayes_sd.errors import InputError
from bayes_sd.formats.models import Model
from bayes_sd.formats.records import FORMAT_VERSION, require_known_format, write_atomically
from bayes_sd.laplace.approximation import Laplace
from bayes_sd.likelihood.error_model import SCALE_UNITS
from bayes_sd.samplers.sampling import Chains, Diagnostics
from bayes_sd.version import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "emcee", "pymc", "arviz")
_DRAW = ("chain", "draw")
_STATISTICS = {
    "log_posterior": "lp",
    "diverging": "diverging",
    "n_steps": "n_steps",
    "energy": "energy",
    "acceptance": "acceptance_rate",
}


def versions() -> dict[str, str]:
    return {"bayes-sd": __version__} | {name: metadata.version(name) for name in _LIBRARIES}


@dataclass(frozen=True, eq=False)
class StoredDraws:
    """The contents of a posterior file. Arrays start with the axes (chain, draw)."""

    tree: xr.DataTree

    @property
    def posterior(self) -> xr.Dataset:
        """`parameters` and `components` in MeV, and each inferred error scale."""
        return self.tree.children["posterior"].to_dataset()

    @property
    def statistics(self) -> xr.Dataset:
        """`lp`, the sampler's own statistics, and each nucleus's `mean_residual`."""
        return self.tree.children["sample_stats"].to_dataset()

    @property
    def points(self) -> Floats:
        """The parameters, then the logarithms of the inferred scales."""
        posterior = self.posterior
        scales = [np.log(posterior[name].values) for name in SCALE_UNITS if name in posterior]
        return np.dstack([posterior["parameters"].values, *scales]).astype(float)

    @property
    def mean_residuals(self) -> Floats:
        return self.statistics["mean_residual"].values.astype(float)

    @property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics(**json.loads(self.posterior.attrs["diagnostics"]))


def assemble(
    chains: Chains, model: Model, laplace: Laplace, provenance: dict[str, Any]
) -> StoredDraws:
    """`chains` holds `points` and `mean_residuals`, and the sampler's statistics."""
    arrays: Record = chains.arrays
    parameters, logarithms = np.split(arrays["points"], [len(laplace.mean)], axis=-1)
    mev, names = {"units": "MeV"}, list(model.interaction.names)
    draws = {"chain": np.arange(parameters.shape[0]), "draw": np.arange(parameters.shape[1])}
    components = np.arange(1, len(laplace.eigenvalues) + 1)
    variables: dict[str, Any] = {
        "parameters": ((*_DRAW, "parameter"), parameters, mev),
        "components": ((*_DRAW, "component"), laplace.project(parameters), mev),
    }
    for name, values in zip(model.errors.scales, np.moveaxis(logarithms, -1, 0), strict=False):
        variables[name] = (_DRAW, np.exp(values), {"units": SCALE_UNITS[name]})
    attributes = {name: str(value) for name, value in provenance.items()} | {
        "format_version": FORMAT_VERSION,
        "model": model.resolved,
        "versions": json.dumps(versions()),
        "diagnostics": json.dumps(asdict(chains.diagnostics)),
    }
    statistics: dict[str, Any] = {
        theirs: (_DRAW, arrays[ours]) for ours, theirs in _STATISTICS.items() if ours in arrays
    }
    statistics["mean_residual"] = ((*_DRAW, "nucleus"), arrays["mean_residuals"], mev)
    table = model.table
    inputs = {
        "start": ("parameter", model.interaction.values, mev),
        "map": ("parameter", laplace.mean, mev),
        "principal_components": (("component", "parameter"), laplace.components),
        "level_energy": ("level", table.energies, mev),
        "level_error": ("level", table.errors, mev),
    }
    labels = {"parameter": names, "component": components}
    groups = {
        "posterior": xr.Dataset(variables, draws | labels, attributes),
        "sample_stats": xr.Dataset(statistics, draws | {"nucleus": [str(n) for n in table.nuclei]}),
        "constant_data": xr.Dataset(
            inputs, labels | {"level": [str(state) for state in table.states]}
        ),
    }
    return StoredDraws(xr.DataTree.from_dict(groups))


def write_draws(path: Path, draws: StoredDraws) -> None:
    buffer = io.BytesIO()
    draws.tree.to_netcdf(buffer, engine="h5netcdf")
    write_atomically(path, buffer.getvalue())


def read_draws(path: Path) -> StoredDraws:
    try:
        with xr.open_datatree(io.BytesIO(path.read_bytes()), engine="h5netcdf") as tree:
            draws = StoredDraws(tree.load())
        version = draws.posterior.attrs["format_version"]
    except (OSError, ValueError, KeyError):
        raise InputError(
            f"{path} is damaged. Delete it and run the same sampler again: its chains are kept."
        ) from None
    require_known_format(path, version)
    return draws
