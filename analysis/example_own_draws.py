"""Use the posterior's draws yourself: how often is 22F's ground state the measured 4+?

python analysis/example_own_draws.py [DIR]
"""

import sys
from collections import Counter

import bayes_sd

run = bayes_sd.Run.open(*sys.argv[1:])
interactions = [run.model.interaction.with_values(values) for values in run.draws(40).parameters]
ground_states = Counter(bayes_sd.spectrum("22F", 1, each)[0][0].label for each in interactions)
for label, count in ground_states.most_common():
    print(f"{label}: {count} of {len(interactions)} draws")
