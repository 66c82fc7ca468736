"""Level tables from ENSDF text, which is written here in the format of NNDC's manual.

The expected ranks follow from KSHELL's energies in tests/data/levels.csv. With USDB, 18O has
0+ at 0 and 4.59 MeV, 2+ at 2.00 and 4.36, 4+ at 3.53 and 3+ at 5.43.
"""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

import bayes_sd
from bayes_sd import InputError
from bayes_sd.formats.built_in_tables import sd_levels
from bayes_sd.formats.ensdf import AdoptedLevel, read_adopted_levels
from bayes_sd.formats.ranking import AMBIGUOUS, ANALOGUE, BEYOND, INTRUDER, ranks
from bayes_sd.resources import MODELS
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.tasks import Runner


def data_set(name, *levels, title="ADOPTED LEVELS, GAMMAS"):
    """Each level is (energy, error, spin), and then a mark for column 80 or a continuation."""
    lines = [f"{name:<5}    {title}", f"{name:<5} cL E$A comment on a level, 1234.5, with 2+"]
    for energy, error, spin, *more in levels:
        mark = more[0] if more and len(more[0]) == 1 else ""
        lines.append(f"{name:<5}  L {energy:<10}{error:<2}{spin:<58}{mark}")
        lines += [f"{name:<5}2 L {text}" for text in more if len(text) > 1]
        lines.append(f"{name:<5}  G 999.9     3  100")
    return "\n".join([*lines, "", ""])


OXYGEN = data_set(
    " 18O",
    ("0.0", "", "0+"),
    ("1982.07", "9", "2+"),
    ("3554.84", "40", " 4+"),
    ("3633.76", "11", "0+"),
    ("4300", "20", "(2+)"),
    ("4455.54", "10", "1-"),
    ("4700", "5", "0+"),
    ("5.38E3", "2", "3+"),
    ("6000", "", "3+", "?"),
)


def imported(tmp_path, text, **options):
    (tmp_path / "a.ens").write_text(text, encoding="latin-1")
    return bayes_sd.import_levels(tmp_path / "a.ens", runner=Runner(), **options)


def rows(found):
    return [(lv.state.two_j, lv.state.rank, lv.energy, lv.error) for lv in found.table.levels]


def test_the_command_ranks_firm_levels_and_lists_the_others(command, tmp_path):
    decay = data_set(" 18O", ("0", "", "0+"), ("1500", "", "2+"), title="18N B- DECAY")
    (tmp_path / "a.ens").write_text(decay + OXYGEN + data_set(" 12C", ("0", "", "0+")))
    found = json.loads(
        command("import-levels", "a.ens", "--workers", 1, "--json", cwd=tmp_path).stdout
    )
    assert found["files"] == ["levels.csv", "levels_left_out.csv"]
    table = bayes_sd.read_levels(tmp_path / "levels.csv", bayes_sd.usdb())
    ground, *excited = table.levels
    assert (ground.kind, ground.energy) == ("absolute", pytest.approx(-12.188, abs=1e-3))
    assert [(lv.state.two_j, lv.state.rank, lv.energy, lv.error) for lv in excited] == [
        (4, 1, 1.98207, 0.00009),
        (8, 1, 3.55484, 0.0004),
        (6, 1, 5.38, 0.02),
    ]
    with (tmp_path / "levels_left_out.csv").open() as file:
        assert [(row["Jpi"], row["cause"]) for row in csv.DictReader(file)] == [
            ("0+", "likely intruder"),
            ("(2+)", "not firm"),
            ("1-", "outside the space"),
            ("0+", "rank in doubt"),
            ("3+", "not firm"),
        ]
    with pytest.raises(InputError, match="exists"):
        bayes_sd.import_levels(tmp_path / "a.ens", out=tmp_path / "levels.csv")


def test_tentative_levels_are_taken_only_on_request(tmp_path):
    added = {*rows(imported(tmp_path, OXYGEN, tentative=True))} - {
        *rows(imported(tmp_path, OXYGEN))
    }
    assert added == {(4, 2, 4.3, 0.02)}


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ("1.1 2.2 2.3", [1, 2, 3]),
        ("1.1 (2.1) 2.2 4.0", [1, None, AMBIGUOUS, AMBIGUOUS]),
        ("1.1 (2.1) (2.3) 4.1", [1, None, None, 4]),
        ("(0.9) 1.1 2.2", [None, 1, 2]),
        ("(0.1) 1.1 2.2", [None, 1, 2]),
        ("0.2 1.0 2.0", [INTRUDER, AMBIGUOUS, AMBIGUOUS]),
        ("0.6 1.0", [AMBIGUOUS, AMBIGUOUS]),
        ("4.1", [4]),
        ("3.2", [AMBIGUOUS]),
        ("1.0 2.0 2.4 4.0 6.0", [1, 2, 3, 4, BEYOND]),
    ],
)
def test_a_series_goes_on_only_while_its_ranks_are_clear(levels, expected):
    series = [
        AdoptedLevel(float(word.strip("()")), 0, "(1,2)+" if "(" in word else "2+")
        for word in levels.split()
    ]
    found = ranks(series, np.array([1, 2, 2.4, 4, 6]), 0.6, is_whole=False)
    assert [getattr(each, "cause", each) for each in found] == expected


@pytest.mark.parametrize(
    ("below", "kev", "is_taken"),
    [
        ("", "3298.86", True),
        ("(8-)", "3298.86", True),
        ("(6+)", "3298.86", False),
        ("(8+)", "3600", False),
        ("", "4400", False),
    ],
)
def test_a_high_spin_on_the_yrast_line_is_the_first(tmp_path, below, kev, is_taken):
    """ENSDF's 6+ of 46Ti has levels without a spin just below it. GXPF1A has 2.8 and 3.9 MeV."""
    text = data_set(" 46TI", ("0", "", "0+"), ("3213", "", below), (kev, "", "6+"))
    found = imported(tmp_path, text, interaction=MODELS / "gxpf1a.csv", max_rank=1)
    assert ((12, 1) in [row[:2] for row in rows(found)]) == is_taken


@pytest.mark.parametrize(
    ("spin", "possible"),
    [
        ("", "1+ 2+ 3+ 1- 2- 3-"),
        ("(-)", "1- 2- 3-"),
        ("2", "2+ 2-"),
        ("(1,2)+", "1+ 2+"),
        ("(1,2+)", "1+ 2+ 1-"),
        ("1-,2+", "2+ 1-"),
        ("2(+)", "2+"),
        ("(2:4)(-)", "2- 3-"),
        ("1+ TO 2+", "1+ 2+"),
        ("GE 2", "2+ 3+ 2- 3-"),
        ("(LE 2)+", "1+ 2+"),
        ("1+&3-", "1+ 3-"),
    ],
)
def test_spins_that_are_not_firm(spin, possible):
    level, signs = AdoptedLevel(1, 0, spin), {"+": 1, "-": -1}
    found = [f"{j}{s}" for s in signs for j in (1, 2, 3) if level.could_be(2 * j, signs[s])]
    assert (found, level.assignment()) == (possible.split(), None)


@pytest.mark.parametrize("label", [(), ("ISPIN=1$%EC=100",)])
def test_an_analogue_ground_state_is_not_the_reference(tmp_path, label):
    """The 3+ of 34Cl is the reference of Brown and Richter's table too."""
    levels = ("0", "", "0+", *label), ("146.36", "3", "3+"), ("461.00", "4", "1+")
    found = imported(tmp_path, data_set(" 34CL", *levels))
    (theirs,) = (
        lv for lv in sd_levels().levels if (str(lv.state.nucleus), lv.kind) == ("34Cl", "absolute")
    )
    assert found.table.states[0] == theirs.state
    assert [row[2] for row in rows(found)] == [pytest.approx(theirs.energy, abs=0.1), 0.31464]
    assert [row.cause for row in found.left_out] == [ANALOGUE]


def test_another_space_and_a_mass_that_is_not_measured(tmp_path):
    text = data_set(" 43CA", ("0", "", "7/2-"), ("372.76", "1", "5/2-"), ("990", "1", "3/2+"))
    text += data_set(" 58CA", ("0", "", "0+"), ("1115", "34", "2+"), ("0+X", "", "4+"))
    found = imported(tmp_path, text, interaction=MODELS / "gxpf1a.csv")
    # AME2020's neutron separation energies of 41Ca to 43Ca are 8.363, 11.481 and 7.933 MeV.
    energies = [pytest.approx(-27.777, abs=2e-3), 0.37276, 0, 1.115]
    assert [row[2] for row in rows(found)] == energies
    assert [row.detail for row in found.left_out][1:] == ["its energy is 0+X"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("nucleus,J\n18O,0\n", {}, "no ADOPTED LEVELS"),
        (OXYGEN.replace("1982.07", "1982,07"), {}, "line 5: The level's energy"),
        (OXYGEN.replace("1982.07   ", "1982.07\t"), {}, "line 5: .* no tabs"),
        (OXYGEN + OXYGEN.replace("4700", "4701"), {}, "other adopted levels of 18O"),
        (OXYGEN, {"nuclei": ["19O"]}, "no adopted levels of 19O"),
        (OXYGEN, {"interaction": MODELS / "gxpf1a.csv"}, "No nucleus .* pf space"),
        (OXYGEN, {"window": 600}, "MeV"),
        (OXYGEN, {"max_dimension": 5}, "18O: the dimension"),
        (data_set(" 18O", ("0", "", "(0+)"), ("1982", "", "2+")), {}, "not firmly assigned"),
    ],
)
def test_bad_input_is_explained(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, text, **options)


def test_oxygen_gets_brown_and_richters_ranks():
    path = Path(os.environ.get("BAYES_SD_THIRD_PARTY", "absent"), "ensdf", "z008.ens")
    if not path.exists():
        pytest.skip("ENSDF's files are not here.")
    assert len(read_adopted_levels([path])[Nucleus(8, 10)]) > 50
    theirs = {level.state: level.energy for level in sd_levels().levels}
    ours = bayes_sd.import_levels(path, runner=Runner()).table.levels
    shared = [level for level in ours if level.state in theirs]
    assert len(shared) > 20
    assert all(level.energy == pytest.approx(theirs[level.state], abs=0.1) for level in shared)


@pytest.mark.parametrize("spin", ["NOT 1-", "J+2", "J1+4"])
def test_an_excluded_or_relative_spin_leaves_the_others_open(spin):
    assert AdoptedLevel(1.0, 0.0, spin).could_be(0, 1)
