"""Space files. Expected cores are the magic numbers."""

import pytest

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import usdb, write_interaction
from bayes_sd.formats.orbits import describe
from bayes_sd.formats.spaces import read_space, write_sps
from bayes_sd.shellmodel.nucleus import Nucleus
from bayes_sd.shellmodel.space import PF, SD


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".sps"):
        (tmp_path / f"mine{suffix}").write_text(text)
        return read_space(tmp_path / f"mine{suffix}")

    return read


def test_names_and_snt(tmp_path):
    write_interaction(usdb(), tmp_path / "a.snt")
    assert (read_space("PF"), read_space(tmp_path / "a.snt")) == (PF, SD)
    with pytest.raises(InputError, match="p, sd, pf"):
        read_space("sdpf")


@pytest.mark.parametrize(
    ("text", "orbits", "core"),
    [
        ("iso\n3\n0 2 2.5 2\n1 0 0.5 2\n0.0 2.0 1.5 2\n", "d5/2 s1/2 d3/2", 8),
        ("! one orbit\nISO\n1\n0 3 3.5 3\n", "f7/2", 20),
        ("iso\n3\n1 1 1.5 3\n0 3 2.5 3\n1 1 0.5 3\n", "p3/2 f5/2 p1/2", 28),
        ("iso\n2\n1 2 2.5 4\n0 4 3.5 4\n", "d5/2 g7/2", 50),
        ("iso\n1 ! core = 14\n0 2 1.5 2\n", "d3/2", 14),
    ],
)
def test_sps_keeps_its_order_and_finds_its_core(read, text, orbits, core):
    space = read(text)
    assert (" ".join(map(str, space.orbits)), space.core.protons) == (orbits, core)


def test_nodes_counted_from_one(read):
    with pytest.warns(UserWarning, match="n counted from 1"):
        assert read("iso\n3\n1 2 1.5 2\n1 2 2.5 2\n2 0 0.5 2\n") == SD


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("iso\n3\n0 2 1.5 2\n", "line 2: .*declares 3 orbits but lists 1"),
        ("iso\n1\n0 2 3 2\n", "line 3: .*Write 3/2 as 1.5"),
        ("iso\n1\n0 2 0.5 2\n", "line 3: No orbit"),
        ("pns\n1 1\n0 2 1.5 2\n", "line 2: .*declares 2 orbits but lists 1"),
        ("pnw\n1\n0 2 1.5 2 2\n", "line 1: .*`iso`"),
    ],
)
def test_damaged_sps(read, text, message):
    with pytest.raises(InputError, match=rf"mine\.sps.*{message}"):
        read(text)


SP_FILE = "! above 48Ca\npn\n48 20\n3\n2 1 2\n1 1 3 7\n2 2 1 3\n3 1 4 9\n"
UNEQUAL = "core 20 28, protons 0f7/2, neutrons 1p3/2 0g9/2"


@pytest.mark.parametrize(
    ("text", "suffix", "expected"),
    [
        (SP_FILE, ".sp", UNEQUAL),
        ("t\n4 2\n2\n2 1 1\n1 1 1 1\n2 2 0 1\n", ".sp", "core 2, orbits 0p1/2 1s1/2"),
        ("pn\n100 50\n1\n2 0 1\n1 1 4 7\n", ".sp", "core 50 50, protons , neutrons 0g7/2"),
        ("pns\n1 2\n0 3 3.5 1\n1 1 1.5 1\n0 4 4.5 1\n", ".sps", UNEQUAL),
        ("wpn\n1\n0 2 2.5 1\n0 2 2.5 2\n", ".sps", "core 8, orbits 0d5/2"),
        ("iso\n2\n1 1 0.5 1\n0 4 4.5 1\n", ".sps", "core 38, orbits 1p1/2 0g9/2"),
        ("iso\n1 ! core = 38 40\n0 4 4.5 1\n", ".sps", "core 38 40, protons 0g9/2, neutrons 0g9/2"),
    ],
)
def test_two_parities_and_unequal_kinds(read, tmp_path, text, suffix, expected):
    space = read(text, suffix)
    assert describe(space) == expected
    write_sps(space, tmp_path / "back.sp")
    assert read_space(tmp_path / "back.sp") == space


def test_bigstick_gets_no_unequal_space(read, tmp_path):
    with pytest.raises(InputError, match=r"BIGSTICK cannot run.*a\.sp "):
        write_sps(read(SP_FILE, ".sp"), tmp_path / "a.sps")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3 1 4 9\n", "", "line 4: .*declares 3 orbits but lists 2"),
        ("2 1 2\n", "2 2 2\n", "line 5: .*np nn"),
        ("1 1 3 7", "1 0 3 7", "line 6: .*count from 1"),
        ("pn\n", "iso\n", "line 2: .*`t` or `pn`"),
        ("48 20", "18 20", "out of range"),
    ],
)
def test_damaged_sp(read, old, new, message):
    with pytest.raises(InputError, match=rf"mine\.sp.*{message}"):
        read(SP_FILE.replace(old, new), ".sp")


def test_a_space_is_named_for_its_core_and_not_for_its_file(tmp_path):
    path = tmp_path / "interaction.sps"
    path.write_text("iso\n2 ! core = 28\n1 1 1.5 1\n0 4 4.5 1\n")
    with pytest.raises(InputError, match="outside the 56Ni-core space"):
        read_space(path).valence(Nucleus(8, 8))
