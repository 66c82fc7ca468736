"""Ground states that are named, or given by their mass excess. The masses are NUBASE2020's,
and the expected absolute energies are Brown and Richter's."""

import numpy as np
import pytest

from bayes_sd.errors import InputError
from bayes_sd.formats.built_in_tables import sd_levels
from bayes_sd.formats.interactions import usdb
from bayes_sd.formats.level_tables import read_levels, write_levels
from bayes_sd.observables.measured import Measurements
from bayes_sd.quantities.names import parse_observable
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.space import P
from bayes_sd.shellmodel.terms import two_body_terms

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    def read(rows, unit="MeV", interaction=None):
        (tmp_path / "mine.csv").write_text(f"nucleus,J,n,kind,E_{unit},dE_{unit},T\n{rows}\n")
        return read_levels(tmp_path / "mine.csv", interaction or usdb())

    return read


@pytest.mark.parametrize(
    ("row", "unit", "energy", "tolerance"),
    [
        ("24Mg,0,1,ground", "MeV", -87.104, 0.001),
        ("24Mg,0,1,G.S.,0,0.000", "keV", -87.104, 0.001),
        ("24Mg,0,1,mass excess,-13.93358,0", "MeV", -87.104, 0.001),
        ("24Mg,0,1,Mass_Excess,-13933.58(2),", "keV", -87.104, 0.001),
        ("17F,5/2,1,ground", "MeV", -4.144, 0.001),
        ("16O,0,1,ground", "MeV", 0, 0),
        # Its mirror's, 20O. Without the mirror shift it would be 0.36 MeV higher.
        ("20Mg,0,1,mass excess,17477.7,1.9", "keV", -23.752, 0.1),
    ],
)
def test_a_mass_becomes_the_absolute_energy(read, row, unit, energy, tolerance):
    (level,) = read(row, unit).levels
    assert level.kind == "absolute"
    assert level.energy == pytest.approx(energy, abs=tolerance)


def test_errors_come_from_the_mass_and_the_mirror_shift(read):
    table = read("21O,5/2,1,ground\n22O,0,1,mass excess,9.28,0.06\n20Mg,0,1,mass excess,17.478,0")
    assert table.errors == pytest.approx([0.012, 0.06, 0.067], abs=5e-4)


def test_an_isomer_lies_above_its_ground_state(read):
    (isomer,) = read("34Cl,3,1,mass excess,-24293.72,0.05", "keV").levels
    (ground,) = read("34Cl,0,1,ground,,,1").levels
    assert isomer.energy - ground.energy == pytest.approx(0.14636, abs=1e-4)
    listed = sd_levels().energies[sd_levels().states.index(isomer.state)]
    assert isomer.energy == pytest.approx(listed, abs=0.1)  # The accuracy of C(Z) for chlorine.


def test_what_is_stored_is_the_absolute_energy(read, tmp_path):
    table = read("24Mg,0,1,ground\n24Mg,2,1,excitation,1.369,0\n22O,0,1,mass excess,9.28,0.06")
    write_levels(table, tmp_path / "stored.csv")
    assert (tmp_path / "stored.csv").read_text().count("absolute") == 2
    assert read_levels(tmp_path / "stored.csv", usdb()) == table


@pytest.mark.parametrize(
    ("rows", "unit", "message"),
    [
        ("34Cl,3,1,ground", "MeV", r"not the ground state, which is 0_1\(T=1\)"),
        ("26O,0,2,ground", "MeV", "not the ground state"),
        ("28O,0,1,ground", "MeV", "only an extrapolated mass of 28O"),
        ("32Mg,0,1,ground", "MeV", "intruder"),
        ("24Mg,0,1,ground,-13.934,0", "MeV", "Leave both empty"),
        ("24Mg,0,1,ground,,0.1", "MeV", "Leave both empty"),
        ("24Mg,0,1,mass excess,13.934,0", "MeV", "AME2020 has -13.9336 MeV.*sign"),
        ("24Mg,0,1,mass excess,-13933.6,0", "MeV", "its unit"),
        ("24Mg,0,1,ground\n24Mg,2,1,excitation,1.3687,0", "keV", "under 20 keV"),
        ("24Mg,0,1,ground\n24Mg,2,1,mass excess,-12.565,0", "MeV", "already has its reference"),
        ("24Mg,0,1,mass,1,0", "MeV", "Write excitation, ground, mass excess or absolute"),
    ],
)
def test_what_is_refused(read, rows, unit, message):
    with pytest.raises(InputError, match=rf"mine\.csv.*{message}"):
        read(rows, unit)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("22Mg,0,1,mass excess,0.400,0", "AME2020 has -0.4000"),
        ("34Cl,3,1,mass excess,-24.440,0", "includes its excitation energy"),
    ],
)
def test_a_mass_that_seems_to_be_mistaken_warns(read, row, message):
    with pytest.warns(UserWarning, match=f"line 2: .*{message}"):
        read(row)


def test_another_space_has_masses_only_without_valence_protons(read):
    interaction = Interaction(P, np.zeros(len(P.orbits) + len(two_body_terms(P))))
    # S2n of 6He.
    assert read("6He,0,1,ground", interaction=interaction).energies == pytest.approx(-0.975, 1e-3)
    for row in ("12C,0,1,ground", "12C,0,1,mass excess,0,0"):
        with pytest.raises(InputError, match=r"Coulomb energy .* only for the sd and pf.*absolute"):
            read(row, interaction=interaction)


@pytest.mark.parametrize(("row", "tolerance"), [("mass excess,17.4777,0", 1e-3), ("ground", 0.1)])
def test_a_proton_rich_mass_is_shown_with_its_coulomb_shift(read, row, tolerance):
    """As `predict` gives it: B(16O) − B(20Mg) − C(12) = 127.619 − 134.561 − 16.466 MeV."""
    table, energy = read(f"20Mg,0,1,{row}"), parse_observable("E(20Mg, 0_1)")
    shown = Measurements([table], takes_mirrors=True).of(
        energy, {energy.level: table.states[0]}, {}, 0
    )
    assert shown.value == pytest.approx(-23.408, abs=tolerance)
    assert shown.error == pytest.approx(0.067, abs=1e-3)
