"""Reading observables from their names, such as `BE2(26Mg, 2_1 -> 0_1)`."""

import re
from dataclasses import replace
from math import pi, sqrt
from typing import Literal

from bayes_sd.errors import InputError
from bayes_sd.quantities import operators
from bayes_sd.quantities.constants import FREE_G_A, QUENCHING
from bayes_sd.quantities.kinds import (
    DIMENSIONLESS,
    Combination,
    Energy,
    LogFt,
    Moment,
    Observable,
    Strength,
)
from bayes_sd.quantities.labels import Ground, StateLabel
from bayes_sd.quantities.operators import Operator
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.onebody import OneBodyOperator

EXAMPLES = {
    "E": "28Si, 0_1",
    "Ex": "28Si, 2_1",
    "Sn": "24O",
    "S2n": "26O",
    "BE2": "26Mg, 2_1 -> 0_1",
    "BE2_Wu": "26Mg, 2_1 -> 0_1",
    "BM1": "18F, 0_1 -> 1_1",
    "BM1_Wu": "18F, 0_1 -> 1_1",
    "BGT": "32Si, 0_1 -> 32P, 1_1",
    "logft": "32Si, 0_1 -> 32P, 1_1",
    "mu": "23Na, 3/2_1",
    "Q": "23Na, 3/2_1",
    "occupation": "36Ar, 0_1, p d5/2",
    "ls": "36Ar, 0_1",
}
"""Every kind of observable, with arguments that show its form."""

_SPIN = r"\d{1,3}(?:/2)?"
_STATE = re.compile(rf"({_SPIN})([+-]?)_(\d{{1,6}})(?:\(T=({_SPIN})\))?", re.IGNORECASE)
_OPERATIONS: tuple[Literal["-", "/"], ...] = ("-", "/")


def parse_observable(text: str) -> Observable:
    """Read one observable, or a difference or ratio of them. Its name is the text as given."""
    return replace(_expression(text.replace("→", "->").replace("−", "-")), name=text.strip())


def strength(
    name: str, operator: OneBodyOperator, transition: str, *, unit: str = DIMENSIONLESS
) -> Observable:
    """|⟨f‖O‖i⟩|² / (2J_i + 1) of your own operator, for a transition like `20Ne, 4_1 -> 0_1`."""
    return Strength(name, unit, Operator.from_tensor(operator), *_transition(transition))


def expectation(
    name: str, operator: OneBodyOperator, state: str, *, unit: str = DIMENSIONLESS
) -> Observable:
    """⟨J, M = J|O_K0|J, M = J⟩ of your own operator, in a state like `23Na, 3/2_1`."""
    label = _state(state)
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
    for operation in _OPERATIONS:
        places = [position for position in outside if text[position] == operation]
        if places and text[: places[-1]].strip() and text[places[-1] + 1 :].strip():
            left, right = _expression(text[: places[-1]]), _expression(text[places[-1] + 1 :])
            return Combination(text, left, operation, right)
    typed, bracket, rest = text.partition("(")
    if bracket and outside[len(typed) :] == [len(text) - 1]:
        if not typed:
            return _expression(rest[:-1])
        for kind, example in EXAMPLES.items():
            if kind.lower() == typed.strip().lower():
                try:
                    return _build(text, kind, rest[:-1])
                except InputError as error:
                    raise InputError(f"{text}: {error} The form is {kind}({example}).") from None
    raise InputError(
        f"'{text}' is not an observable. Write one like Ex(28Si, 2_1), or A / B or A - B of two. "
        f"The kinds are {', '.join(EXAMPLES)}."
    )


def _build(name: str, kind: str, arguments: str) -> Observable:
    if kind in ("Sn", "S2n"):
        nucleus = Nucleus.from_name(arguments)
        lighter = Nucleus(nucleus.protons, nucleus.neutrons - (1 if kind == "Sn" else 2))
        return Energy(name, Ground(lighter), Ground(nucleus))
    if kind in ("E", "Ex"):
        label = _state(arguments)
        return Energy(name, label, Ground(label.nucleus) if kind == "Ex" else None)
    if kind == "occupation":
        state, _, orbit = arguments.rpartition(",")
        match = re.fullmatch(r"(p|n|proton|neutron)[\s_]*(\d?[a-z]\d+/2)", orbit.strip().lower())
        if not match:
            raise InputError("It must end with p or n, and an orbit.")
        label, number = _state(state), operators.number(match[2], protons=match[1][0] == "p")
        return Moment(name, "nucleons", number, label, label)
    if kind in ("mu", "Q", "ls"):
        label = _state(arguments)
        unit, operator, factor = {
            "mu": ("mu_N", operators.magnetic_dipole(), sqrt(4 * pi / 3)),
            "Q": ("e fm^2", operators.electric_quadrupole(label.nucleus.mass), sqrt(16 * pi / 5)),
            "ls": ("hbar^2", operators.spin_orbit(), 1.0),
        }[kind]
        return Moment(name, unit, operator, label, label, factor, kind)
    initial, final = _transition(arguments)
    if kind == "logft":
        return LogFt(
            name, "log10(s)", operators.gamow_teller(FREE_G_A, QUENCHING), initial, final, kind=kind
        )
    mass = initial.nucleus.mass
    unit, operator, factor = {
        "BE2": ("e^2 fm^4", operators.electric_quadrupole(mass), 1.0),
        "BE2_Wu": ("W.u.", operators.electric_quadrupole(mass), 1 / operators.weisskopf_e2(mass)),
        "BM1": ("mu_N^2", operators.magnetic_dipole(), 1.0),
        "BM1_Wu": ("W.u.", operators.magnetic_dipole(), 1 / operators.WEISSKOPF_M1),
        "BGT": (DIMENSIONLESS, operators.gamow_teller(), 1.0),
    }[kind]
    return Strength(name, unit, operator, initial, final, factor, kind)


def _transition(text: str) -> tuple[StateLabel, StateLabel]:
    before, arrow, after = text.partition("->")
    if not arrow:
        raise InputError(f"'{text}' is not a transition: it needs two states joined by ->.")
    initial = _state(before)
    return initial, _state(after if "," in after else f"{initial.nucleus},{after}")


def _state(text: str) -> StateLabel:
    nucleus, comma, state = text.partition(",")
    if not comma:
        raise InputError(f"'{text.strip()}' needs a nucleus, a comma and a state.")
    match = _STATE.fullmatch(re.sub(r"\s*([_+=()/-])\s*", r"\1", state.strip()))
    if not match:
        raise InputError(
            f"'{state.strip()}' is not a state. Write J_rank, like 2_1, 3/2+_2 or 2_1(T=1)."
        )
    spin, parity, rank, isospin = match.groups()
    two_t = None if isospin is None else _doubled(isospin)
    sign = {"": None, "+": 1, "-": -1}[parity]
    return StateLabel(Nucleus.from_name(nucleus), _doubled(spin), int(rank), two_t, sign)


def _doubled(spin: str) -> int:
    return int(spin[:-2]) if spin.endswith("/2") else 2 * int(spin)
