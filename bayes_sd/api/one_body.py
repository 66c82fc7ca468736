"""One-body densities for each posterior draw, as a labelled array."""

from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from bayes_sd.api.predicting import predict
from bayes_sd.api.sources import ResultSource, opened
from bayes_sd.errors import InputError
from bayes_sd.observables import Method
from bayes_sd.quantities.densities import element_names
from bayes_sd.results.result import Source
from bayes_sd.tasks import Runner

if TYPE_CHECKING:
    import xarray


def densities(
    states: str,
    rank: int,
    run: ResultSource = None,
    *,
    posterior: Source | None = None,
    draws: int | None = None,
    method: Method = "emulator",
    seed: int = 0,
    runner: Runner | None = None,
) -> "xarray.DataArray":
    """The one-body density ρ of rank K in a state like `"19F, 1/2_1"`, or of a transition like
    `"20Ne, 2_1 -> 0_1"`, such that ⟨f‖O_K‖i⟩ = Σ ⟨a‖o_K‖b⟩ ρ_ab.

    Its dimensions are `draw`, `nucleon` (p, n), the orbit `a` that the nucleon enters, and the
    orbit `b` that it leaves. The draws are those of `predict`, and have no theory error.
    """
    import xarray

    result = opened(run)
    space = result.model.interaction.space
    highest = max(orbit.two_j for orbit in space.orbits)
    if not isinstance(rank, Integral) or not 0 <= rank <= highest:
        raise InputError(
            f"In the {space.name} space a density's rank is a whole number from 0 to {highest}, "
            f"not {rank!r}."
        )
    names = element_names(states, rank, space)
    if not names:
        raise InputError(
            f"The density of rank {rank} vanishes for {states}: no two orbits of the {space.name} "
            "space have the spins and the parities that it needs. Choose another rank."
        )
    prediction = predict(
        list(names.values()),
        result,
        posterior=posterior,
        draws=draws,
        method=method,
        theory_error=False,
        seed=seed,
        runner=runner,
    )
    orbits = [f"{orbit.nodes}{orbit}" for orbit in space.orbits]
    values = np.zeros((len(prediction[0].draws), 2, len(orbits), len(orbits)))
    for place, estimate in zip(names, prediction, strict=True):
        values[:, *place] = estimate.draws
    warnings = dict.fromkeys(text for estimate in prediction for text in estimate.warnings)
    return xarray.DataArray(
        values,
        {"draw": np.arange(len(values)), "nucleon": ["p", "n"], "a": orbits, "b": orbits},
        ("draw", "nucleon", "a", "b"),
        name="rho",
        attrs={"states": states, "rank": int(rank), "warnings": " ".join(warnings)},
    )
