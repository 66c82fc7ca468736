"""Files that break isospin or have unequal spaces, and sums of files.

The files are typed here, and the expected values are worked out by hand.
"""

from dataclasses import replace

import numpy as np
import pytest

from bayes_sd import spectrum
from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import in_one_part, read_interaction, usdb, write_interaction
from bayes_sd.shellmodel.interaction import NO_SCALING, Interaction, MassScaling
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import SD, Orbit, P, ValenceSpace
from bayes_sd.shellmodel.terms import proton_neutron_names

S1, P1, P3, D5 = Orbit(1, 0, 1), Orbit(0, 1, 1), Orbit(0, 1, 3), Orbit(0, 2, 5)
SPACES = {
    "named": P,
    "two parities": ValenceSpace.symmetric((P1, D5, S1), 6),
    "unequal orbits": ValenceSpace((P3, P1), (D5, S1, P1), Nucleus(2, 6)),
    "unequal cores": ValenceSpace((D5, S1), (D5, S1), Nucleus(8, 10)),
    "neutrons alone": ValenceSpace((), (D5, S1), Nucleus(8, 8)),
}
# A p1/2 proton and an s1/2 neutron above 14C. The last row lists its neutron first in one pair,
# which gives the phase (−1)^(1/2 + 1/2 − 1 + 1) = −1.
SNT = """1 1 6 8
1 0 1 1 -1
2 1 0 1 1
2 1 14.0
1 1 -10.0
2 2 -1.0
4 1 18 -1.0
1 1 1 1 0 -4.0
2 2 2 2 0 -2.0
1 2 1 2 0 -0.8
2 1 1 2 1 1.6
"""
# The same, where the pn rows of different orbits are twice the normalised elements.
IMSRG = """! Zero body term: -105.3
! Index   n l j tz
!  1   0 1 1/2 -1/2
!  2   1 0 1/2 1/2
!
-999  -10.0  -1.0    14  18  1.00000
1 1 1 1 0 1 -4.0
1 2 1 2 0 1 -1.6
1 2 1 2 1 0 -3.2
2 2 2 2 0 1 -2.0
"""
NUSHELLX = """0 -10.0 -1.0 14 18 1.0 0.0
1 1 1 1 0 1 -4.0
2 2 2 2 0 1 -2.0
1 2 1 2 0 0 -0.8
1 2 1 2 0 1 -0.8
1 2 1 2 1 0 -1.6
1 2 1 2 1 1 -1.6
"""
SP = "pn\n14 6\n2\n2 1 1\n1 1 1 1\n2 2 0 1\n"
CSV = """a,b,c,d,J,T,value_MeV
scaling_A0,,,,,,18
scaling_power,,,,,,1
core_Z,,,,,,6
core_N,,,,,,8
n:1s1/2,,,,,,-1
p:0p1/2,,,,,,-10
p:p1/2,p:p1/2,p:p1/2,p:p1/2,0,,-4
n:s1/2,n:s1/2,n:s1/2,n:s1/2,0,,-2
p:p1/2,n:s1/2,p:p1/2,n:s1/2,0,,-0.8
n:s1/2,p:p1/2,p:p1/2,n:s1/2,1,,1.6
"""
# Three rows of a Coulomb part in the sd shell. Only the order d3/2, d5/2, s1/2 allows them.
COULOMB_ROWS = "2 2 2 2 4 1 0.3\n1 1 1 1 2 1 0.4\n3 3 3 3 0 1 0.0\n"


@pytest.fixture
def save(tmp_path):
    def save(name, contents):
        if isinstance(contents, str):
            (tmp_path / name).write_text(contents)
        else:
            write_interaction(contents, tmp_path / name)
        return tmp_path / name

    return save


def broken(space, scaling=NO_SCALING):
    values = np.random.default_rng(1).normal(size=len(proton_neutron_names(space)))
    return Interaction(space, values, scaling, proton_neutron=True)


def nonzero(interaction):
    return {n: v for n, v in zip(interaction.names, interaction.values, strict=True) if v}


@pytest.mark.parametrize(
    ("name", "text", "has_sp"),
    [
        ("a.snt", SNT, False),
        ("a.int", IMSRG, True),
        ("a.int", NUSHELLX, True),
        ("a.csv", CSV, False),
    ],
)
def test_one_interaction_in_every_format(save, name, text, has_sp):
    if has_sp:
        save("a.sp", SP)
    levels = spectrum("16N", 2, read_interaction(save(name, text)))
    assert [(s.two_j, s.parity, s.two_t) for s, _ in levels] == [(2, -1, None), (0, -1, None)]
    assert [e for _, e in levels] == pytest.approx([-11 - 1.6 * 18 / 16, -11 - 0.8 * 18 / 16])


def test_imsrg_comments_name_the_orbits_and_a_cut_off_file_is_refused(save):
    text = IMSRG.replace("14  18", "20  18")  # The core is all that fills first: 6 + 14.
    interaction = read_interaction(save("a.int", text))
    assert interaction.space == ValenceSpace((P1,), (S1,), Nucleus(6, 14))
    assert interaction.values.tolist() == [-10, -1, -4, -2, -0.8, -1.6]
    with pytest.raises(InputError, match=r"1 of the 4 .* cut off"):
        read_interaction(save("a.int", text.removesuffix("2 2 2 2 0 1 -2.0\n")))


def test_rows_that_do_not_show_their_convention_must_name_it(save):
    text = "-4 -10 -1 14 18 1\n" + IMSRG.split("1.00000\n")[1]
    space = save("orbits.sp", SP)
    with pytest.raises(InputError, match="!xpn"):
        read_interaction(save("a.int", text), space=space)
    for comment, value in (("!xpn", -3.2), ("!upn", -1.6)):
        assert (
            read_interaction(save("a.int", f"{comment}\n{text}"), space=space).values[-1] == value
        )


@pytest.mark.parametrize(
    "header",
    [
        "-3 3 4 5 0 0 0 16 28 0.2",
        "-3 3 4 5 0 0 0 0 16 28 0.2",
        "-3 3 4 5 0 0 0 0 0 0",
        "!upn\n3 3 4 5 0 0 0",
        "! 4=N1D3/2 5=N1D5/2 6=N2S1/2\n3 3 4 5 0 0 0",
    ],
)
def test_a_coulomb_part_acts_on_protons_alone(save, header):
    path = save("a.int", f"{header}\n{COULOMB_ROWS}")
    with pytest.warns(UserWarning, match="All pn and nn elements are 0"):
        interaction = read_interaction(path, scaling="28,0.2" if "28" in header else "none")
    assert list(nonzero(interaction).items()) == [
        ("e(p:d3/2)", 3),
        ("e(p:d5/2)", 4),
        ("e(p:s1/2)", 5),
        ("V(p:d3/2 p:d3/2 p:d3/2 p:d3/2; J=2)", 0.4),
        ("V(p:d5/2 p:d5/2 p:d5/2 p:d5/2; J=4)", 0.3),
    ]


@pytest.mark.filterwarnings("ignore:.*All pp and nn")
def test_an_isotensor_part_is_unnormalised(save):
    text = "-2 0 0 0 0 0 0 0\n2 4 2 3 2 1 2\n2 4 2 4 2 1 3\n"
    found = nonzero(read_interaction(save("a.int", text), space=P))
    assert list(found.values()) == pytest.approx([2 / 2**0.5, 3])


def test_an_isospin_file_above_an_unequal_core(save):
    save("a.sp", "t\n18 8\n1\n1 1\n1 2 0 1\n")
    interaction = read_interaction(save("a.int", "-2 -1 0 0 0\n1 1 1 1 0 1 -2\n1 1 1 1 1 0 -3\n"))
    assert interaction.values.tolist() == [-1, -1, -2, -2, -2, -3]


@pytest.mark.parametrize("suffix", [".csv", ".int", ".snt"])
@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_round_trips(save, space, suffix):
    before = broken(space, MassScaling(18.0, 0.3))
    after = read_interaction(save(f"a{suffix}", before))
    assert (after.space, after.scaling, after.proton_neutron) == (space, before.scaling, True)
    tolerance = {".csv": 0, ".int": 1e-15, ".snt": 1e-10}[suffix]
    assert after.values == pytest.approx(before.values, rel=0, abs=tolerance)


@pytest.mark.parametrize(("change", "is_kept"), [(1e-4, True), (1e-3, False)])
@pytest.mark.parametrize("position", [3, 40, 66], ids=["energy", "nn", "pn"])
def test_isospin_is_kept_up_to_rounding(save, position, change, is_kept):
    values = usdb().elements(18)
    values[position] += change
    written = Interaction(SD, values, proton_neutron=True)
    assert read_interaction(save("a.snt", written)).conserves_isospin == is_kept
    assert read_interaction(save("a.csv", written)).proton_neutron


def test_a_sum_keeps_each_scaling_whatever_the_order_of_orbits(save):
    other = ValenceSpace((S1, D5, SD.orbits[0]), (D5, SD.orbits[0], S1), SD.core)
    second = broken(other, MassScaling(28.0, 0.5))
    whole = read_interaction([save("a.int", usdb()), save("b.snt", second)])
    assert (whole.values.tolist(), whole.conserves_isospin) == (usdb().values.tolist(), False)
    assert [part.scaling for part in (whole, *whole.fixed)] == [(18, 0.3), (28, 0.5)]
    # No order or phase of the orbits changes an energy.
    ours, theirs = (dict(spectrum("19F", 5, part)) for part in (whole.fixed[0], second))
    assert ours == pytest.approx(theirs, abs=1e-4)
    assert whole.elements(20) == pytest.approx(usdb().elements(20) + whole.fixed[0].elements(20))


def test_in_a_sum_the_scaling_given_is_for_the_files_without_one(save):
    unstated = save("b.int", f"!upn\n3 3 4 5 0 0 0\n{COULOMB_ROWS}")
    whole = read_interaction([save("a.snt", usdb()), unstated], scaling="none")
    assert (whole.scaling, whole.fixed[0].scaling) == ((18, 0.3), NO_SCALING)


def test_sums_that_are_refused(save):
    with pytest.raises(InputError, match=r"b\.snt: .*core 6 8.*a\.snt has core 8.*same core"):
        read_interaction([save("a.snt", usdb()), save("b.snt", SNT)])
    with pytest.raises(InputError, match="empty"):
        read_interaction([])


def test_a_part_of_usdc_is_known_by_its_name(save):
    main, coulomb = save("usdcpn.int", usdb()), save("sdcoupn.int", broken(SD))
    with pytest.warns(UserWarning, match=r"part of USDC.* add citpn\.int, each"):
        read_interaction([main, coulomb])


def test_a_sum_goes_into_one_file_for_all_masses_only_if_its_parts_scale_alike(save):
    alike = replace(usdb(), fixed=[broken(SD, MassScaling(28.0, 0.3))])
    unlike = replace(usdb(), fixed=[broken(SD)])
    shifted = usdb().along({"d5/2": np.eye(66)[1]}).with_values([0.5])
    for whole, mass in ((alike, None), (shifted, None), (unlike, 24)):
        with pytest.raises(InputError, match="at_mass"):
            save("a.snt", whole)
        back = read_interaction(save("a.snt", in_one_part(whole, mass)))
        assert back.elements(24) == pytest.approx(whole.elements(24), abs=1e-9)
    with pytest.raises(InputError, match=r"18,0\.3 and none.*--mass A"):
        in_one_part(unlike)
    with pytest.raises(InputError, match="from 16 to 40"):
        in_one_part(unlike, 4)


def test_the_truncation_comes_with_the_reading(save):
    path = save("a.snt", broken(SPACES["two parities"]))
    space = read_interaction(path, limits=["d5/2=1", "s1/2=2"], hw=2, lawson=5).space
    assert str(space.truncation) == "--limit d5/2=1 --limit s1/2=2 --hw 2 --lawson 5"
    assert read_interaction(path, space=space).space == space


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.snt", SNT.replace("1 1 6 8", "1 1 -8 -16"), "line 1: .*holes"),
        ("a.snt", SNT.replace("1 2 1 2 0", "1 1 2 2 0"), "line 10: .*changes charge"),
        ("a.snt", SNT.replace("1 2 1 2 0", "1 2 1 2 2"), "line 10: .*cannot both have J = 2"),
        ("a.csv", CSV.replace("0,,-4", "0,1,-4"), "line 8: .*has no T"),
        ("a.csv", CSV.replace("core_Z,,,,,,6\n", ""), "Add one for core_Z"),
        ("a.csv", CSV.rsplit("n:s1/2,p:", 1)[0], r"No row gives V\(p:p1/2 n:s1/2 .*J=1"),
    ],
)
def test_damaged_files(save, name, text, message):
    with pytest.raises(InputError, match=message):
        read_interaction(save(name, text))


@pytest.mark.parametrize("suffix", ["snt", "int", "csv"])
def test_a_file_for_one_mass_is_refused_for_another(save, suffix):
    first = read_interaction(save(f"a.{suffix}", in_one_part(usdb(), 19)))
    copy = read_interaction(save(f"b.{suffix}", in_one_part(first)))
    assert spectrum("19O", 1, copy)[0][1] == pytest.approx(spectrum("19O", 1)[0][1])
    for each in (first, copy, replace(usdb(), fixed=[copy])):
        with pytest.raises(InputError, match=r"A = 19 alone.*--mass 18"):
            spectrum("18O", 1, each)
