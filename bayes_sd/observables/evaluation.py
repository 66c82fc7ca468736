"""Exact values of observables for one interaction."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from bayes_sd.observables.degeneracy import degeneracy_warnings
from bayes_sd.observables.emulating import solve_all_exactly
from bayes_sd.observables.measured import Measurements
from bayes_sd.observables.request import Observables, Request
from bayes_sd.quantities.constants import DEFAULT_CONSTANTS, Constant, Constants
from bayes_sd.quantities.kinds import values_of
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.transitions.exact import DENSITY_RESIDUAL, FINE_RESIDUAL
from bayes_sd.tasks import Runner


@dataclass(frozen=True)
class Value:
    """One observable. `notes` say what it rests on, `warnings` why to doubt it, and `remarks`
    what it leaves out."""

    name: str
    value: float
    unit: str
    constants: dict[str, Constant]
    notes: list[str]
    warnings: list[str]
    remarks: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(
    observables: Observables,
    interaction: Interaction,
    *,
    constants: Constants = DEFAULT_CONSTANTS,
    ground_states: Mapping[Nucleus, State] | None = None,
    measurements: Measurements | None = None,
    runner: Runner | None = None,
) -> list[Value]:
    """Solve exactly, with each constant at its central value.

    Ex, Sn and S2n count from `ground_states`, and from the model's lowest state in other nuclei.
    Decays take their energies from the `measurements`, where those have them.
    """
    runner = runner or Runner()
    request = Request.prepare(
        observables, interaction, constants, ground_states or {}, runner, measurements
    )
    # A Lawson term is large, and so is its rounding.
    residual = DENSITY_RESIDUAL if interaction.space.lawson else FINE_RESIDUAL
    solution = solve_all_exactly(request, interaction.values[None], runner, residual)
    degenerate = degeneracy_warnings(request, runner)
    return [
        Value(
            observable.name,
            float(values_of(observable, solution, constants.values)[0]),
            observable.unit,
            request.constants_used(observable),
            request.notes(observable, solution),
            request.warnings(observable) + degenerate[observable],
            request.remarks(observable, solution),
        )
        for observable in request.observables
    ]
