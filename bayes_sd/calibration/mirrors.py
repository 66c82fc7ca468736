"""What the Coulomb force does to a proton-rich sd nucleus, beside its mirror. MeV.

An excitation energy x, in a nucleus with Z − N = 2T, changes by

    thomas_ehrman w max(Δn_s, 0) + radial w T x + coulomb ΔV_C + pairing ΔP.

Δ is the level's value less the ground state's. n_s counts the s1/2 protons, which spread furthest
where they are weakly bound, and w = 1/(1 + exp((S_p − x)/binding_range)) says how weakly. V_C is
the Coulomb energy among the valence protons and P their number of J = 0 pairs, each less the
mirror's. The error is Student-t, with the squared scale

    floor² + (growth T x)² + (share × the Thomas-Ehrman term)² + (unbound w)².

The ground state itself changes by the `mirror_shift` of `quantities/coulomb.py`, with a Student-t
error of scale `ground`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import expit

from bayes_sd.arrays import Floats, Record
from bayes_sd.calibration.inference import Inferred, Unknowns, Values
from bayes_sd.calibration.masses import PROTON, Masses, separation_energy
from bayes_sd.calibration.regression import Rows
from bayes_sd.likelihood.levels import Level
from bayes_sd.likelihood.strengths import DEGREES_OF_FREEDOM
from bayes_sd.quantities.coulomb import MIRROR_COEFFICIENTS, SUBTRACTED_COULOMB, mirror_shift
from bayes_sd.shellmodel.eigen.energies import by_block, solves_for
from bayes_sd.shellmodel.eigen.solver import ENERGY_RESIDUAL, Block, Wanted, expectations, solve
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.onebody import oscillator_length
from bayes_sd.shellmodel.space import SD
from bayes_sd.shellmodel.terms import NN, PP, proton_neutron_terms
from bayes_sd.tasks import Runner

EXCITED_FORM = Unknowns(
    {
        "thomas_ehrman": (0.0, 1.0),
        "radial": (0.0, 0.1),
        "coulomb": (1.0, 1.0),
        "pairing": (0.0, 0.3),
    },
    {"binding_range": 3.0, "floor": 0.03, "growth": 0.01, "share": 0.3, "unbound": 0.03},
)
GROUND_FORM = Unknowns(dict.fromkeys(MIRROR_COEFFICIENTS, (0.0, 0.3)), {"ground": 0.03})
_FAR_UNBOUND = -5.0
"""S_p of a nucleus beyond the end of the mass table."""
_S_ORBIT = list(map(str, SD.orbits)).index("s1/2")


@dataclass(frozen=True, eq=False)
class Structure:
    """The quantities of the first equation, each with shape (levels, 1)."""

    isospin: Floats
    proton_separation: Floats
    excitation: Floats
    coulomb: Floats
    pairing: Floats
    s_protons: Floats

    @classmethod
    def solve(
        cls,
        interaction: Interaction,
        pairs: Sequence[tuple[State, State]],
        masses: Masses,
        runner: Runner,
    ) -> Self:
        """For levels and their ground states, both given in the neutron-rich mirror."""
        needed = solves_for(interaction, [state for pair in pairs for state in pair])
        tasks = [_Task(interaction, wanted) for wanted in needed]
        records = runner.remembered(_coulomb_structure, tasks, "Finding Coulomb shifts")
        solved = by_block(needed, records)
        rows = []
        for level, ground in pairs:
            own, zero = (solved[Block.of(s)][s.rank - 1] for s in (level, ground))
            separation = separation_energy(masses, level.nucleus.mirror, PROTON)
            separation = _FAR_UNBOUND if separation is None else separation
            rows.append([level.host.lowest_two_t / 2, separation, *(own - zero)])
        return cls(*np.array(rows).reshape(-1, len(fields(cls))).T[:, :, None])

    def shift(self, values: Values) -> tuple[Floats, Floats]:
        """The centre and the scale of the change in excitation energy."""
        c = dict.fromkeys([*EXCITED_FORM.coefficients, *EXCITED_FORM.scales], 0.0) | dict(values)
        weak = expit((self.excitation - self.proton_separation) / c["binding_range"])
        thomas_ehrman = c["thomas_ehrman"] * weak * np.maximum(self.s_protons, 0)
        height = self.isospin * self.excitation
        centre = thomas_ehrman + c["radial"] * weak * height
        centre = centre + c["coulomb"] * self.coulomb + c["pairing"] * self.pairing
        variance = c["floor"] ** 2 + (c["growth"] * height) ** 2 + (c["unbound"] * weak) ** 2
        return centre, np.sqrt(variance + (c["share"] * thomas_ehrman) ** 2)


def ground_shift(nuclei: Sequence[Nucleus], values: Values) -> tuple[Floats, Floats]:
    """The centre and the scale of the change in these proton-rich nuclei's ground states."""
    centre = np.array([mirror_shift(nucleus, values) for nucleus in nuclei])
    return centre.reshape(len(nuclei), -1), values["ground"] * np.ones((len(nuclei), 1))


@dataclass(frozen=True, eq=False)
class MirrorCalibration:
    """The unknowns of both equations."""

    excited: Inferred
    ground: Inferred

    def draw(
        self,
        pairs: Sequence[tuple[State, State]],
        structure: Structure,
        count: int,
        rng: np.random.Generator,
    ) -> Floats:
        """E(proton-rich level) − E(mirror level), shape (levels, draws)."""
        nuclei = sorted({level.nucleus.mirror for level, _ in pairs})
        of_grounds, of_levels = (
            centre + scale * rng.standard_t(DEGREES_OF_FREEDOM, centre.shape)
            for centre, scale in (
                ground_shift(nuclei, self.ground.draw(count, rng)),
                structure.shift(self.excited.draw(count, rng)),
            )
        )
        is_excited = np.array([[level != ground] for level, ground in pairs])
        index = [nuclei.index(level.nucleus.mirror) for level, _ in pairs]
        return of_grounds[index] + is_excited * of_levels


def excited_rows(
    interaction: Interaction,
    measured: Mapping[Level, float],
    grounds: Mapping[Nucleus, State],
    masses: Masses,
    runner: Runner,
) -> Rows:
    """From proton-rich levels, each with the excitation energy of its mirror."""
    pairs = [(level.state.hosted, grounds[level.state.host]) for level in measured]
    nuclei = [level.state.nucleus for level in measured]
    return Rows(
        [str(level.state) for level in measured],
        np.array([nuclei.index(nucleus) for nucleus in nuclei]),
        np.array([level.energy - mirror for level, mirror in measured.items()]),
        np.array([level.error for level in measured]),
        np.ones(len(measured), bool),
        Structure.solve(interaction, pairs, masses, runner).shift,
    )


def ground_rows(masses: Masses) -> Rows:
    """From every sd mirror pair whose two masses are measured."""
    known = {n: binding for n, binding in masses.items() if binding.is_measured and n in SD}
    nuclei = [n for n in known if n.protons > n.neutrons and n.mirror in known]
    subtracted = [SUBTRACTED_COULOMB[n.protons] - SUBTRACTED_COULOMB[n.neutrons] for n in nuclei]
    return Rows(
        [str(nucleus) for nucleus in nuclei],
        np.arange(len(nuclei)),
        np.array([known[n.mirror].energy - known[n].energy for n in nuclei]) - subtracted,
        np.array([np.hypot(known[n.mirror].error, known[n].error) for n in nuclei]),
        np.ones(len(nuclei), bool),
        lambda values: ground_shift(nuclei, values),
    )


@dataclass(frozen=True, eq=False)
class _Task:
    interaction: Interaction
    wanted: Wanted


def _coulomb_structure(task: _Task) -> Record:
    """For each 2J and state, the last four fields of `Structure`, before Δ is taken."""
    # SciPy's integrals are slow to import.
    from bayes_sd.shellmodel.transitions.coulomb import coulomb_elements

    host, states = task.wanted.host, solve(task.interaction, task.wanted, tolerance=ENERGY_RESIDUAL)
    # The host's neutrons are its mirror's protons.
    coulomb = (coulomb_elements(SD, NN) - coulomb_elements(SD, PP)) / oscillator_length(host.mass)
    pairs = [
        {NN: 1, PP: -1}.get(kinds, 0) * ((a, b, j) == (c, d, 0))
        for kinds, a, b, c, d, j in proton_neutron_terms(SD)
    ]
    s_protons = np.arange(len(coulomb)) == len(SD.orbits) + _S_ORBIT
    operators = np.array([coulomb, np.r_[np.zeros(2 * len(SD.orbits)), pairs], s_protons])
    means = expectations(states, operators)
    return {str(j): np.column_stack([states.energies[j], means[j]]) for j in means}
