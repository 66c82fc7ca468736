"""Interaction files. Small files are typed here; their expected values are worked out by hand."""

import numpy as np
import pytest

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import (
    parse_mass_scaling,
    read_interaction,
    usdb,
    write_interaction,
)
from bayes_sd.shellmodel.interaction import NO_SCALING, Interaction, MassScaling
from bayes_sd.shellmodel.space import PF, SD, Orbit, P, ValenceSpace

P_TERMS = [
    "2 2 2 2 1 0", "2 2 2 1 1 0", "2 2 1 1 1 0", "2 1 2 1 1 0", "2 1 1 1 1 0", "1 1 1 1 1 0",
    "2 1 2 1 2 0", "2 2 2 2 3 0", "2 2 2 2 0 1", "2 2 1 1 0 1", "1 1 1 1 0 1", "2 1 2 1 1 1",
    "2 2 2 2 2 1", "2 2 2 1 2 1", "2 1 2 1 2 1",
]  # fmt: skip
P_FILE = "-15 0.5 0.25 0 0 0\n" + "".join(f"{t} {k}.00\n" for k, t in enumerate(P_TERMS, 1))
P_VALUES = [0.5, 0.25, *range(1, 16)]


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".int", **options):
        path = tmp_path / f"mine{suffix}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_interaction(path, **options)

    return read


@pytest.fixture
def usdb_text(tmp_path):
    def usdb_text(suffix):
        write_interaction(usdb(), tmp_path / f"usdb{suffix}")
        return (tmp_path / f"usdb{suffix}").read_text()

    return usdb_text


def test_usdb_has_the_values_of_brown_and_richter():
    interaction = usdb()
    values = dict(zip(interaction.names, interaction.values, strict=True))
    assert (interaction.space, interaction.scaling, len(values)) == (SD, (18, 0.3), 66)
    assert values["e(d5/2)"] == -3.9257
    assert values["V(d5/2 d5/2 d5/2 d3/2; J=1 T=0)"] == 3.4987
    assert values["V(s1/2 s1/2 s1/2 s1/2; J=0 T=1)"] == -1.6913


@pytest.mark.parametrize(
    "text",
    [
        P_FILE,
        P_FILE.replace("\n", "\r\n").replace(" ", "\t"),
        P_FILE.replace("0.25 ", "0.25\n"),
        P_FILE.replace(".00\n", ".0D0  fitted, 1965\n"),
        P_FILE.replace(" ", ","),
        P_FILE.replace(" ", ", "),
        P_FILE.replace("-15", "−15").rstrip(),
        ("! Müller\n# second comment\n\n" + P_FILE).encode("cp1252"),
        P_FILE.encode("utf-16"),
        P_FILE.replace("-15", "16") + "1 1 1 1 0 0 0.0\n",
        # The Hermitian partner, then swaps with (−1)^(3/2 + 1/2 + J + T) = −1 and +1.
        P_FILE.replace("2 2 1 1 1 0", "1 1 2 2 1 0"),
        P_FILE.replace("2 2 2 1 1 0 2", "2 2 1 2 1 0 -2"),
        P_FILE.replace("2 1 2 1 2 0", "1 2 2 1 2 0"),
    ],
)
def test_spellings_of_one_int_file(read, text):
    interaction = read(text)
    assert (interaction.space, interaction.scaling) == (P, NO_SCALING)
    assert interaction.values.tolist() == P_VALUES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-15", "-16", "line 1: .*declares 16 .* holds 15.*cut off"),
        ("2 1 15.00\n", "2", "line 16: .*cut off"),
        ("15.00\n", "1", "line 16: .*cut off inside"),
        ("15.00\n", "15.00\n2 2 1 2 1 0 2.00\n", "line 17: .*contradicts line 3"),
        (" 3.00", " NaN", "line 4: V is 'NaN'"),
        (" 3.00", " 3,50", "line 4: V is '3,50'"),
        (" 3.00", " 3000", "line 4: .*MeV"),
        ("2 2 2 2 3 0", "2 2 2 2 3 2", "line 9: .*not doubled"),
        ("2 2 2 2 3 0", "2 2 2 2 3 1", "line 9: .*cannot both have J = 3, T = 1"),
        (" 0 0 0\n", "\n", "--mass-scaling A0,POWER"),
        (" 0 0 0\n", " 16 18 0.3\n", "line 1: .*core of mass 16"),
        (" 0 0 0\n", " 6 0.3\n", "line 1: .*4 numbers"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*declares 15")
def test_damaged_int_files(read, old, new, message):
    with pytest.raises(InputError, match=rf"mine\.int.*{message}"):
        read(P_FILE.replace(old, new))


def test_rows_past_the_count_are_read(read):
    with pytest.warns(UserWarning, match="declares 14 .* holds 15"):
        assert read(P_FILE.replace("-15", "-14")).values.tolist() == P_VALUES


def test_an_agreeing_duplicate_counts_once(read):
    with pytest.warns(UserWarning, match="line 17: .*repeats"):
        assert read(P_FILE.replace("-15", "-16") + "2 2 2 2 1 0 1.0\n").values.tolist() == P_VALUES


def test_another_orbit_order_is_caught_and_then_read(read):
    swap = str.maketrans("12", "21")
    rows = [f"{t[:7].translate(swap)}{t[7:]} {k}\n" for k, t in enumerate(P_TERMS, 1)]
    text = "-15 0.25 0.5 0 0 0\n" + "".join(rows)
    with pytest.raises(InputError, match=r"line 9: .*fit the order p3/2, p1/2.*--space"):
        read(text)
    interaction = read(text, space=ValenceSpace.symmetric(P.orbits[::-1], 2))
    assert (interaction.space.name, interaction.values.tolist()) == ("p", P_VALUES)


def test_rows_that_fit_any_order_need_the_space(read):
    pairing = "-2 1 2 0 0 0\n1 1 1 1 0 1 -1\n2 2 2 2 0 1 -2\n"
    with pytest.raises(InputError, match=r"fit both.*--space"):
        read(pairing)
    with pytest.warns(UserWarning, match="13 of the 15 .* taken as 0"):
        assert read(pairing, space=P).values[[10, 12]].tolist() == [-2, -1]


# Only V(p3 p3 p3 p1; J=1 T=0) = 2 and V(p3 p3 p3 p1; J=2 T=1) = 4. An xpn row is V/√2.
PN_FILE = """-6 0.5 0.25 0.5 0.25 0 0 0
2 2 2 1 2 1 4
4 4 4 3 2 1 4
2 4 2 3 1 0 {0}
2 4 1 4 1 0 -{0}
2 4 2 3 2 1 {1}
2 4 1 4 2 1 -{1}
"""


@pytest.mark.parametrize("pn", [(2, 4), (1.414214, 2.828427)], ids=["upn", "xpn"])
def test_both_proton_neutron_forms(read, pn):
    expected = np.zeros(17)
    expected[[0, 1, 3, 15]] = 0.5, 0.25, 2, 4
    assert read(PN_FILE.format(*pn)).values == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4 4 4 3", "2 2 4 3", "line 3: .*changes charge"),
        ("2 4 2 3 1", "4 2 2 3 1", "line 4: .*neutron first"),
    ],
)
def test_damaged_proton_neutron_files(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(PN_FILE.format(2, 4).replace(old, new), space=P)


@pytest.mark.filterwarnings("ignore:.*All pp and nn")
def test_a_form_that_isospin_leaves_open_must_be_named(read):
    text = "-2 0 0 0 0 0 0 0\n2 4 2 3 1 0 2\n2 4 1 4 1 0 -2\n"
    with pytest.raises(InputError, match="!xpn"):
        read(text, space=P)
    assert read("!upn\n" + text, space=P).values[3] == pytest.approx(2)
    assert read("!xpn\n" + text, space=P).values[3] == pytest.approx(2 * 2**0.5)


def test_written_headers_carry_each_programs_scaling(usdb_text):
    assert "-63 2.1117 -3.9257 -3.2079 16 18.0 0.3 " in " ".join(usdb_text(".int").split())
    snt = " ".join(usdb_text(".snt").split())
    assert " 158 1 18 -0.3 " in snt
    # ⟨d3 d5|V|d3 d5⟩ for pn at J = 1 is (−6.0099 + 0.6556)/2.
    assert " 1 5 1 5 1 -2.6771500000 " in snt


def test_snt_moves_a_fractional_reference_mass(tmp_path):
    before = Interaction(SD, usdb().values, MassScaling(18.4, 0.3))
    write_interaction(before, tmp_path / "a.snt")
    after = read_interaction(tmp_path / "a.snt")
    assert after.scaling == (18, 0.3)
    assert after.values * after.mass_factors(28) == pytest.approx(
        before.values * before.mass_factors(28)
    )


def test_snt_in_its_own_orbit_order_gives_the_named_space(tmp_path):
    # Diagonal pairing alone, so that the two orders differ by no phase.
    reverse = ValenceSpace.symmetric(P.orbits[::-1], 2)
    values = np.zeros(17)
    values[[0, 1, 10]] = 0.25, 0.5, -3
    write_interaction(Interaction(reverse, values), tmp_path / "a.snt")
    interaction = read_interaction(tmp_path / "a.snt")
    found = {n: v for n, v in zip(interaction.names, interaction.values, strict=True) if v}
    assert interaction.space == P
    assert found == {"e(p1/2)": 0.5, "e(p3/2)": 0.25, "V(p3/2 p3/2 p3/2 p3/2; J=0 T=1)": -3}


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        (".snt", "158   1", "158   2", "method 2"),
        (".snt", "   1   1     2.1", "   1   2     2.1", "line 11: .*i = j"),
        (".snt", "   6   6   6   6", "   7   6   6   6", "no orbit 7"),
        (".csv", "scaling_A0,,,,,,18.0\n", "", "needs both"),
        (".csv", "scaling_A0,,,,,,18.0\nscaling_power,,,,,,0.3\n", "", "--mass-scaling"),
        (".csv", "d5/2,d3/2,d5/2,d3/2,4,1,-1.4447\n", "", r"No row gives V\(d5/2 d3/2"),
        (".csv", "s1/2,,,,,,-3.2079\n", "", "not the p, sd or pf"),
    ],
)
def test_damaged_snt_and_csv(read, usdb_text, suffix, old, new, message):
    with pytest.raises(InputError, match=message):
        read(usdb_text(suffix).replace(old, new), suffix)


@pytest.mark.parametrize("suffix", [".csv", ".int", ".snt"])
def test_options_must_agree_with_the_file(read, usdb_text, suffix):
    text = usdb_text(suffix)
    assert read(text, suffix, space=SD, scaling=MassScaling(18, 0.3)).scaling == (18, 0.3)
    with pytest.raises(InputError, match=r"states the mass scaling 18,0\.3, but none"):
        read(text, suffix, scaling=NO_SCALING)
    for other in (PF, ValenceSpace.symmetric((Orbit(1, 1, 3), Orbit(0, 3, 5), Orbit(1, 1, 1)), 28)):
        with pytest.raises(InputError, match="--space"):
            read(text, suffix, space=other)


def test_files_that_are_no_interaction(read, tmp_path):
    for data, message in ((b"", "empty"), (b"PK\0\3", "not plain text"), (b"1" * 2**21, "2 MB")):
        with pytest.raises(InputError, match=message):
            read(data)
    with pytest.raises(InputError, match=r"end in \.csv, \.int or \.snt"):
        read(P_FILE, ".txt")
    with pytest.raises(InputError, match="No such file"):
        read_interaction(tmp_path / "absent.int")
    with pytest.raises(InputError, match="Cannot write"):
        write_interaction(usdb(), tmp_path / "absent" / "a.int")


def test_a_name_that_bigstick_misreads_warns(tmp_path):
    with pytest.warns(UserWarning, match="'opt' for a command"):
        write_interaction(usdb(), tmp_path / "optimum.int")


def test_thousands_of_kev_are_not_taken_for_decimals(read, usdb_text):
    header, *rows = usdb_text(".csv").splitlines()
    lines = [header.replace("MeV", "keV")]
    for row in rows:
        names, _, value = row.rpartition(",")
        lines.append(row if "scaling" in row else f'{names},"{1000 * float(value):,.0f}"')
    with pytest.raises(InputError, match=r"line 4: .*thousands.* 2112 or 2,1120"):
        read("\n".join(lines) + "\n", ".csv")


def test_parse_mass_scaling():
    assert parse_mass_scaling("18, 0.3") == (18, 0.3)
    assert parse_mass_scaling("42,1/3") == (42, 1 / 3)
    assert parse_mass_scaling("None") == NO_SCALING
    for text in ("18", "18,-0.3", "0.3,18", "nan,1", "18,0,3"):
        with pytest.raises(InputError, match="mass scaling"):
            parse_mass_scaling(text)
