"""Reading observables from their names, such as `BE2(26Mg, 2_1 -> 0_1)`."""

import re
from dataclasses import replace
from functools import partial
from math import isfinite, pi, sqrt

from bayes_sd.errors import InputError
from bayes_sd.quantities import (
    densities,
    gamma,
    half_lives,
    mass_differences,
    operators,
    spectroscopic,
)
from bayes_sd.quantities.composite import Number
from bayes_sd.quantities.constants import FREE_G_A, QUENCHING
from bayes_sd.quantities.kinds import (
    DIMENSIONLESS,
    Combination,
    Energy,
    LogFt,
    Moment,
    Observable,
    Strength,
    is_number,
)
from bayes_sd.quantities.labels import Ground
from bayes_sd.quantities.operators import Operator
from bayes_sd.quantities.syntax import NUCLEON, Form, parse_state, parse_transition, split_orbit
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.onebody import OneBodyOperator

_PLAIN = {
    "E": "28Si, 0_1",
    "Ex": "28Si, 2_1",
    "Sn": "24O",
    "S2n": "26O",
    "BE2": "26Mg, 2_1 -> 0_1",
    "BE2_Wu": "26Mg, 2_1 -> 0_1",
    "BM1": "18F, 0_1 -> 1_1",
    "BM1_Wu": "18F, 0_1 -> 1_1",
    **dict.fromkeys(("BE1", "BE1_Wu"), "11Be, 1/2- -> 1/2+"),
    **dict.fromkeys(("BM2", "BM2_Wu"), "17O, 1/2- -> 5/2+"),
    **dict.fromkeys(("BE3", "BE3_Wu"), "16O, 3- -> 0+"),
    "BGT": "32Si, 0_1 -> 32P, 1_1",
    "logft": "32Si, 0_1 -> 32P, 1_1",
    "mu": "23Na, 3/2_1",
    "Q": "23Na, 3/2_1",
    "occupation": "36Ar, 0_1, p d5/2",
    "ls": "36Ar, 0_1",
    "spin": "19F, 1/2_1, p",
}
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_BEFORE_A_SIGN = re.compile(r"(^|[-+*/])\s*$|[\d.]e$", re.IGNORECASE)
"""After this, + or − is the sign of a term or of an exponent, and joins nothing."""


def parse_observable(text: str) -> Observable:
    """Read one observable, or an expression in several. Its name is the text as given."""
    found = _expression(text.replace("→", "->").replace("−", "-"))
    if is_number(found):
        raise _no_observable(text)
    return replace(found, name=text.strip())


def strength(
    name: str, operator: OneBodyOperator, transition: str, *, unit: str = DIMENSIONLESS
) -> Observable:
    """|⟨f‖O‖i⟩|² / (2J_i + 1) of your own operator, for a transition like `20Ne, 4_1 -> 0_1`."""
    return Strength(name, unit, Operator.from_tensor(operator), *parse_transition(transition))


def expectation(
    name: str, operator: OneBodyOperator, state: str, *, unit: str = DIMENSIONLESS
) -> Observable:
    """⟨J, M = J|O_K0|J, M = J⟩ of your own operator, in a state like `23Na, 3/2_1`."""
    label = parse_state(state)
    return Moment(name, unit, Operator.from_tensor(operator), label, label)


def _expression(text: str) -> Observable:
    text = text.strip()
    depth, outside = 0, []
    for position, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
        if depth == 0:
            outside.append(position)
    if depth:
        raise InputError(f"The brackets of '{text}' do not match. Close each one that opens.")
    for operations in ("+-", "*/"):
        places = [
            k for k in outside if text[k] in operations and not _BEFORE_A_SIGN.search(text[:k])
        ]
        if places and (rest := text[places[-1] + 1 :]):
            place = places[-1]
            return Combination(text, _expression(text[:place]), text[place], _expression(rest))
    if text[1:] and text[0] in "+-":
        sign = Number(text[0], DIMENSIONLESS, float(f"{text[0]}1"))
        return Combination(text, sign, "*", _expression(text[1:]))
    if _NUMBER.fullmatch(text) and isfinite(float(text)):
        return Number(text, DIMENSIONLESS, float(text))
    typed, bracket, rest = text.partition("(")
    if bracket and outside[len(typed) :] == [len(text) - 1]:
        if not typed:
            return _expression(rest[:-1])
        for kind, (example, build) in FORMS.items():
            if kind.lower() == typed.strip().lower():
                try:
                    return build(text, rest[:-1])
                except InputError as error:
                    raise InputError(f"{text}: {error} The form is {kind}({example}).") from None
    raise _no_observable(text)


def _no_observable(text: str) -> InputError:
    return InputError(
        f"'{text}' is not an observable. Write one like Ex(28Si, 2_1), or join several and numbers "
        f"with +, -, * and /. The kinds are {', '.join(FORMS)}."
    )


def _build(kind: str, name: str, arguments: str) -> Observable:
    if kind in ("Sn", "S2n"):
        nucleus = Nucleus.from_name(arguments)
        lighter = Nucleus(nucleus.protons, nucleus.neutrons - (1 if kind == "Sn" else 2))
        return Energy(name, Ground(lighter), Ground(nucleus))
    if kind in ("E", "Ex"):
        label = parse_state(arguments)
        return Energy(name, label, Ground(label.nucleus) if kind == "Ex" else None)
    if kind == "occupation":
        state, protons, orbit = split_orbit(arguments)
        label, number = parse_state(state), operators.number(orbit, protons=protons)
        return Moment(name, "nucleons", number, label, label)
    if kind == "spin":
        state, _, nucleon = arguments.rpartition(",")
        if not (match := re.fullmatch(NUCLEON, nucleon.strip().lower())):
            raise InputError("It must end with p or n.")
        label = parse_state(state)
        return Moment(name, "hbar", operators.spin(protons=match[1][0] == "p"), label, label)
    if kind in ("mu", "Q", "ls"):
        label = parse_state(arguments)
        unit, operator, factor = {
            "mu": ("mu_N", operators.magnetic_dipole(), sqrt(4 * pi / 3)),
            "Q": ("e fm^2", operators.multipole("E2", label.nucleus), sqrt(16 * pi / 5)),
            "ls": ("hbar^2", operators.spin_orbit(), 1.0),
        }[kind]
        return Moment(name, unit, operator, label, label, factor, kind)
    initial, final = parse_transition(arguments)
    if kind == "logft":
        return LogFt(
            name, "log10(s)", operators.gamow_teller(FREE_G_A, QUENCHING), initial, final, kind=kind
        )
    if kind == "BGT":
        return Strength(name, DIMENSIONLESS, operators.gamow_teller(), initial, final, kind=kind)
    multipole, nucleus = kind[1:3], initial.nucleus
    unit, factor = operators.MULTIPOLES[multipole], 1.0
    if kind.endswith("_Wu"):
        unit, factor = "W.u.", 1 / operators.weisskopf(multipole, nucleus.mass)
    operator = operators.multipole(multipole, nucleus)
    return Strength(name, unit, operator, initial, final, factor, kind)


FORMS = {
    **{kind: Form(example, partial(_build, kind)) for kind, example in _PLAIN.items()},
    **gamma.FORMS,
    **spectroscopic.FORMS,
    **densities.FORMS,
    **mass_differences.FORMS,
    **half_lives.FORMS,
}
"""Every kind of observable, by its name."""
