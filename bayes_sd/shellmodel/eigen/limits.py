"""Refusing, before anything is allocated, a solve that cannot fit."""

from math import comb

import psutil

from bayes_sd.errors import InputError
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import ValenceSpace

MAX_STATES = 500
MAX_DIMENSION = 200_000_000
"""Beyond this the kernels' 32-bit indices overflow."""


def memory_needed(space: ValenceSpace, nucleus: Nucleus, states: int) -> int:
    """An estimate of the bytes that finding this many states takes."""
    per_basis_state = 600 + 100 * min(states, 10) + 30 * states
    determinants = [comb(space.size, n) for n in space.valence(nucleus)]
    per_determinant = 50 * space.size**2
    return dimension(space, nucleus) * per_basis_state + sum(determinants) * per_determinant


def require_room(
    space: ValenceSpace, nucleus: Nucleus, states: int, further_bytes: int = 0
) -> None:
    if states > MAX_STATES:
        raise InputError(
            f"{states:,} states of {nucleus} are asked for; the limit is {MAX_STATES}."
        )
    size, needed = dimension(space, nucleus), memory_needed(space, nucleus, states) + further_bytes
    installed = psutil.virtual_memory().total
    if needed > installed or size > MAX_DIMENSION:
        raise InputError(
            f"{nucleus} has {size:,} M-scheme states in the {space.name} space and needs about "
            f"{needed / 2**30:,.0f} GiB. This machine has {installed / 2**30:.0f} GiB, and the "
            f"solver's limit is {MAX_DIMENSION:,} states. Choose a nucleus nearer a closed shell."
        )
