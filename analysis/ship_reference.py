"""Thin a converged run of `usdb` into the posterior that ships with the package.

bayes-sd sample usdb --sampler pymc --min-ess 3000 --out chains/long
python analysis/ship_reference.py chains/long chains/reference
"""

import json
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import xarray as xr

import bayes_sd
from bayes_sd.formats.records import write_record
from bayes_sd.samplers.diagnostics import mixing

DRAWS = 1000

run, target = bayes_sd.Run.open(sys.argv[1]), Path(sys.argv[2])
chains = run.chains("pymc")
whole = chains.diagnostics
if not whole.converged:
    sys.exit(f"{run.folder} has not converged.")

kept = np.linspace(0, whole.draws // whole.chains - 1, DRAWS // whole.chains).astype(int)
_, bulk, tail = mixing(run.fit.laplace.monitored(chains.points[:, kept]))
thinned = replace(whole, draws=DRAWS, min_ess=float(min(bulk.min(), tail.min())))
posterior, statistics = (
    group.isel(draw=kept).assign_coords(draw=range(len(kept))).drop_encoding()
    for group in (
        chains.posterior.drop_vars(["components", "component"]),
        chains.statistics[["lp", "mean_residual"]],
    )
)
posterior.attrs |= {
    "diagnostics": json.dumps(asdict(thinned)),
    "thinned_from": json.dumps(asdict(whole)),
}

shutil.rmtree(target / "model", ignore_errors=True)
shutil.copytree(run.folder / "model", target / "model")
shutil.copy(run.folder / "run.json", target)
# Single precision keeps the folder under 1 MB. It rounds energies by less than the solver does.
record = run.fit.to_record()
write_record(
    target / "laplace.h5",
    record | {k: v.astype(np.float32) for k, v in record.items() if "jacobian" in k},
)
packed = {"dtype": "int16", "scale_factor": 1e-4, "_FillValue": -(2**15)}
xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics}).to_netcdf(
    target / "posterior_pymc.nc",
    engine="h5netcdf",
    encoding={
        "/posterior": {"parameters": {"dtype": "float32"}},
        "/sample_stats": {"mean_residual": packed},
    },
)
size = sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
print(f"{target}: {size / 1e3:.0f} kB, {thinned}")
