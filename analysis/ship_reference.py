"""Thin a converged run of `usdb` into the posterior that ships, and calibrate that.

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
from bayes_sd.arrays import Record
from bayes_sd.calibration import regression
from bayes_sd.calibration.strengths import PORTABLE_FORMS, StrengthCalibration
from bayes_sd.formats.built_in_tables import STRENGTHS
from bayes_sd.formats.calibration_files import pack_inferred, pack_strengths, pack_trials
from bayes_sd.formats.records import write_record
from bayes_sd.formats.strength_tables import read_strengths
from bayes_sd.results.calibrating import amplitudes_for
from bayes_sd.results.run import ENERGIES_FILE
from bayes_sd.results.shipped import MIRRORS_FILE, STRENGTHS_FILE, mirror_rows
from bayes_sd.samplers.diagnostics import mixing

DRAWS = 1000


def single(record: Record, word: str) -> Record:
    """With the numbers whose names hold the word in single precision."""
    chosen = (k for k, v in record.items() if word in k and v.dtype == float)
    return record | {k: record[k].astype(np.float32) for k in chosen}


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
write_record(target / "laplace.h5", single(record, "jacobian"))
compressed = {"zlib": True, "shuffle": True}
packed = {"dtype": "int16", "scale_factor": 1e-4, "_FillValue": -(2**15)} | compressed
xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics}).to_netcdf(
    target / "posterior_pymc.nc",
    engine="h5netcdf",
    encoding={
        "/posterior": {"parameters": {"dtype": "float32"} | compressed},
        "/sample_stats": {"mean_residual": packed},
    },
)

(target / ENERGIES_FILE).unlink(missing_ok=True)
shipped = bayes_sd.Run.open(target)
with bayes_sd.open_runner() as runner:
    scales = shipped.energy_calibration.scales
    write_record(target / ENERGIES_FILE, pack_inferred("energies", scales))
    amplitudes = amplitudes_for(
        shipped, read_strengths(STRENGTHS, shipped.model.interaction), runner
    )
    record = pack_strengths("own", StrengthCalibration.infer(*amplitudes))
    record |= pack_strengths("portable", StrengthCalibration.infer(*amplitudes, PORTABLE_FORMS))
    write_record(target / STRENGTHS_FILE, single(record, "left_out"))
    record = {}
    for part, (form, rows) in mirror_rows(shipped.fit, runner).items():
        inferred = regression.infer(form, rows)
        record |= pack_inferred(part, inferred)
        record |= pack_trials(f"{part}_left_out", regression.leave_out(form, rows, inferred))
    write_record(target / MIRRORS_FILE, single(record, "left_out"))

size = sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
print(f"{target}: {size / 1e3:.0f} kB, {thinned}")
