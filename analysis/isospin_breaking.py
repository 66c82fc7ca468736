"""Which isospin-breaking parameters `coulomb` should fit: the left-out score of each choice.

All choices share one linearisation, at the starting interaction. Nuclei are left out in folds, with
the calibration's scales held.
"""

from dataclasses import replace

import numpy as np

import bayes_sd
from bayes_sd.calibration.coverage import Miss, score_difference
from bayes_sd.calibration.drift import ENERGY_FORM, MIRROR_SCALES
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.inference import Unknowns
from bayes_sd.laplace.linear import Linearised
from bayes_sd.results.workers import open_runner
from bayes_sd.shellmodel.eigen.energies import ExactEnergies
from bayes_sd.shellmodel.space import SD

FOLDS = 10
FURTHER = {
    "proton pairs": {"monopole(p:* p:*)": 1},
    "proton pairing": {f"V(p:{o} p:{o} p:{o} p:{o}; J=0)": 1 for o in SD.orbits},
    "neutron pairs": {"monopole(n:* n:*)": 1},
    "neutron pairing": {f"V(n:{o} n:{o} n:{o} n:{o}; J=0)": 1 for o in SD.orbits},
    "proton s1/2 pairs": {"monopole(p:* p:s1/2)": 1, "monopole(p:s1/2 p:s1/2)": 1},
}

model = bayes_sd.load_model("coulomb")
model = replace(
    model, prior=bayes_sd.Prior(isospin_breaking={**model.prior.isospin_breaking, **FURTHER})
)
start, table, names = model.interaction, model.table, list(model.prior.isospin_breaking)
with open_runner(workers=1) as runner:
    linear = ExactEnergies(start, table.states, runner).linearise(start.values)

# Without the term for held directions, which would fit the held parameters after all.
form, scores = Unknowns({}, {**ENERGY_FORM.scales, **MIRROR_SCALES}), {}
for count in (len(names), 7, 5, 3, 0):
    prior = replace(model.prior, fixed=names[count:]).of(start)
    mode = Linearised(model.likelihood, prior, start.values, *linear)
    calibration = EnergyCalibration.from_mode(start, mode, form=form)
    whole, scores[count] = calibration.kriging, np.zeros(len(table.nuclei))
    for fold in range(FOLDS):
        others = replace(whole, kept=table.nucleus_index % FOLDS != fold)
        mean, covariance = others.predict(calibration.scales.values, whole.levels)
        covariance += whole.experimental_covariance
        for k in range(fold, len(table.nuclei), FOLDS):
            rows = np.flatnonzero(table.nucleus_index == k)
            misses, own = (whole.residuals - mean)[rows], covariance[np.ix_(rows, rows)]
            scores[count][k] = Miss.from_energies(table, rows, misses, own).log_score
    difference, error = score_difference(scores[count], scores[len(names)])
    print(f"The first {count}: {difference:+.1f} ± {error:.1f}", flush=True)
