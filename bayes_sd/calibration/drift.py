"""The covariance of the theory error δ = E_nature − E_model of levels a and b, in MeV²:

    cov(a, b) = (level² + (growth x_a)²) [a = b] + offset + stretch x_a x_b + drift (g̃_a · g̃_b).

x is the excitation energy and g = ∂E/∂λ. The last term says that the best interaction drifts over
the chart, λ + δλ(Z, N), with an independent Gaussian process for each δλᵢ. g̃ = g − ḡ(Z, N) leaves
the bulk binding out of that. The three factors depend on the two nuclei alone:

    offset  = (nucleus² + edge² e_a) [same nucleus] + element² [same Z] + isotone² [same N]
    stretch = stretch² [same nucleus]
    drift   = drift² exp(−ΔA²/4ℓ_A² − Δ(N − Z)²/4ℓ_T²) + element_drift² √(e_a e_b) [same Z]

e = exp(−k/1.5) marks the edge of the space, with k the fewest particles or holes of either kind.
A level belongs to the isobar with N − Z = 2T, so an isospin multiplet has one error.

In the pf shell, excitations of the 40Ca core mix into the levels, most in the lightest nuclei and
above the yrast line. With n valence nucleons, that adds

    core_drift² exp(−n/3) [same nucleus] (g̃_a · g̃_b) + non_yrast² [a = b, of rank 2 or more].

Where a prior holds directions of λ, they may be wrong everywhere alike. That adds held² g_a·P g_b,
with P the projector onto them.

Where isospin is broken, mirror nuclei count as one in all of this, and mirror levels share their
own error. Only isoscalar parameters drift, if there are any. A nucleus with Z > N has beside that

    (mirror_level² + (mirror_growth h_a)²) [a = b] + mirror_nucleus² [same nucleus]
        + mirror_stretch² h_a h_b,

with h = x (Z − N)/2: the less bound its protons, the lower their Coulomb energy.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from bayes_sd.arrays import Floats, Integers
from bayes_sd.calibration.inference import Unknowns, Values
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import PF, ValenceSpace
from bayes_sd.shellmodel.terms import (
    NN,
    PN,
    PP,
    proton_neutron_terms,
    to_proton_neutron,
    two_body_terms,
)

ENERGY_FORM = Unknowns(
    {},
    {
        "level": 0.05,
        "growth": 0.01,
        "nucleus": 0.05,
        "edge": 0.05,
        "element": 0.1,
        "isotone": 0.05,
        "stretch": 0.01,
        "drift": 0.1,
        "mass_length": 3.0,
        "isospin_length": 3.0,
        "element_drift": 0.02,
    },
)
"""MeV, but growth and stretch are MeV per MeV, and the lengths ℓ_A and ℓ_T are nucleons."""
PF_SCALES = {"core_drift": 0.05, "non_yrast": 0.05}
"""In the sd shell, each of these lowers the left-out score."""
HELD_SCALES = {"held": 0.1}
"""For a fit whose prior holds some directions of λ."""
MIRROR_SCALES = {
    "mirror_level": 0.05,
    "mirror_growth": 0.01,
    "mirror_nucleus": 0.05,
    "mirror_stretch": 0.01,
}
"""For a fit that breaks isospin in a space that has mirror nuclei."""
_EDGE_RANGE, _CORE_RANGE = 1.5, 3.0
_BULK_LENGTH, _BULK_SCATTER = 6.0, 0.01
"""ḡ is smooth over this many nucleons. One level's g scatters about it with this relative
variance."""


@dataclass(frozen=True, eq=False)
class Levels:
    """What the theory error knows of levels: their `hosts`, x in MeV, and g with shape (levels,
    parameters). Their `states` are needed only in the pf shell, and where isospin is broken."""

    hosts: Sequence[Nucleus]
    excitations: Floats
    slopes: Floats
    states: Sequence[State] = ()

    def __getitem__(self, rows: Integers) -> "Levels":
        hosts, states = ([own[k] for k in rows] if own else [] for own in (self.hosts, self.states))
        return Levels(hosts, self.excitations[rows], self.slopes[rows], states)

    @cached_property
    def chart(self) -> tuple[Integers, Integers]:
        """(Z, N) of the distinct hosts, shape (nuclei, 2), and each level's row in that."""
        numbers = np.array([(host.protons, host.neutrons) for host in self.hosts], int)
        nuclei, index = np.unique(numbers.reshape(-1, 2), axis=0, return_inverse=True)
        return nuclei, index.ravel()

    @cached_property
    def heights(self) -> Floats:
        """h, which is 0 without Z > N."""
        return self.excitations * [max(n.protons - n.neutrons, 0) / 2 for n in self.hosts]

    @cached_property
    def mirror_terms(self) -> dict[str, Floats]:
        """By scale, the matrix that its square multiplies, for the levels' own errors where isospin
        is broken. That of `level` and `growth` is only the part off the diagonal."""
        rows = {state: row for row, state in enumerate(self.states)}
        twins = np.zeros((len(self.hosts),) * 2)
        for state, row in rows.items():
            twins[row, rows.get(replace(state, nucleus=state.nucleus.mirror), row)] = 1
        np.fill_diagonal(twins, 0)
        is_rich, x = (
            np.array([1.0 * (n.protons > n.neutrons) for n in self.hosts]),
            self.excitations,
        )
        return {
            "level": twins,
            "growth": twins * np.outer(x, x),
            "mirror_level": np.diag(is_rich),
            "mirror_growth": np.diag(self.heights**2),
        }

    @cached_property
    def membership(self) -> Floats:
        """1 where a level belongs to a nucleus, shape (levels, nuclei)."""
        nuclei, index = self.chart
        return np.eye(len(nuclei))[index]


def has_mirrors(interaction: Interaction) -> bool:
    """Whether mirror nuclei are alike, but not the same."""
    return interaction.space.is_symmetric and not interaction.conserves_isospin


def energy_form(interaction: Interaction, *, holds: bool) -> Unknowns:
    """The terms for a fit of this interaction, whose prior `holds` some directions or none."""
    scales = {**ENERGY_FORM.scales, **(PF_SCALES if interaction.space.whole == PF else {})}
    scales |= HELD_SCALES if holds else {}
    return Unknowns({}, scales | (MIRROR_SCALES if has_mirrors(interaction) else {}))


def level_variance(scales: Values, levels: Levels) -> Floats:
    variance = scales["level"] ** 2 + (scales.get("growth", 0) * levels.excitations) ** 2
    if "non_yrast" in scales:
        variance += scales["non_yrast"] ** 2 * np.array([s.rank > 1 for s in levels.states])
    return variance


def between_nuclei(
    scales: Values, interaction: Interaction, first: Integers, second: Integers
) -> Floats:
    """The offset, stretch and drift factors, shape (3, first, second). A missing scale is 0."""
    s = dict.fromkeys([*ENERGY_FORM.scales, *PF_SCALES], 0.0) | dict(scales)
    is_rich = first[:, :1] > first[:, 1:]
    own = s.get("mirror_nucleus", 0) ** 2 * is_rich * np.all(first[:, None] == second, axis=-1)
    first, second = _folded(interaction, first), _folded(interaction, second)
    protons, neutrons = np.moveaxis(first[:, None] - second, -1, 0)
    same_z, same_n = protons == 0, neutrons == 0
    edge = np.sqrt(np.outer(*(_edge(interaction, nuclei) for nuclei in (first, second))))
    core = np.exp((interaction.space.core.mass - first.sum(axis=1, keepdims=True)) / _CORE_RANGE)
    mass_length = s["mass_length"] or np.inf
    distance = ((neutrons + protons) / mass_length) ** 2
    distance += ((neutrons - protons) / (s["isospin_length"] or mass_length)) ** 2
    return np.array(
        [
            (s["nucleus"] ** 2 + s["edge"] ** 2 * edge) * (same_z & same_n)
            + s["element"] ** 2 * same_z
            + s["isotone"] ** 2 * same_n
            + own,
            s["stretch"] ** 2 * (same_z & same_n),
            s["drift"] ** 2 * np.exp(-distance / 4)
            + s["element_drift"] ** 2 * edge * same_z
            + s["core_drift"] ** 2 * core * (same_z & same_n),
        ]
    )


def bulk_slopes(interaction: Interaction, fitted: Levels, nuclei: Integers) -> Floats:
    """ḡ(Z, N), shape (nuclei, parameters): a Gaussian-process smoothing of the fitted levels' g.

    Far from them it returns to the mean over all states, where a polynomial would run away.
    """
    known, counts = fitted.chart[0], fitted.membership.sum(axis=0)
    means = fitted.membership.T @ fitted.slopes / counts[:, None]
    excess = means - mean_slopes(interaction, known)

    def nearness(rows: Integers) -> Floats:
        steps = _folded(interaction, rows)[:, None] - _folded(interaction, known)
        return np.exp(-np.sum(steps**2, axis=-1) / (2 * _BULK_LENGTH**2))

    weights = np.linalg.solve(nearness(known) + np.diag(_BULK_SCATTER / counts), excess)
    return mean_slopes(interaction, nuclei) + nearness(nuclei) @ weights


def mean_slopes(interaction: Interaction, nuclei: Integers) -> Floats:
    """g averaged over all states, or with isospin those of T = (N − Z)/2, shape (nuclei,
    parameters). Every single-particle state is then equally full, and so is every pair state of
    one kind."""
    space = interaction.space
    if interaction.conserves_isospin:
        means = _means_with_isospin(space, nuclei)
    else:
        means = _means_by_kind(space, nuclei)
        means = means if interaction.proton_neutron else means @ to_proton_neutron(space)
    factors = np.array([interaction.mass_factors(mass) for mass in nuclei.sum(axis=1)])
    slopes = means * factors.reshape(means.shape)
    return slopes @ interaction.combinations.weights if interaction.combinations else slopes


def _means_by_kind(space: ValenceSpace, nuclei: Integers) -> Floats:
    """Of the terms of the proton-neutron form."""
    counts, room = nuclei - astuple(space.core), np.array(space.capacities)
    full = counts / np.maximum(room, 1)
    like = full * (counts - 1) / np.maximum(room - 1, 1)
    pairs, terms = np.column_stack([like, full.prod(axis=1)]), proton_neutron_terms(space)
    kinds = [(PP, NN, PN).index(term.kinds) for term in terms]
    weights = [(2 * j + 1) * ((a, b) == (c, d)) for _, a, b, c, d, j in terms]
    one_body = [full[:, k] * (o.two_j + 1) for k, own in enumerate(space.by_kind) for o in own]
    return np.column_stack([*one_body, pairs[:, kinds] * weights])


def _means_with_isospin(space: ValenceSpace, nuclei: Integers) -> Floats:
    nucleons, t = nuclei.sum(axis=1) - space.core.mass, (nuclei[:, 1] - nuclei[:, 0]) / 2
    isovector = 3 * nucleons * (nucleons - 2) / 8 + t * (t + 1) / 2
    pairs = np.column_stack([nucleons * (nucleons - 1) / 2 - isovector, isovector])
    a, b, c, d, j, isospin = np.array(two_body_terms(space)).T
    weights = (2 * j + 1) * ((a == c) & (b == d))
    shares = weights / np.bincount(isospin, weights)[isospin]
    one_body = np.outer(
        nucleons, [(orbit.two_j + 1) / space.capacities[0] for orbit in space.orbits]
    )
    return np.hstack([one_body, pairs[:, isospin] * shares])


def _folded(interaction: Interaction, nuclei: Integers) -> Integers:
    """Mirror nuclei, as the one with N ≥ Z."""
    return np.sort(nuclei, axis=1) if interaction.space.is_symmetric else nuclei


def _edge(interaction: Interaction, nuclei: Integers) -> Floats:
    particles = nuclei - astuple(interaction.space.core)
    fewest = np.minimum(particles, np.subtract(interaction.space.capacities, particles)).min(axis=1)
    return np.exp(-fewest / _EDGE_RANGE)
