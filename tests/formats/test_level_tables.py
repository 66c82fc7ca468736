"""Level tables. The energies are those of Brown and Richter's selection."""

import numpy as np
import pytest

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import usdb
from bayes_sd.formats.level_checks import rough_energy
from bayes_sd.formats.level_tables import read_levels, write_levels
from bayes_sd.likelihood.levels import Level
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.eigen.dense import dense_levels
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import P
from bayes_sd.shellmodel.terms import two_body_terms

pytestmark = pytest.mark.filterwarnings("error")

HEADER = "nucleus,J,n,kind,energy_MeV,error_MeV\n"
CLEAN = f"""{HEADER}19O,5/2,1,absolute,-16.143,0.003
19O,3/2,1,excitation,0.096,0.000
24Mg,0,1,absolute,-87.104,0.000
24Mg,2,1,excitation,1.369,0.000
"""
KEV = """Nucleus;J;n;Kind;Energy (keV);Error [keV]
19O;5/2;1;absolute;-16143;3
19O;3/2;1;excitation;96;0
24Mg;0;1;absolute;-87104;0
24Mg;2;1;excitation;1369;0
"""
O19, MG24 = Nucleus(8, 11), Nucleus(12, 12)
LEVELS = (
    Level(State(O19, 5, 3, 1, +1), "absolute", -16.143, 0.003),
    Level(State(O19, 3, 3, 1, +1), "excitation", 0.096, 0),
    Level(State(MG24, 0, 0, 1, +1), "absolute", -87.104, 0),
    Level(State(MG24, 4, 0, 1, +1), "excitation", 1.369, 0),
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "mine.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_levels(tmp_path / "mine.csv", usdb())

    return read


def test_the_built_in_table_reads_and_is_written_back_unchanged(tmp_path):
    table = read_levels(MODELS / "levels.csv", usdb())
    assert (len(table), len(table.nuclei)) == (608, 77)
    write_levels(table, tmp_path / "copy.csv")
    assert (tmp_path / "copy.csv").read_text() == (MODELS / "levels.csv").read_text()


SAVED = {
    "clean": CLEAN,
    "bom, crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252 note": CLEAN.replace("\n", ",Müller\n").encode("cp1252"),
    "decimal commas": GERMAN,
    "commas in a semicolon header": GERMAN.replace("_MeV", ", MeV").replace("5/2", "2,5"),
    "quoted decimal comma": CLEAN.replace("1.369", '"1,369"'),
    "title": "Levels by nucleus, J and energy;;\n;;\n" + GERMAN,
    "comments, empty rows": f"# {HEADER}" + CLEAN.replace("\n24", "\n,,,\n\n# next\n24"),
    "upper case": CLEAN.upper(),
    "column order": "\n".join(",".join(row.split(",")[::-1]) for row in CLEAN.split()),
    "neutron column": "".join(map("{},{}\n".format, CLEAN.split(), ["N", 11, 11, 12, 12])),
    "note over two lines": CLEAN.replace("\n", ',"a, b\nc"\n').replace('"a, b\nc"', "note", 1),
    "spellings": CLEAN.replace("24Mg", "Mg24").replace("5/2", "2.5").replace("3/2", "(3/2+)"),
    "typography": CLEAN.replace("-", "−").replace("24Mg,2", "²⁴Mg,2⁺"),
    "fraction format": CLEAN.replace("5/2", "2 1/2").replace("3/2", "1  1/2 +"),
    "subscripts": CLEAN.replace("Mg,0", "Mg,0₁⁺").replace("5/2", "5/2⁺₁").replace("3/2", "3/2_1"),
    "keV": KEV,
    "keV with decimal points": KEV.replace(";96", ";96.000").replace(";", ","),
    "long note": CLEAN.replace("MeV\n", "MeV,note\n").replace("003", '003,"a,b,c,d\ne,f,g,h"'),
    "cp1252 dash": CLEAN.replace("-", "–").replace(",0.003", ",±0.003").encode("cp1252"),
    "cp1251 note": CLEAN.replace("-", "–").replace("\n", ",Дубна\n").encode("cp1251"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "blanks": CLEAN.replace(",", "   "),
    "row of units": KEV.replace(" (keV)", "").replace(" [keV]", "\n;;;;keV;keV"),
    "repeated header": CLEAN.replace("24Mg,0", HEADER + "--,-,-\n24Mg,0"),
    "grouped thousands": KEV.replace("16143", "16.143,0").replace("1369", "1 369,0"),
    "brackets": KEV.replace("16143;3", "16143,0 (30);").replace("1369;0", "1369(0);0"),
    "plus or minus": CLEAN.replace("143,0.003", "143 ± 0.003,"),
    "asymmetric digits": CLEAN.replace("143,0.003", "143(+4-2),"),
    "asymmetric in full": CLEAN.replace("143,0.003", "143^{+0.004}_{-0.002},"),
    "asymmetric error cell": CLEAN.replace("0.003", "+0.004/-0.002"),
    "two error columns": KEV.replace("Error [keV]", "error_plus_keV;error_minus_keV")
    .replace(";3\n", ";4;-2\n")
    .replace(";0\n", ";0;0\n"),
    "2J": CLEAN.replace(",J,", ",2J,").replace("/2", "").replace("Mg,2", "Mg,4+"),
    "blank repeats": CLEAN.replace("19O,3", ",3")
    .replace("24Mg,0", "24Mg\n,0")
    .replace("24Mg,", ","),
    "ranks as subscripts": CLEAN.replace(",n,", ",").replace(",1,", "_1,"),
    **{
        heading: CLEAN.replace(",n,", f",{rank},")
        .replace("nucleus", heading)
        .replace("19O", oxygen)
        .replace("24Mg", magnesium)
        for heading, rank, oxygen, magnesium in [
            ("Z,N", "n", "8,11", "12,12"),
            ("z,n", "rank", "8,11", "12,12"),
            ("z,n ", "N", "8,11", "12,12"),
            ("Z,A", "N", "8,19", "12,24"),
            ("N,A", "n", "11,19", "12,24"),
            ("A,Z,N", "n", "19,8,11", "24,12,12"),
            ("A,Element", "n", "19,O", "24,Mg"),
            ("nucleus,Z,N", "n", "19O,0,3", "24Mg,4,4"),
        ]
    },
    "keV with decimal commas": KEV.replace("1369", "1369,0").replace(";96", ";96,000"),
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(read, form):
    assert read(SAVED[form]).levels == LEVELS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        *(
            ("5/2", date, "line 2: .*spreadsheet made into a date")
            for date in ("2-May", "May-02", "02. Mai", "5/2/2024", "2024-05-01", "45414", "02.05")
        ),
        ("24Mg,2", "24Mg,5/2", "line 5: .*even mass number"),
        ("24Mg,2", "24Mg,2.3", "line 5: J is '2.3'"),
        ("24Mg,2", "24Mg,2-", r"line 5: .*has parity \+1"),
        ("24Mg,2", "24Mg,0₂⁺", r"line 5: J is '0_2\+', but the rank n is 1"),
        ("24Mg,2", "24Mg,1 0", "line 5: J is '1 0'"),
        ("3/2,1", "3/2,99", "line 3: .*does not exist"),
        ("3/2,1", "3/2,1.5", "line 3: .*whole number"),
        ("24Mg,2", "24Mg,0", "line 5: .*duplicate of line 4"),
        ("24Mg,2", "48Ca,2", "line 5: .*outside the sd space"),
        ("1.369", "NaN", "line 5: The energy is 'NaN'"),
        ("0.003", "-0.003", "line 2: .*negative"),
        ("0.003", "", "line 2: The error is empty"),
        ("-87.104", "87.104", "line 4: .*sign is wrong"),
        ("-87.104", "-198.257", "line 4: .*over the core"),
        ("-87.104", "-87104", "line 4: .*keV"),
        ("0.096", "96", "line 3: .*keV"),
        ("_MeV", "_keV", "under 20 keV"),
        ("energy_MeV,error_MeV", "energy_keV,error", "line 1: Only one"),
        ("1.369", "1,369", "line 5: .*7 cells"),
        ("1.369", '"1.369', "line 5: .*quotes"),
        ("excitation,1.369", "absolute,-85.735", "line 5: .*reference level on line 4"),
        ("24Mg,0,1,absolute,-87.104,0.000\n", "", "line 4: 24Mg has no level"),
        ("kind", "sort", "line 1: No column kind"),
        ("error_MeV", "error_MeV,E (keV)", "line 1: .*both give energy"),
        (HEADER, HEADER + ",,,,keV,keV\n", "line 2: .*unit once"),
        ("1.369", "1.369(3)", "line 5: .*differs from the error column"),
        ("1.369,0.000", "1.369(3,", "line 5: .*with its error like"),
        ("1.369,0.000", "1.369 +3-2,", "line 5: .*last digits or whole units"),
        ("1.369,0.000", "1.369 3,", r"line 5: .*write 1.369\(3\)"),
        ("1.369,0.000", "1.369,(3)", "line 5: .*value's own cell"),
        ("1.369", "<1.369", "line 5: .*a limit"),
        ("24Mg,2", "#REF!,2", "line 5: '#REF!' is not a nucleus"),
        ("24Mg,2,1", "24Mg,2,", "line 5: The rank is missing"),
        ("24Mg,0,1,absolute,-87.104,0.000\n24Mg", "# 24Mg,0\n", "line 5: .*names the nucleus"),
        (HEADER, "18O,0,1,absolute,-12.188,0\n" + HEADER, "line 1: .*above the header"),
    ],
)
def test_what_cannot_be_right(read, old, new, message):
    with pytest.raises(InputError, match=rf"mine\.csv.*{message}"):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize(("cell", "error"), [("1,369", "0"), ("1.369", "0"), ("1.369", "0,1")])
def test_a_mark_that_may_group_thousands(read, cell, error):
    with pytest.raises(InputError, match=f"line 5: .*thousands.* 1369 or {cell}0"):
        read(KEV.replace("1369;0", f"{cell};{error}"))


@pytest.mark.parametrize("form", ["{row},{note}", "{note},{row}"])
def test_ditto_marks_swallow_no_rows(read, form):
    notes = zip(CLEAN.split(), ["source", "ENSDF", '"', '"', "ENSDF"], strict=True)
    with pytest.raises(InputError, match=r"line 3: .*ditto mark"):
        read("\n".join(form.format(row=row, note=note) for row, note in notes))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("24Mg,2,2,excitation,1.0,0", "line 6: .*lies below 2_1"),
        ("24Mg,4,1,excitation,-1.0,0", "line 6: .*below the reference"),
        ("24Mg,4,1,excitation,0,0", "line 6: .*not the reference"),
        ("24Mg,4,1,excitation,4.123,12", "line 6: The error is 12 MeV"),
    ],
)
def test_what_is_unlikely_warns(read, row, message):
    with pytest.warns(UserWarning, match=message):
        assert len(read(CLEAN + row)) == 5


def test_isospin_mirrors_and_unknown_binding_energies(read):
    text = """nucleus,J,T,n,kind,energy_MeV,error_MeV
        17F,5/2,,1,absolute,-4.144,0
        18F,1,0,1,excitation,0,0
        18F,0,1,1,excitation,1.042,0"""
    table = read(text)
    assert [state.two_t for state in table.states] == [1, 0, 2]
    assert table.has_binding_energy.tolist() == [True, False]
    with pytest.raises(InputError, match=r"line 4: .*T ≥ \|Tz\| = 1"):
        read(text.replace("18F,0,1", "18O,0,0"))


@pytest.mark.parametrize(("heading", "value"), [("Isospin T", 1), ("T (isospin)", 1), ("2T", 2)])
def test_headings_of_isospin(read, heading, value):
    """ENSDF: the 0+ level of 18F at 1.042 MeV has T = 1."""
    text = f"{heading},{HEADER}0,18F,1,1,excitation,0,0\n{value},18F,0,1,excitation,1.042,0"
    assert [state.two_t for state in read(text).states] == [0, 2]


@pytest.mark.parametrize("heading", ["pi", "π", "Parity (π)"])
def test_headings_of_parity(read, heading):
    """ENSDF: 20Ne has a 3− level at 5.621 MeV."""
    with pytest.raises(InputError, match="line 3: The parity is '-'"):
        read(f"{heading},{HEADER}(+),20Ne,0,1,excitation,0,0\n-,20Ne,3,1,excitation,5.621,0")


def test_a_neutron_number_is_no_rank(read):
    text = "nucleus,Z,N,J,kind,E,dE\n22Ne,10,12,0,excitation,0,0\n22Ne,10,12,2,excitation,1.275,0"
    with pytest.raises(InputError, match="line 1: The column N holds the neutron number"):
        read(text)


def test_excitation_energies_alone_need_no_kind_or_error_column(read):
    """ENSDF: 24Mg has its first 2+ at 1368.672(5) keV."""
    _, level = read("Z,A,2J,n,Ex (keV)\n12,24,0,1,0(0)\n,,4,1,1368.672(5)").levels
    assert level == Level(LEVELS[3].state, "excitation", 1.368672, 5e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Z,N,A,J,n,Ex\n12,12,25,0,1,0(0)", "line 2: No nucleus has Z = 12, N = 12, A = 25"),
        ("Z,N,J,Ex\n12,12,0,0(0)", "line 2: The rank is missing"),
        ("Z,N,J,N,Ex\n12,12,0,1,0(0)", "line 1: .*both give N"),
        ("Z,A,J,2J,n,Ex\n12,24,2,2,1,0(0)", "line 2: J is 2, but 2J is 2"),
        ("Z,A,2J,n,Ex\n8,17,5/2,1,0(0)", "line 2: 2J is '5/2'"),
        ('Z,A,J,n,Ex_keV\n12,24,0,1,0(0)\n12,24,2,1,"1,369(3)"', "line 3: .*thousands"),
        ("nucleus J T n Ex\n24Mg 0 1 0(0)", "line 2: .*4 cells"),
    ],
)
def test_columns_that_leave_doubt(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_name_and_numbers_that_disagree(read):
    with pytest.warns(UserWarning, match="line 2: A is 26, but the row is read as 24Mg"):
        read("nucleus,A,J,n,Ex\n24Mg,26,0,1,0(0)")


def test_p_shell_energies_pass_and_mistakes_do_not(tmp_path):
    """Ground states are the dense solver's. The invented interaction has realistic monopoles, and
    elements of 3 MeV about them, which bind 8Be by over 20 MeV more."""
    monopoles = [-(4 - 3 * t) * ((a, b) == (c, d)) for a, b, c, d, _, t in two_body_terms(P)]
    rest = np.random.default_rng(3).normal(0, 3, 15)
    interaction = Interaction(P, np.r_[2.0, 1.0, monopoles + rest])

    def read(name, energy):
        (tmp_path / "p.csv").write_text(f"{HEADER}{name},0,1,absolute,{energy},0")
        return read_levels(tmp_path / "p.csv", interaction)

    for name in ("8Be", "10Be", "12C", "14C", "16O"):
        ground = min(dense_levels(interaction, Nucleus.from_name(name)).values())
        assert read(name, ground).energies == [ground]
        for mistaken in (-ground, 1000 * ground, 2 * ground - 10):
            with pytest.raises((InputError, UserWarning), match="roughly"):
                read(name, mistaken)


def test_a_total_binding_energy_is_named_where_it_is_near_the_estimate(tmp_path):
    """AME2020: 6He is bound by 29.271 MeV. This interaction puts it 18 MeV below 4He."""
    (tmp_path / "p.csv").write_text(f"{HEADER}6He,0,1,absolute,-29.271,0")
    with pytest.warns(UserWarning, match="line 2: .*That is its total binding energy"):
        read_levels(tmp_path / "p.csv", Interaction(P, np.r_[-9.0, -9.0, np.zeros(15)]))


def test_rough_energy_is_exact_for_one_configuration():
    interaction = usdb()
    assert rough_energy(interaction, Nucleus(8, 9)) == -3.9257
    # The closed shell: the trace, Σ 2(2j + 1) e + Σ (2J + 1)(2T + 1) V over diagonal elements.
    scaled = dict(
        zip(interaction.names, interaction.values * interaction.mass_factors(40), strict=True)
    )
    trace = 8 * scaled.pop("e(d3/2)") + 12 * scaled.pop("e(d5/2)") + 4 * scaled.pop("e(s1/2)")
    for name, value in scaled.items():
        a, b, c, d, j, t = name[2:-1].replace(";", "").split()
        trace += ((a, b) == (c, d)) * (2 * int(j[2:]) + 1) * (2 * int(t[2:]) + 1) * value
    assert rough_energy(interaction, Nucleus(20, 20)) == pytest.approx(trace)
