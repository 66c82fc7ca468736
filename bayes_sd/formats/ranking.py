"""Which of an interaction's states each adopted level of a nucleus is. All energies are in MeV.

The levels of one J and parity take the ranks 1, 2, … in their order, while each is within a
`window` of its state. That is no longer safe above a level that could have this J and parity but is
not firm, or above a state that has no level. From there on, a level and a state at a distance d are
paired only if the other states and the next level are farther than √(d² + window²). For errors with
σ = 0.4 windows, those are odds of 20 to 1. The series ends at the first firm level that is not
paired, and at a likely intruder, which mixes with the states above it. A firm level that is paired
with the very next state restores the order.

A firm level of high spin on the yrast line is the first of its J, whatever lacks a spin below it.
"""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.formats.ensdf import AdoptedLevel

INTRUDER, AMBIGUOUS, BEYOND = "likely intruder", "rank in doubt", "beyond the limits"
ANALOGUE, NOT_FIRM, FAR = "higher isospin", "not firm", "outside the window"


class Reason(NamedTuple):
    """Why a level is left out: one of a few causes, and the particulars."""

    cause: str
    detail: str


_ABOVE_INTRUDER = Reason(AMBIGUOUS, "a likely intruder of this J and parity lies below it")


def ranks(
    series: Sequence[AdoptedLevel],
    model: Floats,
    window: float,
    *,
    is_whole: bool,
    first_analogue: float = inf,
    yrast: AdoptedLevel | None = None,
    tentative: bool = False,
) -> Iterator[int | Reason | None]:
    """For each level its rank, or why it has none, or None if its J and parity are too unsure.

    Args:
        series: the levels that could have one J and parity and the lowest T, from the lowest up.
        model: the energies of the lowest such states, on the same scale.
        is_whole: whether the space has no more of them. If it has, the last is only a bound.
        first_analogue: the energy of the lowest state of the next isospin.
        yrast: the level that experiment alone shows to be the first, if any. It may lie up to two
            windows above its state.
        tentative: also rank a level whose one J and parity are in brackets, if its state is clear.
    """
    taken, in_order, end = 0, True, None
    for k, level in enumerate(series):
        energy, left = level.energy, model[taken:]
        is_below = not len(left) or energy < left[0] - window
        may_be_analogue = level.two_t is None and energy > first_analogue - window
        is_firm, verdict = bool(level.assignment()), end
        if is_below and may_be_analogue:
            verdict = end or Reason(ANALOGUE, "the interaction has only a higher T near it")
        elif is_below and is_firm and end in (None, _ABOVE_INTRUDER):
            lies = f"left below {left[0]:.2f} MeV" if len(left) else "left"
            verdict = Reason(INTRUDER, f"the interaction has no such state {lies}")
            end = _ABOVE_INTRUDER
        elif is_below and not end:
            lies = f"{left[0] - energy:.2f} MeV higher, beyond --window" if len(left) else "missing"
            verdict = Reason(FAR, f"the interaction's next such state is {lies}")
        elif not end:
            reach = 2 * window if level is yrast else window if in_order else -inf
            follows = is_firm and energy <= left[0] + reach
            nearest = 0 if follows else int(np.abs(left - energy).argmin())
            above = [
                lv.energy for lv in series[k + 1 :] if lv.assignment(tentative and not is_firm)
            ]
            if not is_whole and nearest == len(left) - 1:
                verdict = Reason(BEYOND, f"its rank would be above {len(model) - 1}")
            elif may_be_analogue:
                verdict = Reason(AMBIGUOUS, f"from {energy:.3f} MeV on, T may be higher")
            elif level.assignment(tentative) and _is_clear(
                energy, [*above, inf][0], left, window, in_order=follows
            ):
                taken, in_order = taken + nearest + 1, is_firm and nearest == 0
                yield taken
                continue
            else:
                verdict = Reason(AMBIGUOUS, f"the level at {energy:.3f} MeV has no clear state")
            in_order, end = False, verdict if is_firm else None
        yield verdict if level.assignment(tentative) else None


def _is_clear(level: float, above: float, model: Floats, window: float, *, in_order: bool) -> bool:
    """Whether a level is surely one of the `model`'s states, given the next level `above` it."""
    misses = np.abs(model - level)
    if in_order:
        # Of two levels that share one state, either could be the intruder.
        is_spare = np.all(np.abs(model[1:] - above) > window)
        return not (is_spare and abs(above - model[0]) < min(window, 2 * misses[0]))
    rivals = np.r_[np.delete(misses, misses.argmin()), abs(above - model[misses.argmin()])]
    return bool(misses.min() <= window and np.all(rivals > np.hypot(misses.min(), window)))
