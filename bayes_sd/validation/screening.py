"""Finding the rows of a level table that the others contradict.

A *suspect* is a level, or the binding energy of a nucleus. Giving it a free shift s of its own
raises the likelihood of the table, with λ integrated out and the error scales at their peak, by

    Λ = 2 ln L(with s) − 2 ln L(without),

which in a clean table is χ² with one degree of freedom. Suspects are freed one after another, worst
first, and a few beyond the last that is significant, since wrong rows hide each other.

That search frees every parameter, and so can over-fit a small table. So a row that it accuses stays
if the model as it was given predicts it, or if a good starting interaction does.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, stats

from bayes_sd.arrays import Floats
from bayes_sd.laplace.linear import Linearised
from bayes_sd.laplace.mode import Linearise, find_mode, moved
from bayes_sd.laplace.scales import with_scales
from bayes_sd.likelihood.error_model import ScaleRule
from bayes_sd.likelihood.prior import ParameterPrior
from bayes_sd.likelihood.terms import Likelihood

FALSE_ALARM_RATE = 0.002
"""For a whole table with Gaussian errors."""
LEAST_MISS = 0.5
"""MeV. Right levels miss by this much now and then, however small the typical error."""
_LEAST_WIDTH = 0.3  # MeV
_LEAST_PULL = 4.0
_LOOK_AHEAD, _PASSES = 3, 3
_MOST_SHARE = 0.15
_NEARLY_ALL = 1 - _MOST_SHARE
_LEAST_TESTED = 0.01
"""Of a suspect's own precision. With less left once λ has moved, no other row tests it."""


class Miss(NamedTuple):
    """How far above the other rows' prediction a suspect lies, and the error of that, in MeV.

    `in_table` is the same for the number in its row. An excitation energy's counts from the fit's
    reference level, as `Ex` does, where `shift` counts from all the other levels of its nucleus.
    """

    row: int
    is_binding_energy: bool
    shift: float
    error: float
    in_table: float


def find_misses(
    near: Linearised,
    linearise: Linearise,
    least: float = LEAST_MISS,
    *,
    rule: ScaleRule = "inferred",
    start: Linearised | None = None,
) -> tuple[list[Miss], Floats]:
    """The gross ones, and the λ at which the model, with its `rule`, fits the other rows.

    `near` is the levels at some λ. Unless a suspect misses by `least` there, none is looked into.
    """
    table, size = near.errors.table, len(near.parameters)
    # A nucleus with a single level has no binding energy apart from that level's.
    several = np.flatnonzero(table.has_binding_energy & (np.bincount(table.nucleus_index) > 1))
    suspects = np.vstack([np.eye(len(table)), several[:, None] == table.nucleus_index])
    rows = np.r_[np.arange(len(table)), table.references[several]]
    zeros = table.references[table.nucleus_index]

    accused, best = _accused(near, linearise, suspects, least)
    vouched = _given_by(start) if start else ()
    accused = [k for k in accused if k not in vouched]
    along = near.prior.directions @ near.prior.directions.T
    while accused:
        here = moved(near, near.parameters + along @ (best - near.parameters), linearise)
        mode, change = _fit_without(here, suspects[accused], linearise, rule)
        best, shifts = np.split(mode.parameters + change, [size])
        residuals = mode.residuals - mode.jacobian @ change + shifts @ suspects[accused]
        misses = {}
        for k, shift, error in zip(accused, shifts, _spread(mode)[size:], strict=True):
            is_excitation = k < len(table) and zeros[k] not in accused  # So it is no reference.
            in_table = residuals[k] - residuals[zeros[k]] if is_excitation else shift
            if _is_gross(shift, error) and abs(in_table) > LEAST_MISS:
                misses[k] = Miss(
                    int(rows[k]), k >= len(table), float(shift), float(error), float(in_table)
                )
        if len(misses) == len(accused):
            return sorted(misses.values()), best
        accused = list(misses)
    return [], near.parameters


def _accused(
    near: Linearised, linearise: Linearise, suspects: Floats, least: float
) -> tuple[list[int], Floats]:
    """The suspects that miss grossly even with every parameter free, and the λ of that fit."""
    # Whatever the model says of its scales, the table is judged by its own scatter.
    errors = replace(near.errors, infers=True, experimental_factor=1.0)
    base = replace(near, likelihood=Likelihood(errors), prior=_loosened(near))
    base, size = with_scales(base, "inferred"), len(near.parameters)
    accused, freed = list[int](), list[int]()
    for _ in range(_PASSES):
        before, freed = freed, _significant(base, suspects)
        if set(freed) == set(before):
            break
        if not freed:
            return [], near.parameters
        first = with_scales(_freeing(base, suspects[freed]), "inferred")
        if not before and np.abs(first.step(first.values).change[size:]).max() < least:
            break
        mode, change = _fit_without(base, suspects[freed], linearise, "inferred")
        shifts, spread = (mode.parameters + change)[size:], _spread(mode)[size:]
        accused = [k for k, *miss in zip(freed, shifts, spread, strict=True) if _is_gross(*miss)]
        base = with_scales(moved(base, mode.parameters[:size], linearise), "inferred")
    return accused, base.parameters


def _fit_without(
    here: Linearised, suspects: Floats, linearise: Linearise, rule: ScaleRule
) -> tuple[Linearised, Floats]:
    """Wrong rows draw λ away, and the energies are not linear over that distance."""
    size = len(here.parameters)

    def with_shifts(parameters: Floats) -> tuple[Floats, Floats]:
        energies, jacobian = linearise(parameters[:size])
        return energies + parameters[size:] @ suspects, np.hstack([jacobian, suspects.T])

    return find_mode(with_scales(_freeing(here, suspects), rule), with_shifts, rule, tolerance=1.0)


def _is_gross(shift: float, error: float) -> bool:
    return abs(shift) > max(LEAST_MISS, _LEAST_PULL * error)


def _given_by(start: Linearised) -> list[int]:
    """The rows whose excitation energies the starting interaction gives within `LEAST_MISS`, if it
    gives nearly all so well. A poor one would give some wrong rows by chance."""
    table = start.errors.table
    misses = start.residuals - start.residuals[table.references[table.nucleus_index]]
    rows = np.flatnonzero((np.abs(misses) < LEAST_MISS) & ~table.is_reference)
    return rows.tolist() if len(rows) >= _NEARLY_ALL * np.sum(~table.is_reference) else []


def _loosened(near: Linearised) -> ParameterPrior:
    """No narrower than `_LEAST_WIDTH`, even where it is held: a row is not to blame for a prior."""
    prior, free = near.prior, near.prior.directions
    along = free @ free.T
    held = (np.eye(len(along)) - along) / _LEAST_WIDTH**2
    precisions, axes = np.linalg.eigh(along @ prior.precision @ along + held)
    return ParameterPrior(
        near.parameters + along @ (prior.centre - near.parameters),
        np.eye(len(along)),
        axes * np.clip(precisions, 0, _LEAST_WIDTH**-2) @ axes.T,
    )


def _significant(base: Linearised, suspects: Floats) -> list[int]:
    """The suspects up to the last whose Λ is beyond chance."""
    threshold = stats.chi2.isf(FALSE_ALARM_RATE / len(suspects), 1)
    here, height, freed, count = base, _height(base), list[int](), 0
    while len(freed) < min(count + _LOOK_AHEAD, _MOST_SHARE * base.errors.table.measurements):
        pulls = _pulls(here, suspects)
        if not pulls.any():
            break
        freed.append(int(pulls.argmax()))
        there = with_scales(_freeing(base.with_values(here.values), suspects[freed]), "inferred")
        # Integrating over s, with a flat prior, has added ln of its error.
        if 2 * (_height(there) - height - np.log(_spread(there)[-1])) > threshold:
            count = len(freed)
        here, height = there, _height(there)
    return freed[:count]


def _pulls(linear: Linearised, suspects: Floats) -> Floats:
    """|s| over its error for each suspect, at the present scales. It is 0 where s is untested."""
    step, covariance = linear.step(linear.values), linear.errors.covariance(linear.values)
    weighted = covariance.solve(suspects)
    absorbed = weighted @ linear.slopes @ linear.axes(step)
    own = np.sum(weighted * suspects, axis=1)
    precision = own - np.sum(absorbed**2, axis=1)
    force = weighted @ (linear.residuals - linear.slopes @ step.change)
    is_tested = precision > np.maximum(_LEAST_TESTED * own, 1e-6)
    return np.abs(force) * is_tested / np.sqrt(np.where(is_tested, precision, 1))


def _freeing(linear: Linearised, suspects: Floats) -> Linearised:
    """With their shifts as further parameters, under a flat prior."""
    prior, zeros = linear.prior, np.zeros(len(suspects))
    wider = ParameterPrior(
        np.r_[prior.centre, zeros],
        linalg.block_diag(prior.directions, np.eye(len(zeros))),
        linalg.block_diag(prior.precision, np.diag(zeros)),
    )
    slopes = np.hstack([linear.slopes, suspects.T])
    return replace(linear, prior=wider, parameters=np.r_[linear.parameters, zeros], slopes=slopes)


def _height(linear: Linearised) -> float:
    return linear.log_marginal(linear.layout.to_coordinates(linear.values))[0]


def _spread(linear: Linearised) -> Floats:
    """Each parameter's σ."""
    return np.linalg.norm(linear.axes(linear.step(linear.values)), axis=1)
