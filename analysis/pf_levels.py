"""Make models/pf_levels.csv from ENSDF's adopted levels of Ca, Sc, Ti, V and Cr.

python analysis/pf_levels.py ENSDF_FILE...

docs/pf.md gives the reasons for the selection. The Coulomb constants are fitted again and printed.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

import bayes_sd
from bayes_sd.formats.built_in_tables import masses
from bayes_sd.formats.ensdf import read_adopted_levels
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.nucleus import Nucleus

ISOTOPES = {"Ca": range(42, 55), "Sc": range(42, 54), "Ti": range(44, 49), "V": range(46, 48)}
LARGE = ["49Ti", "48Cr"]
FILES = list(map(Path, sys.argv[1:]))


def coulomb_terms(nucleus: Nucleus) -> np.ndarray:
    protons, neutrons = nucleus.protons - 20, nucleus.neutrons - 20
    return np.array([protons, protons * (protons - 1) / 2, protons * neutrons])


def fit_coulomb() -> None:
    """To pairs of states of one isospin multiplet, whose energies differ by C alone."""
    known = {n: mass.energy for n, mass in masses().items() if mass.is_measured}
    pairs = [(n, n.mirror, 0.0) for n in known if n.protons > n.neutrons >= 20 and n.mass <= 56]
    mirrors, adopted = len(pairs), read_adopted_levels(FILES)
    for nucleus, levels in adopted.items():
        parent = nucleus.isobar(nucleus.lowest_two_t + 2)
        if nucleus.neutrons >= nucleus.protons and parent in adopted:
            first = next((lv for lv in levels if lv.two_t == parent.lowest_two_t), None)
            if first and first.assignment() and first.spin == adopted[parent][0].spin:
                pairs.append((nucleus, parent, first.energy))
    terms = np.array([coulomb_terms(a) - coulomb_terms(b) for a, b, _ in pairs])
    shifts = np.array([known[b] - known[a] + excitation for a, b, excitation in pairs])
    constants = np.linalg.lstsq(terms, shifts, rcond=None)[0]
    rms = np.sqrt(np.mean((shifts - terms @ constants) ** 2))
    print(f"{mirrors} mirrors, {len(pairs) - mirrors} analogues: {constants}, rms {rms:.3f} MeV")


fit_coulomb()
with bayes_sd.open_runner() as runner:
    take = partial(bayes_sd.import_levels, FILES, MODELS / "gxpf1a.csv", runner=runner)
    small = [f"{mass}{element}" for element, masses_ in ISOTOPES.items() for mass in masses_]
    rows = [
        *take(nuclei=small, tentative=True).table.levels,
        *take(nuclei=LARGE, max_rank=1, max_excitation=3.5, max_dimension=2_000_000).table.levels,
    ]
# Near 40Ca, intruders mix into all but the lowest states.
rows = [lv for lv in rows if lv.state.nucleus.mass > 44 or (lv.state.rank == 1 and lv.energy < 5)]
rows.sort(key=lambda lv: lv.state.nucleus)
bayes_sd.write_levels(bayes_sd.LevelTable(tuple(rows)), MODELS / "pf_levels.csv")
print(len(rows), "levels")
