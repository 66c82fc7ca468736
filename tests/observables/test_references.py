"""USDB against KSHELL (transitions, moments) and against KSHELL and BIGSTICK (occupations)."""

import csv
from pathlib import Path

import numpy as np
import pytest

from bayes_sd.observables import Constants
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.nucleus import Nucleus, format_spin
from bayes_sd.shellmodel.space import SD

DATA = Path(__file__).parents[1] / "data"
ORBITS = {"0d3": "d3/2", "0d5": "d5/2", "1s1": "s1/2"}
HEAVY = 30_000


def nucleus(row, end=""):
    return Nucleus(int(row[f"Z{end}"]), int(row[f"N{end}"]))


def state(row, end=""):
    """Ranked over all T where the file gives that rank, and otherwise within T."""
    two_j, two_t = (format_spin(int(row[key + end])) for key in ("twoJ", "twoT"))
    rank = row.get(f"indexJ{end}") or f"{row[f'index{end}']}(T={two_t})"
    return f"{nucleus(row, end)}, {two_j}_{rank}"


def by_mass(file, end=""):
    groups = {}
    for row in csv.DictReader((DATA / file).read_text().splitlines()):
        groups.setdefault(nucleus(row, end).mass, []).append(row)
    sizes = {mass: max(dimension(SD, nucleus(r, end)) for r in groups[mass]) for mass in groups}
    return [
        pytest.param(rows, id=f"A={mass}", marks=[pytest.mark.slow] * (sizes[mass] > HEAVY))
        for mass, rows in groups.items()
    ]


def constants(mass):
    """The references use the default constants, except for b at A = 26."""
    return Constants.from_assignments(["b=1.802"] * (mass == 26))


@pytest.mark.parametrize("rows", by_mass("transitions.csv", "_i"))
def test_transitions_match_kshell(rows, values):
    names = [f"B{row['operator']}({state(row, '_i')} -> {state(row, '_f')})" for row in rows]
    found = values(names, constants=constants(nucleus(rows[0], "_i").mass))
    assert found == pytest.approx(np.array([float(row["B"]) for row in rows]), rel=1e-3, abs=2e-4)


@pytest.mark.parametrize("rows", by_mass("moments.csv"))
def test_moments_match_kshell(rows, values):
    expected = {
        f"{kind}({state(row)})": float(row[column])
        for row in rows
        for kind, column in (("mu", "mu_muN"), ("Q", "Q_efm2"))
        if row[column]
    }
    found = values(list(expected), constants=constants(nucleus(rows[0]).mass))
    assert found == pytest.approx(np.array(list(expected.values())), rel=1e-3, abs=2e-4)


@pytest.mark.parametrize("rows", by_mass("occupations.csv"))
def test_occupations_match_kshell_and_bigstick(rows, values):
    for row in rows:
        expected = {
            f"occupation({state(row)}, {kind} {orbit})": float(row[f"{kind}_{column}"])
            for kind in "pn"
            for column, orbit in ORBITS.items()
        }
        assert values(list(expected)) == pytest.approx(np.array(list(expected.values())), abs=1e-3)
        # KSHELL's l·s is Σ (n_d5/2 − 3/2 n_d3/2) of four occupations printed to three decimals.
        allowed = 2 * 2.5 * 5e-4 if row["code"] == "KSHELL" else 1e-3
        assert values(f"ls({state(row)})") == pytest.approx([float(row["l_dot_s"])], abs=allowed)
