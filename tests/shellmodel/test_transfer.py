"""⟨f‖a†‖i⟩, against two-nucleon wave functions, and sum rules with the dense twin's occupations."""

from dataclasses import replace

import numpy as np
import pytest

from bayes_sd.emulator.building import build
from bayes_sd.emulator.region import Region
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.angular import triangle
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD, P
from bayes_sd.shellmodel.terms import two_body_terms
from bayes_sd.shellmodel.transfer import Transfer
from bayes_sd.shellmodel.transitions.exact import exact_outputs
from bayes_sd.shellmodel.transitions.targets import Amplitude, Targets
from bayes_sd.tasks import Runner

D3, D5, S1 = SD.orbits


def state(space, name, two_j, two_t, rank=1):
    return space.state(Nucleus.from_name(name), two_j, two_t, rank)


def exactly(interaction, amplitudes):
    targets = Targets(interaction.space, [], amplitudes)
    return exact_outputs(interaction, targets, interaction.values[None], Runner(), "")[0]


@pytest.mark.parametrize(
    ("before", "after", "proton", "t", "isospin_weight"),
    [
        ("17O", "18O", False, 1, 1),
        ("17F", "18Ne", True, 1, 1),
        ("17O", "18F", True, 1, 0.5),
        ("17O", "18F", True, 0, 0.5),
        ("17F", "18F", False, 0, 0.5),
    ],
)
def test_two_nucleons(start, before, after, proton, t, isospin_weight):
    """For the state Σ c_ab |ab; JT⟩, ⟨f‖a†_b‖a⟩ = ±C c_ab √((2J + 1)(1 + δ_ab)), with one sign for
    all b. The c_ab are an eigenvector of the two-body elements themselves, unscaled at A = 18."""
    j, elements = 3 - t, {}
    for term, value in zip(two_body_terms(SD), start.values[3:], strict=True):
        if term[4:] == (j, t):
            elements[term[:2], term[2:4]] = elements[term[2:4], term[:2]] = value
    pairs = sorted({pair for pair, _ in elements})
    matrix = np.array([[elements[bra, ket] for ket in pairs] for bra in pairs])
    matrix += np.diag([start.values[list(pair)].sum() for pair in pairs])
    c = dict(zip(pairs, np.linalg.eigh(matrix)[1][:, 0], strict=True))
    expected = np.array([c[1, b] * np.sqrt((2 * j + 1) * (1 + (b == 1))) for b in range(3)])

    ends = state(SD, before, 5, 1), state(SD, after, 2 * j, 2 * t)
    found = exactly(start, [Amplitude(*ends, Transfer(orbit, proton)) for orbit in SD.orbits])
    found *= np.sign(found @ expected)
    assert found == pytest.approx(expected * isospin_weight**0.5, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "two_j", "two_t"),
    [("9Be", 3, 1), ("9B", 5, 3), ("8Be", 4, 0), ("10C", 0, 2), ("5Li", 1, 1), ("16O", 0, 0)],
)
def test_spectroscopic_factors_add_up_to_occupations(p_shell_truth, name, two_j, two_t):
    """An orbit's occupation is ∂E/∂ε. 5Li is reached from the bare core."""
    final = state(P, name, two_j, two_t)
    z, n = final.nucleus.protons, final.nucleus.neutrons
    amplitudes = [
        Amplitude(initial, final, Transfer(orbit, proton))
        for proton, lighter in ((True, Nucleus(z - 1, n)), (False, Nucleus(z, n - 1)))
        if lighter in P
        for initial in dense_levels(p_shell_truth, lighter)
        for orbit in P.orbits
        if triangle(initial.two_j, orbit.two_j, two_j) and abs(initial.two_t - two_t) == 1
    ]
    factors = exactly(p_shell_truth, amplitudes) ** 2 / (two_j + 1)
    assert factors @ [a.operator.proton for a in amplitudes] == pytest.approx(z - 2, abs=1e-4)
    for orbit, step in zip(P.orbits, 1e-4 * np.eye(17), strict=False):
        up, down = (
            dense_levels(p_shell_truth.with_values(p_shell_truth.values + s), final.nucleus)[final]
            for s in (step, -step)
        )
        total = factors @ [a.operator.orbit == orbit for a in amplitudes]
        assert total == pytest.approx((up - down) / 2e-4, abs=2e-4)


def test_the_emulator_against_exact_solves(start):
    final = state(SD, "20Ne", 4, 0)
    amplitudes = [Amplitude(state(SD, "19F", 5, 1), final, Transfer(o, True)) for o in SD.orbits]
    amplitudes += [
        Amplitude(final, state(SD, "21Na", 3, 1), Transfer(D5, True)),
        Amplitude(state(SD, "16O", 0, 0), state(SD, "17O", 1, 1), Transfer(S1, False)),
    ]
    targets = Targets(SD, [], amplitudes)
    emulator = build(Region(start, 0.05 * np.eye(66)), targets, Runner())
    draws = emulator.region.draw(6, np.random.default_rng(0))
    exact = np.abs(exact_outputs(start, targets, draws, Runner(), ""))
    error = np.abs(emulator.outputs(draws)) - exact
    assert np.linalg.norm(error) < 0.02 * np.linalg.norm(exact - exact.mean(axis=0))

    value, slopes = emulator.linearise(start.values)
    shifts = draws - start.values
    linear = value + shifts @ slopes.T
    bend = np.einsum("di,kij,dj->dk", shifts, emulator.curvatures(start.values), shifts) / 2
    first, second = (np.linalg.norm(np.abs(each) - exact) for each in (linear, linear + bend))
    assert first < 0.1 * np.linalg.norm(np.abs(value) - exact)
    assert second < 0.5 * first


def test_what_a_transfer_cannot_connect():
    allowed = Amplitude(state(SD, "19F", 1, 1), state(SD, "20Ne", 0, 0), Transfer(S1, True))
    for reason, change in {
        "it leads to 20F": {"operator": Transfer(S1, False)},
        "J_i − J_f": {"operator": Transfer(D3, True)},
        "no such orbit": {"operator": Transfer(P.orbits[0], True)},
        "changes T by 1/2": {"final": replace(allowed.final, two_t=4)},
    }.items():
        with pytest.raises(InputError, match=reason):
            Targets(SD, [], [allowed._replace(**change)])
