"""The error of the Coulomb energy C(Z) that a fit's absolute energies lack. MeV.

The calibration of energies predicts E as the fit's table has it, and so already covers what C(Z)
misses in that table and in nature alike. What is left is the table's own departure from AME2020,

    δ(Z, N) = [B(16O) − B(Z, N) − C(Z)] − E_table(Z, N),

which comes from older masses, and from Coulomb energies other than C(Z). It is the sum of an
element's offset, of scale `element`, which cancels in Sn, and a nucleus's own part. The scale of
that is `averaged` for the elements whose C(Z) is only a mean of what the built-in table subtracts,
and `exact` for the others. Both are Student-t about 0, and mirror nuclei share them.

In the pf shell the core is 40Ca, and C(Z, N) alone links a mirror or an analogue state to the
nucleus with N − Z = 2T. Such a state has its Gaussian error too, which all levels of that T in
its nucleus share.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg import helmert

from bayes_sd.arrays import Floats
from bayes_sd.calibration.inference import Inferred, Unknowns, Values
from bayes_sd.calibration.masses import Masses
from bayes_sd.calibration.regression import Rows
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.likelihood.strengths import DEGREES_OF_FREEDOM
from bayes_sd.quantities.coulomb import PF_MIRROR_ERRORS, subtracted_coulomb
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import SD, ValenceSpace

SUBTRACTION_FORM = Unknowns({}, {"element": 0.01, "exact": 0.01, "averaged": 0.04})
_AVERAGED = (15, 17, 19, 20)
"""P, Cl and K, and Ca, whose C(Z) rests on that of K."""
_NICKEL = 28
_ROUNDING = 0.001
"""Tables give errors under 1 keV as 0."""


def subtraction_rows(
    table: LevelTable, grounds: Mapping[Nucleus, State], masses: Masses, space: ValenceSpace = SD
) -> Rows:
    """From each N ≥ Z nucleus whose ground state has an absolute energy and a measured mass.

    An element's rows are its most precise δ, and orthonormal contrasts among its isotopes.
    """
    nuclei, values, errors = [], [], []
    for k, nucleus in enumerate(table.nuclei):
        ground, mass = grounds.get(nucleus), masses.get(nucleus)
        is_known = ground in table.states and table.has_binding_energy[k]
        if is_known and mass and mass.is_measured and nucleus.protons <= nucleus.neutrons:
            energy = masses[space.core].energy - mass.energy - subtracted_coulomb(space, nucleus)
            nuclei.append(nucleus)
            values.append(energy - table.energies[table.states.index(ground)])
            errors.append(
                np.linalg.norm([mass.error, table.errors[table.references[k]], _ROUNDING])
            )
    protons = np.array([nucleus.protons for nucleus in nuclei], int)
    weights = np.zeros((len(nuclei), len(nuclei)))
    for element in set(protons):
        own = sorted(np.flatnonzero(protons == element), key=errors.__getitem__)
        weights[np.ix_(own, own)] = np.vstack([np.eye(1, len(own)), helmert(len(own))])
    of_element = weights.sum(axis=1, keepdims=True)
    return Rows(
        list(map(str, nuclei)),
        protons,
        weights @ values,
        np.sqrt(weights**2 @ np.square(errors)),
        np.ones(len(nuclei), bool),
        lambda unknowns: (
            np.zeros((len(nuclei), 1)),
            np.hypot(_scales(nuclei, unknowns), of_element * unknowns["element"]),
        ),
    )


def subtraction_errors(
    unknowns: Inferred,
    nuclei: Sequence[Nucleus],
    count: int,
    rng: np.random.Generator,
    space: ValenceSpace = SD,
) -> dict[Nucleus, Floats]:
    """`count` draws of δ for each nucleus. The core's is 0 by definition."""
    hosts = sorted({min(nucleus, nucleus.mirror) for nucleus in nuclei})
    values, freedom = unknowns.draw(count, rng), DEGREES_OF_FREEDOM
    offsets = {z: rng.standard_t(freedom, count) for z in sorted({n.protons for n in hosts})}
    draws = _scales(hosts, values) * rng.standard_t(freedom, (len(hosts), count))
    draws += values["element"] * np.array([offsets[host.protons] for host in hosts])
    return {n: draws[hosts.index(min(n, n.mirror))] * (n != space.core) for n in nuclei}


def pf_analogue_errors(
    states: Sequence[State], count: int, rng: np.random.Generator
) -> dict[State, Floats]:
    """`count` draws of what the pf shell's C misses, for the mirror and analogue states."""
    linked = sorted(filter(_is_linked, states))
    shared = {
        (n, two_t): rng.normal(0, PF_MIRROR_ERRORS[n.protons > _NICKEL], count)
        for n, two_t in dict.fromkeys((state.nucleus, state.two_t) for state in linked)
    }
    return {state: shared[state.nucleus, state.two_t] for state in linked}


def _is_linked(state: State) -> bool:
    """Without T, any state of an odd-odd nucleus with N = Z may be an analogue."""
    n = state.nucleus
    return n.protons + n.protons % 2 > n.neutrons if state.two_t is None else n != state.host


def _scales(nuclei: Sequence[Nucleus], values: Values) -> Floats:
    is_averaged = np.array([n in SD and n.protons in _AVERAGED for n in nuclei], bool)[:, None]
    return np.asarray(np.where(is_averaged, values["averaged"], values["exact"]), float)
