"""Calibrate the theory error of C²S on transfer reactions, and test it on left-out mass numbers.

    python analysis/spectroscopic_factors.py

`spectroscopic_factors.csv` has values from ENSDF (June 2023, doi:10.18139/nndc.ensdf/1845010):
those of one-nucleon transfer on even-even targets whose data set says that it lists C²S or
(2J + 1) C²S. The states are model-labelled, by spin and by a built-in level within 20 keV. Few of
the values have errors, so the scatter between data sets for one transition stands for them.
"""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

import bayes_sd
from bayes_sd.calibration import regression
from bayes_sd.calibration.inference import Unknowns

FORM = Unknowns({"quenching": (1.0, 0.3)}, {"floor": 0.03, "share": 0.1})

found = defaultdict(list)
with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
    for row in csv.DictReader(file):
        found[row["observable"]].append(float(row["value"]) ** 0.5)
repeated = [np.log(own) for own in found.values() if len(own) > 1]
scatter = (sum(len(x) * x.var() for x in repeated) / sum(len(x) - 1 for x in repeated)) ** 0.5
print(f"{len(repeated)} repeated transitions scatter by {scatter:.1%} in √C²S.")

with bayes_sd.open_runner(workers=1) as runner:
    values = bayes_sd.evaluate(list(found), bayes_sd.Run.open().fit.region.centre, runner=runner)
model = np.sqrt([[each.value] for each in values])
measured = np.array([np.mean(own) for own in found.values()])
rows = regression.Rows(
    list(found),
    np.array([int(name[4:6]) // 2 for name in found]),  # Mirrors, and a target's neighbours.
    measured,
    scatter * measured / np.sqrt([len(own) for own in found.values()]),
    np.zeros(len(found), bool),
    lambda v: (v.get("quenching", 1) * model, np.hypot(v["floor"], v.get("share", 0) * model)),
)
forms = {
    "floor and share": FORM.without("quenching"),
    "floor alone": FORM.without("quenching", "share"),
    "with a quenching": FORM,
}
is_strong = model[:, 0] > np.median(model)
for title, form in forms.items():
    whole = regression.infer(form, rows)
    print(title, {k: f"{v:.3f} ± {whole.errors[k]:.3f}" for k, v in whole.values.items()})
    trials = regression.leave_out(form, rows, whole)
    parts = {"all": trials, "weak": trials[~is_strong], "strong": trials[is_strong]}
    for part, own in parts.items():
        s = own.summarise()
        print(f"  {part:7} {s.size} values, {s.p68:.0%} and {s.p95:.0%} in, score {s.score:.1f}")
