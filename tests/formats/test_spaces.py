"""Space files. Expected cores are the magic numbers."""

import pytest

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import usdb, write_interaction
from bayes_sd.formats.spaces import read_space
from bayes_sd.shellmodel.space import PF, SD


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "mine.sps").write_text(text)
        return read_space(tmp_path / "mine.sps")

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
        ("pns\n1 1\n0 2 1.5 2\n", "line 1: .*`iso`"),
    ],
)
def test_damaged_sps(read, text, message):
    with pytest.raises(InputError, match=rf"mine\.sps.*{message}"):
        read(text)
