"""Run the user's own build of KSHELL on one thread, for the benchmark to compare against."""

import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import astuple
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from costs import Cost, measure

from bayes_sd.shellmodel.nucleus import Nucleus

# KSHELL's `n_block`. On 28Si, blocks of 8 take about half the time of plain Lanczos, which is 0.
BLOCK = 8


class Case(NamedTuple):
    """One nucleus and parity with a `.snt` file.

    `limits` pairs orbits with the most nucleons they may hold, as in `("p3/2,f5/2", 2)`. `hw` is
    the most quanta above the lowest filling, and `lawson` is KSHELL's `beta_cm`, in MeV.
    """

    interaction: Path
    nucleus: str
    parity: int = 1
    limits: Sequence[tuple[str, int]] = ()
    hw: int | None = None
    lawson: float = 0.0


class Result(NamedTuple):
    """Energies are in MeV and leave out the Lawson term; the cost is that of `kshell.exe` alone."""

    dimension: int
    energies: list[float]
    cost: Cost


def partitions(case: Case) -> str:
    """KSHELL's `.ptn` file: the orbit occupations of each kind, then the pairs of them allowed."""
    lines = (re.split("[!#]", line)[0].split() for line in case.interaction.read_text().split("\n"))
    header, *rows = filter(None, lines)
    proton_orbits, neutron_orbits, *cores = map(int, header)
    orbits = np.array(rows[: proton_orbits + neutron_orbits], int)[:, 1:4]
    valence = np.subtract(astuple(Nucleus.from_name(case.nucleus)), cores)

    fillings, tallies = [], []
    for kind, nucleons in zip(np.split(orbits, [proton_orbits]), valence, strict=True):
        radial, orbital, two_j = kind.T
        every = product(*(range(j + 2) for j in two_j))
        filling = np.array([each for each in every if sum(each) == nucleons], int)
        names = [f"{'spdfghij'[ell]}{j}/2" for _, ell, j in kind]
        quanta = filling @ (2 * radial + orbital)
        limited = [filling @ np.isin(names, group.split(",")) for group, _ in case.limits]
        fillings.append(filling)
        tallies.append([filling @ orbital, quanta - quanta.min(), *limited])

    summed_l, excitation, *occupations = map(np.add.outer, *tallies)
    allowed = summed_l % 2 == (case.parity < 0)
    if case.hw is not None:
        allowed &= excitation <= case.hw
    for occupation, (_, most) in zip(occupations, case.limits, strict=True):
        allowed &= occupation <= most

    protons, neutrons = allowed.any(axis=1), allowed.any(axis=0)
    pairs = np.argwhere(allowed[protons][:, neutrons]) + 1
    table = [[*valence, case.parity], [protons.sum(), neutrons.sum()]]
    for used in (fillings[0][protons], fillings[1][neutrons]):
        table += [[number, *filling] for number, filling in enumerate(used, 1)]
    table += [[len(pairs)], *pairs.tolist()]
    return "".join(" " + " ".join(map(str, row)) + "\n" for row in table)


def run_kshell(kshell: Path, case: Case, states: int = 10, block: int = BLOCK) -> Result:
    """The lowest states at M = 0 or 1/2, with the Lanczos settings that `kshell_ui.py` writes."""
    settings = {
        "fn_int": '"case.snt"',
        "fn_ptn": '"case.ptn"',
        "mtot": Nucleus.from_name(case.nucleus).mass % 2,
        "beta_cm": case.lawson,
        "n_eigen": states,
        "n_block": block,
        "n_restart_vec": max(10, states * 3 // 2),
        "max_lanc_vec": 200,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(case.interaction, folder / "case.snt")
        (folder / "case.ptn").write_text(partitions(case))
        namelist = "".join(f"{key} = {value}\n" for key, value in settings.items())
        (folder / "case.input").write_text(f"&input\n{namelist}&end\n")
        command = [str(kshell.resolve()), "case.input"]
        cost = measure(command, folder, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    energies = [float(energy) for energy in re.findall(r"<H>: *(\S+)", cost.output)]
    # KSHELL ends with status 0 on its own errors.
    if len(energies) != states:
        sys.exit(f"KSHELL gave {len(energies)} of {states} states:\n{cost.output[-2000:]}")
    return Result(int(re.findall(r"m-scheme dimension +(\d+)", cost.output)[0]), energies, cost)
