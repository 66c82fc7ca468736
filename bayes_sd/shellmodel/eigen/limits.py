"""Refusing, before anything is allocated, a solve that cannot fit."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from itertools import count
from math import comb

import numpy as np

from bayes_sd.arrays import Integers
from bayes_sd.errors import InputError
from bayes_sd.machine import free_address_space, shared_memory_limit
from bayes_sd.shellmodel.counting import determinants_by_m, dimension, parities
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.product.elements import lowest_filling, monopoles, single_particle_energies
from bayes_sd.shellmodel.product.jumps import OPERATOR_BITS
from bayes_sd.shellmodel.product.kernels import SLOT_BITS
from bayes_sd.shellmodel.space import KINDS, Limit, ValenceSpace
from bayes_sd.shellmodel.terms import NN, PN, PP

MAX_STATES = 500
MAX_DIMENSION = 200_000_000
MAX_DETERMINANTS = 50_000_000
"""Beyond these, the kernels' 32-bit indices overflow."""
ON_OTHER_MACHINES = ContextVar("on_other_machines", default=False)
"""Whether a cluster does the solving. Its workers then check their own memory."""


def memory_needed(
    space: ValenceSpace, nucleus: Nucleus, states: int, parity: int | None = None
) -> int:
    """An estimate of the bytes that finding this many states takes, fitted to measured peaks:
    the vectors, and for each determinant its multiplets, jumps and pairs."""
    size, valence = dimension(space, nucleus, parity=parity), space.valence(nucleus)
    needed = size * (330 + 35 * min(states, 10) + 25 * states)
    for kind, (n, room) in enumerate(zip(valence, space.capacities, strict=True)):
        total = sum(own.sum() for own in determinants_by_m(space, nucleus, kind).values())
        jumps, pairs = n * (room - n + 1) * all(valence), comb(min(n, room - n), 2)
        # A lone kind has a single M, so its pairs are all sorted at once.
        each = 35 * room + 8 * jumps + (12 if all(valence) else 24) * pairs
        needed += int(min(total, size) * each)
    return needed


def require_room(
    interaction: Interaction,
    nucleus: Nucleus,
    states: int,
    parity: int | None = None,
    further_bytes: int = 0,
) -> None:
    if states > MAX_STATES:
        raise InputError(
            f"{states:,} states of {nucleus} are asked for; the limit is {MAX_STATES}."
        )
    limits = {
        "This machine or job has": shared_memory_limit(),
        "`ulimit -v` leaves": free_address_space(),
    }
    cause, space = min(limits, key=limits.__getitem__), interaction.space
    room = np.inf if ON_OTHER_MACHINES.get() else limits[cause]
    parities(space, nucleus)
    size = dimension(space, nucleus, parity=parity)

    def needed(own: ValenceSpace) -> float:
        share = dimension(own, nucleus, parity=parity) / max(size, 1)
        return memory_needed(own, nucleus, states, parity) + share * further_bytes

    def fits(own: ValenceSpace) -> bool:
        return needed(own) <= room and _has_short_indices(own, nucleus, parity)

    if fits(space):
        return
    message = (
        f"{nucleus} has {size:,} M-scheme states in the {space} and needs about "
        f"{needed(space) / 2**30:,.1f} GiB. "
    )
    if _has_short_indices(space, nucleus, parity):
        message += f"{cause} {room / 2**30:.1f} GiB. Allow more memory, ask for fewer states, or "
    else:
        message += (
            f"The solver's limit is {MAX_DIMENSION:,} states, and fewer where one kind of nucleon "
            "has millions of determinants. You could "
        )
    sizes = {
        own: dimension(own, nucleus, parity=parity) for own in _fitting(interaction, nucleus, fits)
    }
    best = max(sizes, key=sizes.__getitem__, default=space)
    if not sizes.get(best):
        raise InputError(f"{message}choose a nucleus nearer a closed shell.")
    raise InputError(
        f"{message}truncate the space: `{best.truncation}` leaves {sizes[best]:,} states, which "
        "would fit. `spectrum` and `evaluate` take that option, and give no error bars. A "
        "posterior keeps the space of its fit, so error bars need a new one: `init DIR "
        "--interaction FILE --levels FILE` takes the option too."
    )


def _has_short_indices(space: ValenceSpace, nucleus: Nucleus, parity: int | None) -> bool:
    size = dimension(space, nucleus, parity=parity)
    rows, columns = sorted(
        (list(determinants_by_m(space, nucleus, kind).values()) for kind in KINDS),
        key=lambda grades: sum(map(np.sum, grades)),
    )
    # A jump shares 32 bits between its operator and its place in a sector.
    places = ((rows, OPERATOR_BITS), (columns, SLOT_BITS)) if all(space.valence(nucleus)) else ()
    return (
        size <= MAX_DIMENSION
        and min(size, sum(map(np.sum, columns))) <= MAX_DETERMINANTS
        and min(size, sum(map(np.sum, rows))) <= MAX_DETERMINANTS / 10
        and all(by_m.max() < 2 ** (32 - bits) - 1 for own, bits in places for by_m in own)
    )


def _fitting(
    interaction: Interaction, nucleus: Nucleus, fits: Callable[[ValenceSpace], bool]
) -> Iterator[ValenceSpace]:
    """Truncations that fit, of the first kind that has any with states in it."""
    for truncated in _ways_to_truncate(interaction, nucleus):
        found = []
        for most in count():
            if most > sum(interaction.space.valence(nucleus)) or not fits(own := truncated(most)):
                break
            found += [own] * bool(dimension(own, nucleus))
        if found:
            yield from found
            return


def _ways_to_truncate(
    interaction: Interaction, nucleus: Nucleus
) -> Iterator[Callable[[int], ValenceSpace]]:
    """By oscillator quanta; by the nucleons above the last orbit of the lowest filling; and by
    those above ever lower orbits."""
    space, valence = interaction.space, interaction.space.valence(nucleus)
    if space.spans_major_shells:
        yield lambda most: replace(space, truncation=space.truncation._replace(hw=most))
    orders = _filling_orders(interaction, nucleus)
    for depth in range(len(space.orbits)):
        upper = {}
        for kind in np.flatnonzero(valence):
            orbits = [space.by_kind[kind][k] for k in orders[kind]]
            filled = np.cumsum([orbit.two_j + 1 for orbit in orbits])
            last = max(int(filled.searchsorted(valence[kind])) - depth, 0)
            upper[kind] = set(map(str, orbits[last + 1 :]))
        # A limit that tells protons from neutrons would take the states' T away.
        names = set.intersection(*upper.values())
        if not interaction.conserves_isospin and any(own != names for own in upper.values()):
            names = {f"{'pn'[kind]}:{name}" for kind, own in upper.items() for name in own}
        if names:
            yield partial(_limited, space, tuple(sorted(names)))


def _limited(space: ValenceSpace, orbits: tuple[str, ...], most: int) -> ValenceSpace:
    """With one more limit, in place of any on the same orbits."""
    limits = [own for own in space.truncation.limits if own.orbits != orbits]
    return space.truncated(map(str, [*limits, Limit(orbits, most)]), *space.truncation[1:])


def _filling_orders(interaction: Interaction, nucleus: Nucleus) -> list[Integers]:
    """Each kind's orbits, by their energy in the mean field of the lowest filling. Far from the
    core, that is not the order of the single-particle energies."""
    space, elements = interaction.space, interaction.elements(nucleus.mass)
    energies = [single_particle_energies(space, kind, elements) for kind in KINDS]
    between = monopoles(space, PN, elements)
    protons, neutrons = (
        lowest_filling(space.by_kind[kind], energies[kind], count)
        for kind, count in enumerate(space.valence(nucleus))
    )
    fields = (
        monopoles(space, PP, elements) @ protons + between @ neutrons,
        monopoles(space, NN, elements) @ neutrons + protons @ between,
    )
    return [np.argsort(own + field) for own, field in zip(energies, fields, strict=True)]
