"""`spectrum` and `convert` with two parities, sums and truncations. Expected values are by hand."""

import json

import numpy as np
import pytest

from bayes_sd import Interaction, read_interaction, spectrum, write_interaction
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.space import Orbit, ValenceSpace
from bayes_sd.shellmodel.terms import proton_neutron_names

SPACE = ValenceSpace.symmetric((Orbit(0, 1, 1), Orbit(0, 1, 3), Orbit(0, 2, 5), Orbit(1, 0, 1)), 2)


def free(*energies):
    """Nucleons that do not interact: the protons' energies, then the neutrons'."""
    values = np.zeros(len(proton_neutron_names(SPACE)))
    values[: len(energies)] = energies
    return Interaction(SPACE, values, proton_neutron=True)


NUCLEAR, COULOMB = free(3, 1, 8, 9, 3, 1, 8, 9), free(0.5, 0.5, 0.25, 0.25)


def test_a_sum_with_both_parities(command, tmp_path):
    for name, part in (("a.snt", NUCLEAR), ("b.int", COULOMB)):
        write_interaction(part, tmp_path / name)
    files = "--interaction", "a.snt", "--interaction", "b.int"
    words = "spectrum", "5Li", *files, "--limit", "p1/2=0", "--limit", "s1/2=0", "--json"
    found = json.loads(command(*words, cwd=tmp_path).stdout)
    assert found["dimensions"] == {"-": 1, "+": 1}
    # A d5/2 nucleon has two quanta, and 1/A of them is motion of the centre of mass.
    assert [tuple(level.values()) for level in found["levels"]] == [
        (1.5, "-", None, 1, pytest.approx(1.5), pytest.approx(0, abs=1e-6)),
        (2.5, "+", None, 1, pytest.approx(8.25), pytest.approx(2 / 5)),
    ]
    command("convert", "a.snt", "b.int", "sum.csv", cwd=tmp_path)
    assert read_interaction(tmp_path / "sum.csv").values == pytest.approx(
        NUCLEAR.values + COULOMB.values
    )


def test_one_parity_says_what_its_excitation_energies_count_from(command, tmp_path):
    write_interaction(NUCLEAR, tmp_path / "a.snt")
    done = command("spectrum", "5He", "--interaction", "a.snt", "--parity", "+", cwd=tmp_path)
    assert "Ex counts from the lowest state of parity +" in done.stdout


def test_contamination_is_shown_and_warned_of():
    with pytest.warns(UserWarning, match="up to 0.40 quanta"):
        levels = spectrum("5He", 1, NUCLEAR, parity="+")
    assert levels.to_pandas()["contamination"].tolist() == pytest.approx([2 / 5])
    assert "contamination" not in spectrum("5He", 1, NUCLEAR.truncated(lawson=0)).to_pandas()


def test_a_parity_without_states_is_refused():
    with pytest.raises(InputError, match=r"--hw 0, every state of 5He has parity -.*Allow more"):
        spectrum("5He", 1, NUCLEAR.truncated(hw=0), parity="+")
    with pytest.raises(InputError, match="not 'even'"):
        spectrum("20Ne", parity="even")
