"""Which configurations a space allows a nucleus, and how many states they hold, without building
any."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.nucleus import Nucleus, State, format_parity, format_spin
from bayes_sd.shellmodel.space import KINDS, Orbits, ValenceSpace, substates

Weights = tuple[tuple[int, ...], ...]
"""One kind's part of `ValenceSpace.weights`."""


class Grade(NamedTuple):
    """All that a space's rules see of the determinant of one kind of nucleon: its parity, and what
    it counts toward each rule of the truncation."""

    parity: int
    counts: tuple[int, ...]


@cache
def determinants_by_m(space: ValenceSpace, nucleus: Nucleus, kind: int) -> dict[Grade, Floats]:
    """For each grade that the truncation leaves one kind, its number of determinants at each M.

    M rises in steps of 1 from −M_max to M_max. The numbers are floats, as they may be vast.
    """
    particles = space.valence(nucleus)
    other = [
        sum(
            sorted(rule[orbit] for orbit, _ in substates(space.by_kind[1 - kind]))[
                : particles[1 - kind]
            ]
        )
        for rule in space.weights[1 - kind]
    ]
    most = tuple(np.subtract(_most(space, nucleus), other).tolist())
    return _count(space.by_kind[kind], particles[kind], space.weights[kind], most)


@cache
def allowed_grades(space: ValenceSpace, nucleus: Nucleus, parity: int) -> list[tuple[Grade, Grade]]:
    """The grades of the protons and of the neutrons that may go together."""
    protons, neutrons = (determinants_by_m(space, nucleus, kind) for kind in KINDS)
    most = _most(space, nucleus)
    return [
        (p, n)
        for p in protons
        for n in neutrons
        if p.parity * n.parity == parity and np.all(np.add(p.counts, n.counts) <= most)
    ]


def parities(space: ValenceSpace, nucleus: Nucleus) -> list[int]:
    """Those that the nucleus has states of, with the normal one first."""
    normal = space.normal_parity(nucleus)
    found = [parity for parity in (normal, -normal) if allowed_grades(space, nucleus, parity)]
    if not found:
        raise InputError(
            f"{space.truncation} leaves {nucleus} no state: its nucleons do not fit in the other "
            "orbits. Allow more."
        )
    return found


@cache
def dimension(
    space: ValenceSpace, nucleus: Nucleus, two_m: int | None = None, parity: int | None = None
) -> int:
    """The M-scheme dimension, by default at the lowest M, where it counts every multiplet.

    Without a parity it is that of the larger, as each is solved by itself.
    """
    two_m = nucleus.mass % 2 if two_m is None else two_m
    signs = (parity,) if parity else (1, -1)
    return max(_dimensions(space, nucleus, sign).get(two_m, 0) for sign in signs)


def count_states(
    space: ValenceSpace, nucleus: Nucleus, two_j: int, parity: int, two_t: int | None = None
) -> int:
    """The number of states with this J and parity, and with this T if one is given."""
    if two_t is not None:
        if two_t < nucleus.lowest_two_t or (two_t + nucleus.mass) % 2:
            return 0
        host, beyond = (
            count_states(own, isobar, two_j, parity) if own else 0
            for isobar in (nucleus.isobar(two_t), nucleus.isobar(two_t + 2))
            for own in [space_of_analogues(space, nucleus, isobar)]
        )
        return host - beyond
    if nucleus not in space or two_j < 0:
        return 0
    return dimension(space, nucleus, two_j, parity) - dimension(space, nucleus, two_j + 2, parity)


def space_of_analogues(
    space: ValenceSpace, nucleus: Nucleus, isobar: Nucleus
) -> ValenceSpace | None:
    """Where an isobar of higher T has the analogues of the nucleus's states, if it has any.

    Across a shell closure its lowest filling has more quanta, which leaves it fewer to spend.
    """
    hw = space.truncation.hw
    if hw is None or isobar not in space:
        return space if isobar in space else None
    left = hw + space.lowest_quanta(nucleus) - space.lowest_quanta(isobar)
    return replace(space, truncation=space.truncation._replace(hw=left)) if left >= 0 else None


def allowed_spins(space: ValenceSpace, nucleus: Nucleus, parity: int) -> list[int]:
    """Every 2J that a state of this parity has."""
    by_m = _dimensions(space, nucleus, parity)
    return [two_j for two_j in by_m if count_states(space, nucleus, two_j, parity)]


def require_state(space: ValenceSpace, state: State) -> None:
    """Raise an `InputError` that says why, unless the state exists."""
    nucleus = state.nucleus
    parities(space, nucleus)
    numbers = {"J": state.two_j} | ({} if state.two_t is None else {"T": state.two_t})
    for symbol, doubled in numbers.items():
        if (doubled + nucleus.mass) % 2:
            raise InputError(
                f"{nucleus} has {'an odd' if nucleus.mass % 2 else 'an even'} mass number, so "
                f"{symbol} is {'half-integer' if nucleus.mass % 2 else 'an integer'}, "
                f"not {format_spin(doubled)}."
            )
    count = count_states(space, nucleus, state.two_j, state.parity, state.two_t)
    if not 1 <= state.rank <= count:
        rules = [f"{symbol} = {format_spin(doubled)}" for symbol, doubled in numbers.items()]
        if state.signed or state.parity != space.normal_parity(nucleus):
            rules.append(f"parity {format_parity(state.parity)}")
        raise InputError(
            f"{state} does not exist: in the {space} {nucleus} has {count or 'no'} "
            f"state{'s' * (count != 1)} with {' and '.join(rules)}, and ranks count from 1."
        )
    own, host = space_of_analogues(space, nucleus, state.host) or space, state.host
    if dimension(own, host, None, state.parity) != dimension(space, host, None, state.parity):
        raise InputError(
            f"{state} is the analogue of a state of {state.host}, whose lowest filling has more "
            f"oscillator quanta. Ask for {state.hosted} with --hw {own.truncation.hw}."
        )


def _most(space: ValenceSpace, nucleus: Nucleus) -> list[int]:
    limits, hw, _ = space.truncation
    quanta = [] if hw is None else [space.lowest_quanta(nucleus) + hw]
    return [limit.most for limit in limits] + quanta


@cache
def _count(
    orbits: Orbits, particles: int, weights: Weights, most: tuple[int, ...]
) -> dict[Grade, Floats]:
    top = sum(two_m for _, two_m in substates(orbits) if two_m > 0)
    # By the number of nucleons and the grade, an array over 2M from −top to top.
    found = {(0, Grade(1, (0,) * len(most))): (np.arange(-top, top + 1) == 0) * 1.0}
    for orbit, two_m in substates(orbits):
        for (filled, (parity, counts)), by_m in list(found.items()):
            counts = tuple(count + rule[orbit] for count, rule in zip(counts, weights, strict=True))
            if filled < particles and all(map(int.__le__, counts, most)):
                key = filled + 1, Grade(parity * orbits[orbit].parity, counts)
                found[key] = found.get(key, 0) + np.roll(by_m, two_m)
    return {
        grade: np.trim_zeros(by_m)[::2]
        for (filled, grade), by_m in sorted(found.items())
        if filled == particles
    }


@cache
def _dimensions(space: ValenceSpace, nucleus: Nucleus, parity: int) -> dict[int, int]:
    """By 2M, from the lowest that is not negative."""
    protons, neutrons = (determinants_by_m(space, nucleus, kind) for kind in KINDS)
    total: dict[int, int] = {}
    for p, n in allowed_grades(space, nucleus, parity):
        by_m = np.convolve(protons[p], neutrons[n])
        top = len(by_m) - 1
        for two_m in range(top % 2, top + 1, 2):
            total[two_m] = total.get(two_m, 0) + int(by_m[(top + two_m) // 2])
    return total
