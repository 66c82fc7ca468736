"""Every row of `kshell_levels.csv`: KSHELL's levels with each of its 25 interaction files."""

import csv
import os
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

from bayes_sd.formats.interactions import read_interaction
from bayes_sd.shellmodel.counting import dimension
from bayes_sd.shellmodel.eigen.spectrum import lowest_states
from bayes_sd.shellmodel.nucleus import Nucleus

FILES = Path(os.environ.get("BAYES_SD_THIRD_PARTY", "third_party"), "kshell")
TOLERANCE = 1e-4
HARD = {("cwg2.snt", "135Te"), ("sdpf-mu.snt", "40Ca"), ("sdpf-m.snt", "18F")}
"""A low state that a search easily misses; rounding over 276 pairs; contaminated states."""
pytestmark = pytest.mark.filterwarnings("ignore:.*jj44pna.*All pn elements are 0")


def cases():
    """Of each file, the smallest cases with over 100 states are quick, and so are the `HARD`."""
    levels = defaultdict(list)
    with (Path(__file__).parents[1] / "data" / "kshell_levels.csv").open() as file:
        for row in csv.DictReader(file):
            levels[tuple(row.values())[:6]].append(row)
    falling = sorted(levels, key=lambda case: -int(case[-1]))
    quick = {(case[0], bool(case[2])): case for case in falling if int(case[-1]) > 100}.values()
    for case, rows in levels.items():
        marks = () if case in quick or case[:2] in HARD else pytest.mark.slow
        yield pytest.param(*case, rows, id=" ".join(filter(None, case[:5])), marks=marks)


@cache
def read(name):
    if not (FILES / name).exists():
        pytest.skip(f"KSHELL's {name} is not here")
    return read_interaction(FILES / name)


@pytest.mark.parametrize(
    ("name", "nucleus", "options", "beta", "sign", "size", "rows"), list(cases())
)
def test_levels(name, nucleus, options, beta, sign, size, rows, record_property):
    words, nucleus, parity = options.split(), Nucleus.from_name(nucleus), int(f"{sign}1")
    given = list(zip(words[::2], words[1::2], strict=True))
    limits = [value for option, value in given if option == "--limit"]
    hw = next((int(value) for option, value in given if option == "--hw"), None)
    interaction = read(name).truncated(limits, hw, float(beta))
    assert dimension(interaction.space, nucleus, parity=parity) == int(size)

    expected = sorted(
        (int(row["two_j"]), float(row["energy"]), float(row["hcm"] or 0) / nucleus.mass)
        for row in rows
    )
    levels = lowest_states(interaction, nucleus, len(rows), parity=parity)
    assert {level.state.parity for level in levels} == {parity}
    found = sorted((state.two_j, energy, quanta) for state, energy, quanta in levels)
    for ours, theirs in zip(found, expected, strict=True):
        record_property("miss", abs(ours[1] - theirs[1]))
        assert ours == pytest.approx(theirs, abs=TOLERANCE)


@pytest.mark.parametrize(
    ("name", "beta"), [("sdpf-mu", 10), ("ysox", 10), ("jun45", 0), ("sn100pn", 0), ("ca48mh1", 0)]
)
def test_the_lawson_term_is_on_where_kshell_has_it(name, beta):
    assert read(f"{name}.snt").space.lawson == beta
