"""Which measurements are weighed for an observable, and how to say so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bayes_sd.errors import InputError
from bayes_sd.likelihood.strengths import CONSTANT_PRIORS
from bayes_sd.observables.intruders import require_undisplaced
from bayes_sd.observables.measured import Measurements
from bayes_sd.observables.request import Request
from bayes_sd.quantities.kinds import Energy, MatrixElement, Observable, leaves, matrix_elements
from bayes_sd.quantities.labels import StateLabel
from bayes_sd.quantities.mass_differences import MassDifference
from bayes_sd.quantities.names import parse_observable
from bayes_sd.results.calibrating import fitted_operators
from bayes_sd.results.planning.candidates import (
    LEVELS,
    MOMENTS,
    Chart,
    NewLevel,
    NewStrength,
    daughters,
    neighbours,
)
from bayes_sd.results.planning.lessons import Learner
from bayes_sd.results.result import Result
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD

New = NewLevel | NewStrength


@dataclass(frozen=True, eq=False)
class Choice:
    """The candidates, those that the observable is made of, and those that the user `named`."""

    chart: Chart
    levels: list[NewLevel]
    strengths: list[NewStrength]
    parts: Sequence[New]
    named: Sequence[New]
    considered: list[str]


def choose(request: Request, texts: Sequence[str], learner: Learner, known: Measurements) -> Choice:
    """For the request's one observable. Each of the `texts` is a nucleus or a measurement."""
    (observable,), space, states = (
        request.observables,
        request.centre.space,
        request.resolution.states,
    )
    own = sorted({label.nucleus for label in observable.labels} - {space.core})
    more = [Nucleus.from_name(text) for text in texts if "(" not in text]
    for nucleus in more:
        space.valence(nucleus)
    asked = [parse_observable(text) for text in texts if "(" in text]
    near = sorted({*own, *more, *neighbours(own, request.centre)} - {space.core})

    operators = _learning_operators(learner.result)
    is_energy = all(
        isinstance(leaf, Energy | MassDifference) or not leaf.labels for leaf in leaves(observable)
    )
    emitters = [] if is_energy or not operators else sorted({*own, *more} - {space.core})
    decays = "quenching" in request.constants_used(observable)
    fed = [d for n in emitters if decays for d in daughters(n, known.masses) if d in space]
    nuclei = {*near, *fed, *(label.nucleus for each in asked for label in each.labels)}
    named_request = asked and Request.prepare(
        asked, request.centre, request.constants, request.ground_states, learner.runner
    )
    if named_request:
        require_undisplaced(named_request, learner.result.model.table, learner.runner)
    chart = Chart.solve(sorted(nuclei), request, learner.result.model.table, learner.runner)

    named = [_named(each, named_request, chart) for each in asked] if named_request else []
    own_levels = (chart.level(s) for s in states.values() if s.nucleus != space.core)
    parts: list[New] = [level for level in own_levels if not level.is_in(chart.table)]
    elements = (NewStrength.from_element(e, states) for e in matrix_elements(observable))
    parts += [strength for strength in elements if strength and emitters]
    found = [
        *named,
        *parts,
        *(level for nucleus in near for level in chart.levels(nucleus)),
        *(each for n in emitters for each in chart.strengths(n, fed)),
    ]
    levels = [each for each in dict.fromkeys(found) if isinstance(each, NewLevel)]
    strengths: dict[object, NewStrength] = {}
    for each in found:
        if isinstance(each, NewStrength):
            is_new = each.element.operator.name in operators and not known.of(
                each.element, each.resolved, {}, 1
            )
            if is_new:
                strengths.setdefault(each.element.transition(each.resolved), each)
            elif each in named:
                raise InputError(_useless(chart.name(each), each.element, operators))

    considered = [
        f"{len(levels)} levels and masses that the fit lacks: the observable's own, and the mass "
        f"and up to {LEVELS} of the lowest levels of {_listed(near)}."
    ]
    if chart.has_displaced:
        considered.append("No level whose rank an excitation of the 40Ca core may take.")
    if emitters:
        considered.append(
            f"{len(strengths)} strengths and moments that the run lacks: the observable's own, "
            f"B(E2) and B(M1) among the {LEVELS} lowest levels of {_listed(emitters)}, and μ and Q "
            f"of the lowest {MOMENTS}{f'; and beta decays to {_listed(fed)}' * bool(fed)}."
        )
    elif is_energy:
        considered.append(
            "No strengths, since the error bar of an energy learns from levels alone."
        )
    else:
        considered.append(
            "No strengths, since this run neither fits nor calibrates any of its own."
        )
    if named:
        considered.append(f"Named by you: {'; '.join(map(chart.name, named))}.")
    return Choice(chart, levels, list(strengths.values()), parts, named, considered)


def _learning_operators(result: Result) -> set[str]:
    """Those whose table of strengths could take one more row. The sd shell has a built-in one."""
    if result.model.interaction.space == SD:
        return set(CONSTANT_PRIORS)
    return {*fitted_operators(result), *(result.strengths.operators if result.strengths else ())}


def _useless(name: str, element: MatrixElement, operators: set[str]) -> str:
    if element.operator.name in operators:
        return f"The run has {name} already. Name a strength that it lacks."
    return (
        f"{name} alone would change nothing, as this run borrows its {element.operator.name} "
        "calibration. Give it a table of strengths with `bayes-sd calibrate` first."
    )


def _named(observable: Observable, request: Request, chart: Chart) -> New:
    """The measurement that a user means by one of the `request`'s observables."""
    states = request.resolution.states
    if isinstance(observable, MatrixElement):
        if strength := NewStrength.from_element(observable, states):
            return strength
    elif isinstance(observable, Energy) and isinstance(observable.level, StateLabel):
        level = chart.level(states[observable.level])
        if level.is_mass == (observable.reference is None):
            if level.is_in(chart.table):
                raise InputError(
                    f"The fit has {observable.name} already, or its mirror or analogue. Name a "
                    "level that it lacks."
                )
            return level
    raise InputError(
        f"{observable.name} is nothing that a fit can take. A candidate is a nucleus; the Ex of an "
        "excited level; the E of a ground state, for its mass; or a BE2, BM1, BGT, logft, mu or Q."
    )


def _listed(nuclei: Iterable[Nucleus]) -> str:
    return ", ".join(map(str, dict.fromkeys(nuclei)))
