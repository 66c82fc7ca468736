"""Files as other programs distribute them, read in place where they are present."""

import os
from pathlib import Path

import pytest

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import parse_mass_scaling, read_interaction, usdb
from bayes_sd.formats.spaces import read_space
from bayes_sd.shellmodel.eigen.spectrum import lowest_levels
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import PF, SD

FILES = Path(os.environ.get("BAYES_SD_THIRD_PARTY", "third_party")).resolve()
UNSTATED = {
    "cosmo/cki.int": "none",
    "cosmo/ckpot.int": "none",
    "cosmo/sdba.int": "18,0.3",
    "fox2020/usdb_sorted.int": "18,0.3",
}
pytestmark = [
    pytest.mark.skipif(not FILES.is_dir(), reason="the third-party files are absent"),
    pytest.mark.filterwarnings("ignore:.*declares 194"),
]


def read(name):
    scaling = parse_mass_scaling(UNSTATED[name]) if name in UNSTATED else None
    return read_interaction(FILES / name, scaling=scaling)


@pytest.mark.parametrize("name", UNSTATED)
def test_an_unstated_scaling_is_asked_for(name):
    with pytest.raises(InputError, match="--mass-scaling"):
        read_interaction(FILES / name)


@pytest.mark.parametrize(
    "name",
    [
        "bigstick/usdb.int",
        "cosmo/usdb.int",
        "cosmo/usdbpn.int",
        "fox2020/usdb_sorted.int",
        "kshell/usdb.snt",
    ],
)
def test_every_usdb_file_gives_the_same_parameters(name):
    assert (read(name).space, read(name).scaling) == (SD, (18, 0.3))
    assert read(name).values == pytest.approx(usdb().values, abs=1e-7)


@pytest.mark.parametrize(
    ("isospin", "proton_neutron"),
    [
        *((f"cosmo/{name}.int", f"kshell/{name}.snt") for name in ("ckpot", "kb3g", "usda", "w")),
        ("cosmo/gx1a.int", "kshell/gxpf1a.snt"),
        ("bigstick/gx1a.int", "kshell/gxpf1a.snt"),
    ],
)
def test_int_and_snt_of_one_interaction_agree(isospin, proton_neutron):
    first, second = read(isospin), read(proton_neutron)
    assert (first.space, first.scaling) == (second.space, second.scaling)
    # gx1a.int gives five of its elements to three decimals only.
    assert first.values == pytest.approx(second.values, abs=6e-4 if "gx1a" in isospin else 2e-5)


@pytest.mark.parametrize(
    ("name", "nucleus", "energy"),
    [
        ("cosmo/cki.int", "9Be", -32.06313),
        ("cosmo/ckpot.int", "9Be", -32.58602),
        ("cosmo/sdba.int", "20Ne", -39.82958),
        ("cosmo/usda.int", "20Ne", -40.46689),
        ("cosmo/w.int", "20Ne", -40.49059),
        ("bigstick/gx1a.int", "43Sc", -32.29776),
        ("cosmo/kb3g.int", "43Sc", -32.41712),
    ],
)
def test_ground_states_match_bigstick(name, nucleus, energy):
    """The energies are from BIGSTICK 8.0.0 on the same files, with all 195 rows of kb3g.int."""
    ((_, found),) = lowest_levels(read(name), Nucleus.from_name(nucleus), 1)
    assert found == pytest.approx(energy, abs=3e-5)


def test_bigsticks_space_files():
    assert read_space(FILES / "bigstick/sd.sps") == SD
    with pytest.warns(UserWarning, match="n counted from 1"):
        assert read_space(FILES / "bigstick/fp0.sps") == PF


USDC = ["cosmo/usdcpn.int", "cosmo/citpn.int", "cosmo/sdcoupn.int"]
IMSRG = ["imsrg/sd-shell_Si28_magnus_hw24_e12_E14_A28_srg0800.int"]


@pytest.mark.parametrize(
    ("names", "nucleus", "energies"),
    [
        (USDC, "21Ne", [-39.75770, -39.48219, -37.98516, -36.93186, -36.85420]),
        (USDC, "21Na", [-35.33314, -35.07566, -33.57817, -32.67641, -32.56753]),
        (IMSRG, "21Ne", [-47.26304, -46.64360, -45.52711, -44.22759, -42.77367]),
        (IMSRG, "21Na", [-42.68313, -42.06908, -40.94894, -39.66750, -38.21592]),
    ],
)
def test_broken_isospin_matches_kshell(names, nucleus, energies):
    """From KSHELL, on the files that its own nushell2snt.py makes of these."""
    interaction = read_interaction([FILES / name for name in names])
    found = lowest_levels(interaction, Nucleus.from_name(nucleus), 5)
    assert [energy for _, energy in found] == pytest.approx(energies, abs=1e-4)


@pytest.mark.parametrize("name", USDC)
def test_no_part_of_usdc_passes_for_the_whole(name):
    with pytest.warns(UserWarning, match="add .*each with --interaction"):
        read_interaction(FILES / name)
