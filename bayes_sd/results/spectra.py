"""A nucleus's lowest states, kept in the cache for the commands that only start from them."""

import numpy as np

from bayes_sd.shellmodel.eigen.spectrum import lowest_states
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner, task_key


def remembered_states(
    interaction: Interaction, nucleus: Nucleus, count: int, runner: Runner
) -> list[State]:
    """Those of `lowest_states`."""
    key = task_key(remembered_states, (interaction, nucleus, count))  # type: ignore[arg-type]
    if (record := runner.store.get(key)) is None:
        found = lowest_states(interaction, nucleus, count, runner=runner)
        rows = [(s.two_j, s.two_t or 0, s.rank, s.parity) for s, _, _ in found]
        runner.store[key] = record = {"states": np.array(rows)}
    has_t = interaction.conserves_isospin
    return [
        interaction.space.state(nucleus, two_j, two_t if has_t else None, rank, parity)
        for two_j, two_t, rank, parity in record["states"].tolist()
    ]
