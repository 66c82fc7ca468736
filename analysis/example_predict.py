"""Predict a strength with uncertain effective charges, and a ratio formed draw by draw.

python analysis/example_predict.py [DIR]
"""

import sys

import bayes_sd
from bayes_sd import Constant, Constants

charges = Constants(e_p=Constant(1.36, 0.05), e_n=Constant(0.45, 0.05))
observables = ["BE2(22Ne, 2_1 -> 0_1)", "Ex(22Ne, 4_1) / Ex(22Ne, 2_1)", "Sn(22Ne)"]
prediction = bayes_sd.predict(observables, *sys.argv[1:], constants=charges)
for estimate in prediction:
    print(
        f"{estimate.name} = {estimate.median:.3f} ({estimate.p16:.3f} to {estimate.p84:.3f}) "
        f"{estimate.unit}"
    )
print(prediction.to_dataset())
