"""Every row of `kshell_transitions.csv` and `kshell_moments.csv`, from seven of KSHELL's files."""

import csv
import os
from collections import defaultdict
from pathlib import Path

import pytest

from bayes_sd.formats.interactions import read_interaction
from bayes_sd.observables import Constants, evaluate

FILES = Path(os.environ.get("BAYES_SD_THIRD_PARTY", "third_party"), "kshell")
RELATIVE, ABSOLUTE = 1e-3, 2e-4
"""As for the sd shell."""
QUICK = {"135Te", "131Sn", "51Sc", "13C"}


def cases():
    """A case is all the rows of one nucleus that one set of constants serves."""
    found = defaultdict(list)
    for table in ("transitions", "moments"):
        with (Path(__file__).parents[1] / "data" / f"kshell_{table}.csv").open() as file:
            for row in csv.DictReader(file):
                found[row["file"], row["truncation"], row["lawson"], row["nucleus"]].append(row)
    for case, rows in found.items():
        marks = () if case[3] in QUICK else pytest.mark.slow
        yield pytest.param(*case[:3], rows, id=f"{case[0]} {case[3]}", marks=marks)


def expectations(row):
    if "state" in row:
        kinds = (kind for kind in ("mu", "Q") if row[kind] and float(row[kind]))
        return {f"{kind}({row['nucleus']}, {row['state']})": float(row[kind]) for kind in kinds}
    states = f"{row['nucleus']}, {row['initial']} -> {row['final_nucleus']}, {row['final']}"
    name = f"C2S({states}, {row['orbit']})" if row["orbit"] else f"B{row['operator']}({states})"
    return {name: float(row["value"])}


@pytest.mark.parametrize(("name", "options", "beta", "rows"), list(cases()))
def test_strengths_and_moments(name, options, beta, rows, record_property):
    if not (FILES / name).exists():
        pytest.skip(f"KSHELL's {name} is not here")
    option, _, value = options.partition(" ")
    truncation = {"hw": int(value)} if option == "--hw" else {"limits": value or ()}
    interaction = read_interaction(FILES / name).truncated(**truncation, lawson=float(beta))
    # E1 is left to its default charges, which are KSHELL's.
    names = ("e_p", "e_n", "gl_p", "gl_n", "gs_p", "gs_n", "b_fm")
    given = {k: row[k] for row in rows for k in names if row[k] and row.get("operator") != "E1"}
    constants = Constants.from_assignments(f"{k.removesuffix('_fm')}={v}" for k, v in given.items())
    expected = {k: v for row in rows for k, v in expectations(row).items()}
    misses = {
        each.name: abs(each.value - true) / max(RELATIVE * abs(true), ABSOLUTE)
        for each in evaluate(list(expected), interaction, constants=constants)
        for true in [expected[each.name]]
    }
    record_property("miss", max((miss, name, expected[name]) for name, miss in misses.items()))
    assert {name: miss for name, miss in misses.items() if miss > 1} == {}
