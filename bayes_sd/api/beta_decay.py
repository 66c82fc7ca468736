"""The branches behind a beta half-life."""

from bayes_sd.api.sources import ResultSource, opened
from bayes_sd.display import Table
from bayes_sd.errors import InputError
from bayes_sd.likelihood.levels import measured_ground_states
from bayes_sd.observables.request import Request
from bayes_sd.observables.theory import calibrated_constants
from bayes_sd.quantities.constants import Constants
from bayes_sd.quantities.half_lives import KIND, Branch, HalfLife
from bayes_sd.results.calibrating import calibration_of, measurements_of
from bayes_sd.results.workers import running
from bayes_sd.tasks import Runner


def beta_branches(
    parent: str,
    run: ResultSource = None,
    *,
    least_share: float = 0.01,
    runner: Runner | None = None,
) -> Table[Branch]:
    """The main branches of a `parent` like `"24O"` or `"26Al, 0_1"`, the strongest first.

    They are those of the run's best interaction, with its calibrated Gamow-Teller constants.
    """
    if not 0 <= least_share < 1:
        raise InputError(f"least_share is a fraction from 0 to below 1, not {least_share}.")
    result = opened(run, parent)
    operators = calibration_of(result, result.draws()).operators
    constants = Constants(**calibrated_constants(Constants(), operators, with_errors=False))
    grounds, measurements = (
        measured_ground_states(result.model.given_table),
        measurements_of(result),
    )
    with running(runner) as runner:
        (decay,) = Request.prepare(
            f"{KIND}({parent})", result.fit.region.centre, constants, grounds, runner, measurements
        ).observables
        if not isinstance(decay, HalfLife):
            raise InputError(f"'{parent}' is not one parent. Write it like 24O or 26Al, 0_1.")
        return Table(decay.main_branches(least_share), _columns)


def _columns(branch: Branch) -> dict[str, str | float]:
    return {
        "final": branch.final,
        "Ex": branch.excitation,
        "Ex from": branch.source,
        "B(F)": branch.fermi,
        "B(GT)": branch.gamow_teller,
        "share": branch.share,
    }
