"""Write the Coulomb part and the level table of the built-in model `coulomb`. It takes a minute."""

from dataclasses import replace
from math import log

import numpy as np

import bayes_sd
from bayes_sd.formats.built_in_tables import masses, proton_rich_levels, sd_levels
from bayes_sd.formats.interactions import write_interaction
from bayes_sd.formats.isospin_ranks import ranked_over_all_isospins
from bayes_sd.likelihood.levels import Level, measured_ground_states
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.interaction import Interaction, MassScaling
from bayes_sd.shellmodel.nucleus import Nucleus, format_spin
from bayes_sd.shellmodel.onebody import oscillator_length
from bayes_sd.shellmodel.space import SD
from bayes_sd.shellmodel.transitions.coulomb import coulomb_elements

CHLORINE_34_ISOMER = "mass excess,-24.2937,0.0001"
"""Its reference level is the 3+, 146.4 keV above the ground state."""

# Between A = 18 and 39, this power of A follows 1/b to 0.2%.
power = round(log(oscillator_length(39) / oscillator_length(18)) / log(39 / 18), 3)
values = coulomb_elements(SD) / oscillator_length(18)
# The protons' Coulomb energy with the core: 17F less 17O, for the ground states and the first 1/2+.
ground = masses()[Nucleus(8, 9)].energy - masses()[Nucleus(9, 8)].energy
first, mirror = next(iter(proton_rich_levels().items()))
values[:3] = ground, ground, ground + first.energy - mirror
coulomb = Interaction(SD, np.round(values, 4), MassScaling(18, power), proton_neutron=True)
write_interaction(coulomb, MODELS / "coulomb.csv")

levels = {level.state: level for level in sd_levels().levels}
for nucleus, state in measured_ground_states(sd_levels()).items():
    has_mass = nucleus in masses() and masses()[nucleus].is_measured
    has_levels = any(level.state.nucleus == nucleus for level in proton_rich_levels())
    if nucleus.protons > nucleus.neutrons and (has_mass or has_levels):
        levels[state] = Level(state, "absolute", 0, 0)
levels |= {level.state: level for level in proton_rich_levels()}

ordered = sorted(levels.values(), key=lambda lv: (lv.state.nucleus, lv.kind, lv.energy))
whole = replace(bayes_sd.usdb(), fixed=[coulomb])
hosted = ranked_over_all_isospins([level.state.hosted for level in ordered], whole)
lines = ["nucleus,J,T,n,kind,energy_MeV,error_MeV"]
for level, state in zip(ordered, hosted, strict=True):
    nucleus, measured = level.state.nucleus, f"excitation,{level.energy:g},{level.error:g}"
    if level.kind == "absolute":
        has_mass = nucleus in masses() and masses()[nucleus].is_measured
        measured = "ground,," if has_mass else "excitation,0,0"
        measured = CHLORINE_34_ISOMER if str(nucleus) == "34Cl" else measured
    lines.append(f"{nucleus},{format_spin(state.two_j)},any,{state.rank},{measured}")
(MODELS / "coulomb_levels.csv").write_text("\n".join([*lines, ""]))
