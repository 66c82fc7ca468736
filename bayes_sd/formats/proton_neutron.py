"""Whether an interaction in the proton-neutron form conserves isospin."""

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import PP, proton_neutron_terms, to_proton_neutron

ISOSPIN_TOLERANCE_MEV = 2e-4
"""Room for files that are rounded to four decimals."""


def isospin_form(space: ValenceSpace, values: Floats) -> Floats | None:
    """The parameters of the isospin form, or None if the space or the values break isospin."""
    if not space.is_symmetric:
        return None
    matrix, n = to_proton_neutron(space), len(space.orbits)
    # The protons alone give the energies and T = 1.
    is_pp = [term.kinds == PP for term in proton_neutron_terms(space)]
    protons = np.array([True] * n + [False] * n + is_pp, dtype=float)
    nearest = matrix.T @ (protons * values)
    # T = 0 follows from what is left, by least squares: its columns share no row with each other.
    # Rounding removes the last-bit noise that the square roots leave.
    rest = matrix.T @ (values - matrix @ nearest) / (matrix**2).sum(axis=0)
    nearest += np.where(matrix.T @ protons, 0.0, rest.round(12))
    if space.has_two_parities:
        # Over hundreds of pairs the file's rounding adds up, unless what is left has no isoscalar
        # part. Spaces of one parity keep the values above, by which their runs are recognised.
        times = [1] * 2 * n + [1 + (t[1:3] != t[3:5]) for t in proton_neutron_terms(space)]
        nearest += matrix.T @ (times * (values - matrix @ nearest)) / ((matrix**2).T @ times)
    return nearest if np.abs(matrix @ nearest - values).max() <= ISOSPIN_TOLERANCE_MEV else None
