"""Thin a converged run into one of the posteriors that ship, and calibrate that.

bayes-sd sample sd --sampler pymc --min-ess 2500 --out chains/long
python analysis/ship_reference.py chains/long chains/reference

A run of `usdb` goes to chains/reference_usdb, and gets the calibrations that other runs borrow.
One of `pf` goes to chains/reference_pf.
"""

import json
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

import bayes_sd
from bayes_sd.arrays import Floats, Record
from bayes_sd.calibration import regression
from bayes_sd.calibration.strengths import PORTABLE_FORMS, StrengthCalibration
from bayes_sd.formats.built_in_tables import STRENGTHS
from bayes_sd.formats.calibration_files import pack_inferred, pack_strengths, pack_trials
from bayes_sd.formats.records import write_record
from bayes_sd.formats.strength_tables import read_strengths
from bayes_sd.results.calibrating import amplitudes_for
from bayes_sd.results.run import ENERGIES_FILE
from bayes_sd.results.shipped import SHIFTS_FILE, STRENGTHS_FILE, shift_rows
from bayes_sd.samplers.diagnostics import mixing

DRAWS = 1000
GZIP = {"compression": "gzip", "compression_opts": 9, "shuffle": True}


def write_compactly(path: Path, record: Record) -> None:
    """Compressed, since a shipped folder must be under 1 MB."""
    write_record(path, record)
    with h5py.File(path, "r", locking=False) as plain:
        attributes = dict(plain.attrs)
    with h5py.File(path, "w", libver=("v108", "v110")) as file:
        file.attrs.update(attributes)
        for name, values in record.items():
            file.create_dataset(name, data=values, **(GZIP if values.size > 500 else {}))


def rounded(values: Floats, bits: int = 14) -> Floats:
    """To so many binary places, which compress well. 14 is 0.06 keV, under the solver's error."""
    return (np.round(values * 2**bits) / 2**bits).astype(np.float32)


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
record = run.fit.to_record()
of_levels, of_amplitudes = np.split(record["laplace/jacobian"], [len(run.model.table)])
# No prediction rests on the slopes at the start, nor on those of the fitted amplitudes.
record["laplace/jacobian"] = np.vstack([rounded(of_levels), rounded(of_amplitudes, 9)])
record["start/jacobian"] = rounded(record["start/jacobian"], 9)
if is_pf := run.model.name == "pf":  # Its matrices have nine times as many elements.
    record["laplace/components"] = record["laplace/components"].astype(np.float32)
    record["start/components"] = rounded(record["start/components"], 9)
    record["full_hessian"] = rounded(record["full_hessian"], 4)
write_compactly(target / "laplace.h5", record)
posterior["parameters"].values = rounded(posterior["parameters"].values, 14 - is_pf)
whole_chunk = {"chunksizes": posterior["parameters"].shape, "complevel": 9}
compressed = {"zlib": True, "shuffle": True}
packed = {"dtype": "int16", "scale_factor": 1e-4, "_FillValue": -(2**15)} | compressed
xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics}).to_netcdf(
    target / "posterior_pymc.nc",
    engine="h5netcdf",
    encoding={
        "/posterior": {name: {"dtype": "float32"} for name in posterior}
        | {"parameters": {"dtype": "float32"} | compressed | whole_chunk},
        "/sample_stats": {"mean_residual": packed},
    },
)

(target / ENERGIES_FILE).unlink(missing_ok=True)
shipped = bayes_sd.Run.open(target)
write_record(target / ENERGIES_FILE, pack_inferred("energies", shipped.energy_calibration.scales))
if shipped.model.name == "usdb":
    with bayes_sd.open_runner() as runner:
        table = read_strengths(STRENGTHS, shipped.model.interaction)
        amplitudes = amplitudes_for(shipped, table, runner)
        shifts = shift_rows(shipped.energy_calibration, runner)
    record = pack_strengths("own", StrengthCalibration.infer(*amplitudes))
    record |= pack_strengths("portable", StrengthCalibration.infer(*amplitudes, PORTABLE_FORMS))
    left_out = [k for k, v in record.items() if "left_out" in k and v.dtype == float]
    write_compactly(target / STRENGTHS_FILE, record | {k: record[k].astype("f4") for k in left_out})
    record = {}
    for part, (form, rows) in shifts.items():
        inferred = regression.infer(form, rows)
        record |= pack_inferred(part, inferred)
        record |= pack_trials(f"{part}_left_out", regression.leave_out(form, rows, inferred))
    write_record(target / SHIFTS_FILE, record)

size = sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
print(f"{target}: {size / 1e3:.0f} kB, {thinned}")
