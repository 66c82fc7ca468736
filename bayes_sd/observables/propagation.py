"""Propagating draws of the interaction, the constants and the theory error to observables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.likelihood.discrepancy import Discrepancy
from bayes_sd.observables.checking import EmulatorCheck, solve_all_exactly, solve_checked
from bayes_sd.observables.constants import DEFAULT_CONSTANTS, Constants, ConstantValues
from bayes_sd.observables.crossings import crossing_warnings
from bayes_sd.observables.labels import Ground, Label, resolve
from bayes_sd.observables.prediction import Estimate, Method, Prediction
from bayes_sd.observables.quantities import Observable, energy_labels, matrix_elements, values_of
from bayes_sd.observables.request import Observables, Request
from bayes_sd.observables.solutions import Samples, Solution
from bayes_sd.observables.statistics import Band, Drivers, correlation, varies
from bayes_sd.shellmodel.energies import ExactEnergies
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.tasks import Runner

_STEP = 0.1
"""Of the central differences for the gradient, in σ of each principal component."""
_LINEAR_TRIALS = 200
"""Draws on which the linear method is compared with the full dependence."""
_NONLINEAR = 0.3
"""An rms departure from linearity, in σ, that earns a warning."""


def propagate(
    observables: Observables,
    centre: Interaction,
    region: Region,
    draws: Floats,
    *,
    method: Method = "emulator",
    discrepancy: Discrepancy | None = None,
    constants: Constants = DEFAULT_CONSTANTS,
    ground_states: Mapping[Nucleus, State] | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> Prediction:
    """The distribution of each observable over `draws` of λ, shape (draws, parameters), in MeV.

    Args:
        centre: where labels are resolved, bases are built and gradients are taken.
        region: its axes are the principal components times their σ, stiffest first.
        method: `emulator` checks itself against exact solves, and refines until it passes.
            `linear` gives the value at the centre, with variance gᵀCg for C = axes · axesᵀ.
        discrepancy: the theory error of energies, with one row for each draw.
        ground_states: what Ex, Sn and S2n count from. Other nuclei use the model's lowest state.
        seed: for the theory error and the errors of the constants.
    """
    runner, draws = runner or Runner(), np.asarray(draws, float)
    _require_valid(centre, region, draws, method, discrepancy)
    region = Region(centre, region.axes)
    request = Request.prepare(observables, centre, constants, ground_states or {}, runner)

    checks: list[EmulatorCheck | None] = [None] * len(request.observables)
    solved = draws[:: -(-len(draws) // _LINEAR_TRIALS)] if method == "linear" else draws
    if method == "exact":
        solution = solve_all_exactly(request, draws, runner)
    else:
        stencil = _stencil(region) if method == "linear" else None
        solution, checks = solve_checked(request, region, solved, runner, stencil)

    for_constants, for_theory = np.random.default_rng(seed).spawn(2)
    inputs = _Inputs(
        request,
        region,
        method,
        solution,
        *(np.linalg.lstsq(region.axes, (x - centre.values).T)[0].T for x in (draws, solved)),
        constants.draw(len(draws), for_constants),
        {} if discrepancy is None else _theory_errors(request, discrepancy, for_theory, runner),
        crossing_warnings(request, solution, draws, len(solved), runner),
    )
    results = [_estimate(inputs, *pair) for pair in zip(request.observables, checks, strict=True)]
    estimates = [result.estimate for result in results]
    if method == "linear":
        slopes = np.array([result.slopes for result in results])
        covariance = slopes @ slopes.T + np.cov([e.draws - e.parameter_draws for e in estimates])
    else:
        covariance = np.atleast_2d(np.cov([estimate.draws for estimate in estimates]))
    return Prediction(estimates, correlation(covariance, [varies(e.draws) for e in estimates]))


@dataclass(frozen=True, eq=False)
class _Inputs:
    """What all observables share. `components` are z of each draw, `trials` of each one solved."""

    request: Request
    region: Region
    method: Method
    solution: Solution
    components: Floats
    trials: Floats
    constants: ConstantValues
    theory: Mapping[State, Floats]
    crossings: Mapping[Label, list[str]]


class _Result(NamedTuple):
    estimate: Estimate
    slopes: Floats | None


def _require_valid(
    centre: Interaction,
    region: Region,
    draws: Floats,
    method: Method,
    discrepancy: Discrepancy | None,
) -> None:
    size = len(centre.values)
    if method not in get_args(Method):
        raise InputError(f"The method is one of {', '.join(get_args(Method))}, not '{method}'.")
    if draws.ndim != 2 or draws.shape[1] != size or len(draws) < 2:
        raise InputError(f"The draws need shape (at least 2, {size}), not {draws.shape}.")
    if not np.isfinite(draws).all():
        raise InputError("Some draws are not finite numbers. Leave them out.")
    if region.axes.ndim != 2 or len(region.axes) != size or not region.axes.any():
        raise InputError(f"The region needs axes of shape ({size}, components), not all zero.")
    if discrepancy is not None and len(discrepancy.scales) != len(draws):
        raise InputError(
            f"The theory error has {len(discrepancy.scales)} rows, but there are {len(draws)} "
            "draws. Make it from the same draws."
        )


def _stencil(region: Region) -> Floats:
    """The centre, a step along each axis, and a step against each."""
    steps = _STEP * region.axes.T
    return region.centre.values + np.vstack([0 * steps[0], steps, -steps])


def _theory_errors(
    request: Request, discrepancy: Discrepancy, rng: np.random.Generator, runner: Runner
) -> dict[State, Floats]:
    """E_nature − E_model of each state whose energy is used. The core's is 0 by definition."""
    centre = request.centre
    used = {request.resolution.states[lb] for o in request.observables for lb in energy_labels(o)}
    states = sorted(state for state in used if any(centre.space.valence(state.nucleus)))
    if not states:
        return {}
    labels = [Ground(state.nucleus) for state in states]
    resolved = resolve(labels, centre, request.ground_states, runner).states
    grounds = [resolved[label] for label in labels]
    exact = ExactEnergies(centre, states + grounds, runner, "Finding excitation energies")
    levels, zeros = exact.energies(centre.values[None]).reshape(2, -1)
    is_ground = np.array([state == ground for state, ground in zip(states, grounds, strict=True)])
    errors = discrepancy.draw(states, np.maximum(levels - zeros, 0), is_ground, rng)
    return dict(zip(states, errors.T, strict=True))


def _estimate(inputs: _Inputs, observable: Observable, check: EmulatorCheck | None) -> _Result:
    request, solution, axes = inputs.request, inputs.solution, inputs.region.axes
    used, names = request.constants_used(observable), request.centre.names
    warnings = request.warnings(observable)
    warnings += dict.fromkeys(text for lb in observable.labels for text in inputs.crossings[lb])
    values, slopes = values_of(observable, solution, request.constants.values), None
    if inputs.method == "linear":
        trials, (middle,), *sides = np.split(
            values, np.cumsum([len(inputs.trials), 1, axes.shape[1]])
        )
        slopes = (sides[0] - sides[1]) / (2 * _STEP)
        solution = _repeated(solution, len(trials), len(inputs.components))
        values, sigma = middle + inputs.components @ slopes, np.linalg.norm(slopes)
        miss = np.sqrt(np.mean((trials - middle - inputs.trials @ slopes) ** 2))
        if varies(trials) and miss > _NONLINEAR * sigma:
            warnings.append(
                f"This is far from linear in the interaction: the linear form misses draws by "
                f"{miss:.2g} rms, against its σ of {sigma:.2g}. Propagate the draws instead."
            )

    central = values_of(observable, solution, request.constants.values)
    varied = values_of(observable, solution, inputs.constants)
    total = values_of(observable, replace(solution, shifts=inputs.theory), inputs.constants)
    added = total - central
    if slopes is None:
        band, parameter = Band.from_draws(total), Band.from_draws(values)
        drivers = (
            Drivers.from_draws(values, inputs.components, axes, names) if varies(values) else None
        )
    else:
        band = Band.from_gaussian(middle + np.median(added), np.hypot(sigma, added.std()))
        parameter = Band.from_gaussian(middle, float(sigma))
        drivers = Drivers.from_slopes(slopes, axes, names) if varies(values) else None

    has_theory = any(
        request.resolution.states[x] in inputs.theory for x in energy_labels(observable)
    )
    has_errors = any(constant.error for constant in used.values())
    estimate = Estimate(
        observable,
        request.states(observable),
        band,
        parameter,
        Band.from_draws(total - varied) if has_theory else None,
        Band.from_draws(varied - central) if has_errors else None,
        values + added,
        values,
        "exact" if check is None and inputs.method == "emulator" else inputs.method,
        check,
        drivers,
        used,
        [*request.notes(observable), _scope(observable, has_theory, has_errors)],
        warnings,
    )
    return _Result(estimate, slopes)


def _repeated(solution: Solution, row: int, count: int) -> Solution:
    """The solution with one of its points standing for every draw."""
    samples = {
        group: Samples(*(array[np.full(count, row)] for array in own))
        for group, own in solution.samples.items()
    }
    return replace(solution, samples=samples)


def _scope(observable: Observable, has_theory: bool, has_errors: bool) -> str:
    sources = "the interaction's" + " and the constants'" * has_errors
    if not has_theory:
        return f"Carries {sources} uncertainty only."
    partly = " of its energies only" * bool(matrix_elements(observable))
    return f"Carries {sources} uncertainty, and the theory error{partly}."
