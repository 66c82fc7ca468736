"""The beta or gamma decay scheme of one state."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf

from bayes_sd.api.predicting import predict
from bayes_sd.api.sources import ResultSource, opened
from bayes_sd.errors import InputError
from bayes_sd.likelihood.levels import measured_ground_states
from bayes_sd.observables import Prediction
from bayes_sd.observables.emulating import require_room_to_emulate, solve_all_exactly
from bayes_sd.observables.request import Request
from bayes_sd.observables.schemes import ENERGY, SHARE, DecayScheme
from bayes_sd.observables.theory import calibrated_constants
from bayes_sd.quantities.beta_following import FollowingHalfLife
from bayes_sd.quantities.beta_shares import BetaShare, MainBranch, implied_share
from bayes_sd.quantities.beta_window import daughters
from bayes_sd.quantities.constants import Constants
from bayes_sd.quantities.gamma import MeanLife, multipoles_in
from bayes_sd.quantities.half_lives import KIND
from bayes_sd.quantities.kinds import DIMENSIONLESS, FT_CONSTANT, Energy, Observable
from bayes_sd.quantities.labels import Ground, Label, StateLabel
from bayes_sd.quantities.names import parse_observable
from bayes_sd.quantities.setting import Setting
from bayes_sd.quantities.syntax import parse_state
from bayes_sd.results.calibrating import calibration_of, measurements_of
from bayes_sd.results.result import Source
from bayes_sd.results.workers import running
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner

Predict = Callable[[Sequence[str | Observable]], Prediction]
_FAR_BELOW = 0.02


def decay(
    nucleus: Nucleus | str,
    state: str | None = None,
    run: ResultSource = None,
    *,
    least_share: float = 0.01,
    posterior: Source | None = None,
    draws: int | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> DecayScheme:
    """The lifetime and main branches of a `state` like `"2_2"`, by default the ground state.

    It is the gamma decay if M1, E2, E1, M2 or E3 reaches a lower state, and otherwise the beta
    decay. Branches below `least_share` are summed. `decay_scheme` draws the result.
    """
    if not 0 < least_share < 1:
        raise InputError(f"The least share is a fraction between 0 and 1, not {least_share}.")
    result = opened(run, nucleus)
    ground = Ground(Nucleus.from_name(str(nucleus)))
    label: Label = ground if state is None else parse_state(f"{ground.nucleus}, {state}")
    label.require_exists(result.fit.region.centre.space)
    operators = calibration_of(result, result.draws()).operators
    constants = Constants(**calibrated_constants(Constants(), operators, with_errors=False))
    grounds, tables = measured_ground_states(result.model.given_table), measurements_of(result)
    needed = [label]
    with suppress(InputError):  # That it is stable is said below.
        needed += map(Ground, daughters(tables, ground.nucleus, 0) if state is None else ())
    with running(runner) as runner:
        require_room_to_emulate(needed, result.fit.region.centre, draws or inf)
        setting = Setting(result.fit.region.centre, constants, grounds, runner, tables)
        predicted = partial(
            predict, run=result, posterior=posterior, draws=draws, seed=seed, runner=runner
        )
        states = setting.states([label, ground])
        # With the axes, the strength function at the centre is the one that the draws will use.
        beta = partial(_beta, label, replace(setting, axes=result.fit.region.axes), predicted)
        if isinstance(label, Ground) or states[label] == states[ground]:
            return beta(least_share)
        try:
            life = MeanLife(f"tau({_named(states[label])})", "ps", label).completed(setting)
        except InputError:  # An isomer: no lower state is within reach.
            try:
                return beta(least_share)
            except InputError as error:
                gamma = multipoles_in(setting.centre.space)
                raise InputError(f"{label} has no {gamma} decay, and {error}") from None
        return _gamma(states[label], _likely(life, setting, least_share), predicted, least_share)


def _likely(life: MeanLife, setting: Setting, least_share: float) -> MeanLife:
    """Without the branches that are, at the centre, far too weak to be listed."""
    centre, runner = setting.centre, setting.runner
    parts = Request.prepare(life.parts, centre, setting.constants, setting.ground_states, runner)
    solution = solve_all_exactly(parts, centre.values[None], runner)
    widths = [branch.width(solution, setting.constants.values).item() for branch in life.branches]
    least = _FAR_BELOW * least_share * sum(widths)
    pairs = zip(life.branches, widths, strict=True)
    return replace(life, branches=[branch for branch, width in pairs if width >= least])


def _gamma(initial: State, life: MeanLife, predicted: Predict, least_share: float) -> DecayScheme:
    names = {}
    for branch in life.branches:
        arguments = f"{_named(initial)} -> {branch.final.label}"
        kinds = [SHARE, *(f"B{each.operator.name}" for each in branch.multipoles)]
        names[branch.final] = {ENERGY: f"Ex({_named(branch.final)})"}
        names[branch.final] |= {kind: f"{kind}({arguments})" for kind in kinds}
    of_branches = (name for own in names.values() for name in own.values())
    prediction = predicted([life.name, f"Ex({_named(initial)})", *of_branches])
    found = {s: {key: prediction[name] for key, name in own.items()} for s, own in names.items()}
    main = [final for final, own in found.items() if own[SHARE].median > least_share]
    _require_any(main, least_share)
    main.sort(key=lambda final: -found[final][ENERGY].median)
    branches = {final: found[final] for final in main}
    return DecayScheme("gamma", initial, prediction[0], prediction[1], {}, branches, prediction)


def _beta(parent: Label, setting: Setting, predicted: Predict, least_share: float) -> DecayScheme:
    suffix = "" if isinstance(parent, Ground) else f", {parent.text}"
    life = FollowingHalfLife(f"{KIND}({parent.nucleus}{suffix})", "s", parent)
    centre = life.completed(setting)
    grounds = {window.grounds[1].nucleus: window.grounds[1] for window in centre.windows}
    listed = sorted(centre.main_branches(least_share), key=lambda branch: -branch.excitation)
    arguments = {b.state: f"{_named(centre.state)} -> {_named(b.state)}" for b in listed if b.state}
    _require_any(list(arguments), least_share)
    main = {
        final: MainBranch(
            _excitation(final, grounds[final.nucleus], setting), parse_observable(f"logft({text})")
        )
        for final, text in arguments.items()
    }
    shares = {
        final: BetaShare(f"beta branch({text})", DIMENSIONLESS, life, main, final)
        for final, text in arguments.items()
    }
    rows = {
        s: {ENERGY: own.energy, SHARE: shares[s], "logft": own.log_ft} for s, own in main.items()
    }
    prediction = predicted([life, *(each for row in rows.values() for each in row.values())])

    estimates, q_values = {estimate.name: estimate for estimate in prediction}, {}
    for rates in centre.rates(centre.at_centre, setting.constants.values):
        own = rates.branches
        q = rates.q[0] + own.released[0, 0] + own.excitations[0, 0]
        q_values[own.finals[0].nucleus] = float(q)
        for k, (daughter, _, final) in enumerate(own.finals):
            if final is None or final not in main or centre.parts:  # Its parts are predicted Qs.
                continue
            energy, log_ft = (estimates[each.name].measured for each in main[final])
            if (energy or final == grounds[daughter]) and log_ft and prediction[0].measured:
                f, name = float(rates.per_strength[0, k] * FT_CONSTANT), shares[final].name
                measured = implied_share(f, prediction[0].measured, log_ft)
                estimates[name] = replace(estimates[name], measured=measured)
    branches = {s: {key: estimates[o.name] for key, o in row.items()} for s, row in rows.items()}
    prediction = replace(prediction, estimates=list(estimates.values()))
    return DecayScheme("beta", centre.state, prediction[0], None, q_values, branches, prediction)


def _excitation(state: State, ground: State, setting: Setting) -> Energy:
    """From the `ground` state that the Q value counts from."""
    zero: Label = Ground(state.nucleus)
    if setting.states([zero])[zero] != ground:
        zero = StateLabel.from_state(ground)
    return Energy(f"Ex({_named(state)})", StateLabel.from_state(state), zero)


def _require_any(main: Sequence[State], least_share: float) -> None:
    if not main:
        raise InputError(
            f"No single state is known to take over {100 * least_share:g}% of the decays. Lower "
            "--least-share."
        )


def _named(state: State) -> str:
    return f"{state.nucleus}, {state.label}"
