"""Which isospin-breaking parameters `coulomb` should fit: the left-out score of each choice.

All choices share one linearisation, at the starting interaction.
"""

from dataclasses import replace

import bayes_sd
from bayes_sd.calibration.coverage import cover_levels, score_difference
from bayes_sd.calibration.drift import ENERGY_FORM, MIRROR_SCALES
from bayes_sd.calibration.energies import EnergyCalibration
from bayes_sd.calibration.inference import Unknowns
from bayes_sd.laplace.linear import Linearised
from bayes_sd.results.workers import open_runner
from bayes_sd.shellmodel.eigen.energies import ExactEnergies

model = bayes_sd.load_model("coulomb")
start, names = model.interaction, list(model.prior.isospin_breaking)
with open_runner(workers=1) as runner:
    linear = ExactEnergies(start, model.table.states, runner).linearise(start.values)

# Without the term for held directions, which would fit the held parameters after all.
form, scores = Unknowns({}, {**ENERGY_FORM.scales, **MIRROR_SCALES}), {}
for count in (len(names), 7, 5, 3, 0):
    prior = replace(model.prior, fixed=names[count:]).of(start)
    mode = Linearised(model.likelihood, prior, start.values, *linear)
    calibration = EnergyCalibration.from_mode(start, mode, form=form)
    scores[count] = cover_levels(model.table, calibration.miss).scores
    difference, error = score_difference(scores[count], scores[len(names)])
    mirrors = calibration.mirror_differences().summarise()
    print(
        f"{count} parameters: score {difference:+.1f} ± {error:.1f}; mirror differences {mirrors}",
        flush=True,
    )
    print(calibration.scales.values, mode.step(mode.values).change[66:].round(3))
