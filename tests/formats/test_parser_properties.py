"""Whatever is written reads back, and a damaged file gives a result or an `InputError`."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import read_interaction, usdb, write_interaction
from bayes_sd.formats.level_tables import read_levels, write_levels
from bayes_sd.formats.spaces import read_space, write_sps
from bayes_sd.formats.strength_tables import read_strengths
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.shellmodel.interaction import NO_SCALING, Interaction, MassScaling
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import PF, SD, Orbit, P, ValenceSpace
from bayes_sd.shellmodel.terms import parameter_names

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=40)
SUFFIXES = [".csv", ".int", ".snt"]
SDG = (Orbit(0, 4, 7), Orbit(1, 2, 5), Orbit(1, 2, 3), Orbit(2, 0, 1))

spaces = st.sampled_from([P, SD, PF]) | st.builds(
    ValenceSpace.symmetric,
    st.sampled_from([SDG, PF.orbits]).flatmap(
        lambda shell: st.lists(st.sampled_from(shell), min_size=1, max_size=3, unique=True).map(
            tuple
        )
    ),
    st.sampled_from([20, 28, 50]),
)
scalings = st.just(NO_SCALING) | st.builds(
    MassScaling, st.integers(4, 100).map(float), st.floats(0.1, 1)
)
insertions = st.sampled_from(
    ["", "\n", " ", *'-.,;"!#/0179e()±_+', "nan", "1e999", "1e300", "99999999999", "²", "٣", "\t"]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.mark.parametrize("suffix", SUFFIXES)
@SEEDED
@given(space=spaces, scaling=scalings, seed=st.integers(0, 2**32))
def test_interactions_round_trip(folder, suffix, space, scaling, seed):
    values = np.random.default_rng(seed).normal(0, 3, len(parameter_names(space)))
    write_interaction(Interaction(space, values, scaling), folder / f"a{suffix}")
    back = read_interaction(folder / f"a{suffix}")
    assert (back.space, back.scaling) == (space, scaling)
    assert back.values == pytest.approx(values, rel=0, abs=1e-9 if suffix == ".snt" else 0)


@SEEDED
@given(space=spaces)
def test_spaces_round_trip(folder, space):
    write_sps(space, folder / "a.sps")
    assert read_space(folder / "a.sps") == space


@SEEDED
@given(
    rows=st.dictionaries(
        st.tuples(st.integers(0, 4), st.integers(0, 2), st.integers(2, 5)),
        st.tuples(st.floats(0.01, 30), st.floats(0, 1)),
    ),
    delimiter=st.sampled_from(",;\t"),
)
def test_levels_round_trip_with_any_separator(folder, rows, delimiter):
    nucleus = Nucleus(12, 12)
    levels = [Level(State(nucleus, 0, 0, 1, +1), "absolute", -87.104, 0.0)]
    levels += [
        Level(State(nucleus, 2 * j, 2 * t, rank, +1), "excitation", *measured)
        for (j, t, rank), measured in rows.items()
    ]
    path = folder / "levels.csv"
    write_levels(LevelTable(tuple(levels)), path)
    if delimiter != ",":
        path.write_text(path.read_text().replace(",", delimiter).replace(".", ","))
    assert read_levels(path, usdb()).levels == tuple(levels)


@pytest.mark.parametrize("suffix", SUFFIXES)
@SEEDED
@given(lost=st.integers(2, 12) | st.integers(2, 1500))
def test_a_cut_off_file_is_refused(folder, suffix, lost):
    path = folder / f"cut{suffix}"
    write_interaction(usdb(), path)
    path.write_text(path.read_text()[:-lost])
    with pytest.raises(InputError):
        read_interaction(path)


@pytest.mark.parametrize("name", ["a.csv", "a.int", "a.snt", "a.sps", "levels.csv", "b.csv"])
@settings(SEEDED, max_examples=100)
@given(edits=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 4), insertions), max_size=3))
def test_damage_gives_no_traceback(folder, name, edits):
    path = folder / name
    if name == "a.sps":
        write_sps(SD, path)
        read = read_space
    elif name == "levels.csv":
        path.write_text("nucleus,J,T,n,kind,energy,error\n19O,5/2+,1.5,1,absolute,-16.143,0.003\n")
        read = lambda path: read_levels(path, usdb())  # noqa: E731
    elif name == "b.csv":
        path.write_text("observable,Z,A,2Ji,Jf,value\nBE2,10,20,4_1,0_1,65.5(32)\nQ,,,4_1,,2(+2-1)")
        read = lambda path: read_strengths(path, usdb())  # noqa: E731
    else:
        write_interaction(Interaction(P, np.arange(17.0), MassScaling(6.0, 0.3)), path)
        read = read_interaction
    text = path.read_text()
    for position, removed, inserted in edits:
        start = position % len(text)
        text = text[:start] + inserted + text[start + removed :]
    path.write_text(text, encoding="utf-8")
    with suppress(InputError):
        read(path)
