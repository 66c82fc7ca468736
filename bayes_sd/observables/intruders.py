"""What excitations of the 40Ca core do to predictions in the pf shell.

They add levels, so that experiment's n-th level of a J need not be the space's n-th state, and they
mix into the states that remain. `analysis/pf_unfitted.py` tests both against ENSDF.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from bayes_sd.errors import InputError
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.observables.request import Request
from bayes_sd.quantities.beta_shares import BetaShare
from bayes_sd.quantities.gamma import MeanLife
from bayes_sd.quantities.grounds import ground_states
from bayes_sd.quantities.kinds import Observable, named_labels
from bayes_sd.shellmodel.nucleus import State
from bayes_sd.shellmodel.space import PF, ValenceSpace
from bayes_sd.tasks import Runner

NEAR_MASS = 46
"""Up to this A, even the first level of a J may be an intruder, and amplitudes feel the core."""
_LAST_MASS, _LAST_PROTONS = 50, 22
"""Up to these, the second and higher levels may be."""
CORE_ERRORS = {"E2": 1.1, "M1": 0.5}
"""Added in squares to the scale of an amplitude's theory error, in b² and μ_N."""

CAUSE = (
    "Near 40Ca, real nuclei have low core-excited levels that the pf space lacks, so experiment's "
    "level of that J and rank may be another state, MeV lower."
)
REMARK = "a state of the pf space: experiment's of this rank may be another"


def core_error(space: ValenceSpace, operator: str, states: Iterable[State]) -> float:
    is_near = space.whole == PF and all(state.nucleus.mass <= NEAR_MASS for state in states)
    return CORE_ERRORS.get(operator, 0.0) * is_near


def may_be_displaced(space: ValenceSpace, state: State, table: LevelTable) -> bool:
    """Whether an intruder may take this state's rank. The fit's `table` vouches for its levels."""
    host = _twin(state).nucleus
    is_light = host.mass <= _LAST_MASS and host.protons <= _LAST_PROTONS
    is_exposed = host.mass <= NEAR_MASS or (is_light and state.rank > 1)
    is_pf = space.whole == PF and host != space.core
    return is_pf and is_exposed and _twin(state) not in map(_twin, table.states)


def displaced(
    request: Request, observable: Observable, table: LevelTable, runner: Runner
) -> list[State]:
    """Those of its named states that `may_be_displaced`. A ground state never is."""
    own = dict.fromkeys(request.resolution.states[label] for label in named_labels(observable))
    exposed = [state for state in own if may_be_displaced(request.centre.space, state, table)]
    nuclei = sorted({state.nucleus for state in exposed})
    grounds = ground_states(nuclei, request.centre, request.ground_states, runner)
    return [state for state in exposed if state != grounds[state.nucleus]]


def require_undisplaced(request: Request, table: LevelTable, runner: Runner) -> None:
    """The final states of a decay scheme pass: it picks them by their feeding, not their rank."""
    fed = set(_fed(request))
    refused = [
        (observable.name, state)
        for observable in request.observables
        for state in displaced(request, observable, table, runner)
        if state not in fed
    ]
    if refused:
        names, states = (", ".join(map(str, dict.fromkeys(c))) for c in zip(*refused, strict=True))
        raise InputError(
            f"No error bar would hold for {names}, as the fit lacks {states}. {CAUSE} For the "
            "value within the pf space alone, use `predict --no-theory-error`, or "
            "theory_error=False."
        )


def _fed(request: Request) -> Iterator[State]:
    for observable in request.observables:
        if isinstance(observable, BetaShare):
            yield observable.final
        elif isinstance(observable, MeanLife):
            yield from (branch.final for branch in observable.branches)


def _twin(state: State) -> State:
    """Mirror and analogue states count as the one with the most neutrons."""
    return replace(state, nucleus=min(state.host, state.host.mirror))
