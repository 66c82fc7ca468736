"""Make models/pf_levels.csv from ENSDF's adopted levels of Ca, Sc, Ti, V and Cr.

python analysis/pf_levels.py ENSDF_FILE...

The rules are below, and docs/pf.md gives their reasons. None looks at a residual, beyond the
matching that `import-levels` does. The Coulomb constants are fitted again and printed.

1. Nuclei have Z ≤ N ≤ 34 and a dimension under 700,000. They give up to four levels of each J.
2. Four larger nuclei are added. 48Cr gives its yrast band, and the others two levels of each J.
3. Spin and parity are firm. Only for N > 28, where few are, may they be in brackets.
4. A ≤ 44 gives only the first level of each J, and above 5 MeV only from J = 6.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

import bayes_sd
from bayes_sd.formats.built_in_tables import masses
from bayes_sd.formats.ensdf import read_adopted_levels
from bayes_sd.likelihood.levels import Level
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import PF

FILES = list(map(Path, sys.argv[1:]))
ADOPTED = read_adopted_levels(FILES)


def coulomb_terms(nucleus: Nucleus) -> np.ndarray:
    protons, neutrons = nucleus.protons - 20, nucleus.neutrons - 20
    return np.array([protons, protons * (protons - 1) / 2, protons * neutrons])


def fit_coulomb() -> None:
    """To pairs of states of one isospin multiplet, whose energies differ by C alone."""
    known = {n: mass.energy for n, mass in masses().items() if mass.is_measured}
    pairs = [(n, n.mirror, 0.0) for n in known if n.protons > n.neutrons >= 20 and n.mass <= 56]
    mirrors = len(pairs)
    for nucleus, levels in ADOPTED.items():
        parent = nucleus.isobar(nucleus.lowest_two_t + 2)
        if nucleus.neutrons >= nucleus.protons and parent in ADOPTED:
            first = next((lv for lv in levels if lv.two_t == parent.lowest_two_t), None)
            if first and first.assignment() and first.spin == ADOPTED[parent][0].spin:
                pairs.append((nucleus, parent, first.energy))
    terms = np.array([coulomb_terms(a) - coulomb_terms(b) for a, b, _ in pairs])
    shifts = np.array([known[b] - known[a] + excitation for a, b, excitation in pairs])
    constants = np.linalg.lstsq(terms, shifts, rcond=None)[0]
    misses = shifts - terms @ constants
    left_out = misses / (1 - np.diag(terms @ np.linalg.pinv(terms)))
    rms, to_nickel = np.sqrt(np.mean(misses**2)), [a.protons <= 28 for a, _, _ in pairs]
    print(f"{mirrors} mirrors, {len(pairs) - mirrors} analogues: {constants}, rms {rms:.3f} MeV")
    print(
        f"Up to nickel, each left out in turn: {np.mean(left_out[to_nickel] ** 2) ** 0.5:.3f} MeV"
    )


def is_clear_of_intruders(level: Level) -> bool:
    state = level.state
    return state.nucleus.mass > 44 or (state.rank == 1 and (level.energy < 5 or state.two_j >= 12))


def is_firm(level: Level) -> bool:
    """Those with N > 28 count from their ground state."""
    nucleus, energy = level.state.nucleus, level.energy * (level.kind == "excitation")
    return nucleus.neutrons <= 28 or any(
        lv.assignment() and abs(lv.energy - energy) < 1e-5 for lv in ADOPTED[nucleus]
    )


fit_coulomb()
small = [
    n
    for n in ADOPTED
    if n in PF and n != PF.core and n.protons <= n.neutrons <= 34 and dimension(PF, n) < 700_000
]
with bayes_sd.open_runner() as runner:
    take = partial(
        bayes_sd.import_levels, FILES, MODELS / "gxpf1a.csv", max_dimension=2_000_000, runner=runner
    )
    imported = [
        take(nuclei=[str(n) for n in small if n.neutrons <= 28]),
        take(nuclei=[str(n) for n in small if n.neutrons > 28], tentative=True),
        take(nuclei=["49Ti", "50Ti", "48V"], max_rank=2),
        take(nuclei="48Cr", max_rank=1, max_excitation=14),
    ]
rows = [lv for each in imported for lv in each.table.levels if is_clear_of_intruders(lv)]
table = bayes_sd.LevelTable(tuple(sorted(rows, key=lambda lv: lv.state.nucleus)))
bayes_sd.write_levels(table, MODELS / "pf_levels.csv")
print(f"{len(table)} levels of {len(table.nuclei)} nuclei, {sum(map(is_firm, rows))} of them firm")
