"""The derivatives of energies with respect to the parameters λ.

By Feynman and Hellmann, an eigenvalue has the derivative ⟨a|Oᵢ|a⟩. With a Lawson term L = β A N_cm,
the energy is E_a = Ẽ_a − ⟨a|L|a⟩, where Ẽ_a is the eigenvalue of H + L. As |a⟩ moves with λ,

    ∂E_a/∂λᵢ = ⟨a|Oᵢ|a⟩ + 2 ⟨x_a|Oᵢ|a⟩,    |x_a⟩ = Σ_{b ≠ a} |b⟩⟨b|L|a⟩ / (Ẽ_b − Ẽ_a).
"""

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.shellmodel.centre_of_mass import centre_of_mass
from bayes_sd.shellmodel.eigen.response import Equations, shifted_hamiltonian, solve_responses
from bayes_sd.shellmodel.eigen.solver import Eigenstates, expectations
from bayes_sd.shellmodel.interaction import Interaction

_UNRESOLVED = 1e-3
"""MeV. States as close as this count as degenerate."""
_LAST_STEP = 1e-7
"""MeV. The response is finished once a step adds less than this to ⟨a|L|x_a⟩."""


def derivatives(interaction: Interaction, states: Eigenstates) -> dict[int, Floats]:
    """∂E/∂λᵢ. For each 2J, shape (states, parameters)."""
    slopes = expectations(states, interaction.operators(states.basis.nucleus.mass))
    if not interaction.space.lawson:
        return slopes
    return {j: slopes[j] + own for j, own in lawson_slopes(interaction, states).items()}


def lawson_slopes(
    interaction: Interaction, states: Eigenstates, broadening: float = _UNRESOLVED
) -> dict[int, Floats]:
    """2 ⟨x_a|Oᵢ|a⟩, shaped as `derivatives`. `broadening`, in MeV, rounds off avoided crossings."""
    basis, space, lifted = states.basis, interaction.space, states.with_lawson
    zero = min(own[0] for own in lifted.values())
    multiply, diagonal = shifted_hamiltonian(interaction, states, zero)
    lawson = basis.operator(space.lawson * centre_of_mass(space.whole))
    equations, within = {}, {}
    for j, sources in basis.apply(lawson, states.vectors).items():
        # The states that are known are summed over, and the rest are solved for.
        low, gaps = states.vectors[j], lifted[j][:, None] - lifted[j]
        elements = low.T @ sources
        within[j] = low @ (elements * gaps / (gaps**2 + broadening**2)).astype(np.float32)
        equations[j] = Equations(
            low, diagonal[j], lifted[j] - zero - _UNRESOLVED, sources - low @ elements
        )
    solve_responses(equations, multiply, _LAST_STEP)
    responses = {j: within[j] + own.sources for j, own in equations.items()}

    operators = interaction.operators(basis.nucleus.mass)
    terms = basis.terms_between(responses, states.vectors)
    return {j: 2 * own @ operators.T for j, own in terms.items()}
