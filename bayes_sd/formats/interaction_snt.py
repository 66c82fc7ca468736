"""KSHELL's `.snt` files: orbits, one-body rows and proton-neutron two-body rows."""

from collections.abc import Iterator
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.matrix_elements import (
    Contents,
    Row,
    check_count,
    mass_scaling,
    parse_rows,
    require_mev,
)
from bayes_sd.formats.orbits import build_space, orbit_label, result_space
from bayes_sd.formats.proton_neutron import from_proton_neutron, to_proton_neutron
from bayes_sd.formats.text import (
    Record,
    error_at,
    fortran_records,
    located,
    parse_integer,
    parse_number,
    read_lines,
)
from bayes_sd.shellmodel.interaction import NO_SCALING, Interaction, MassScaling
from bayes_sd.shellmodel.space import Orbit, ValenceSpace
from bayes_sd.shellmodel.terms import TwoBodyTerm

_SYMMETRY = "Protons and neutrons need the same core and orbits, so that isospin is conserved."


def read_snt_space(path: Path) -> ValenceSpace:
    return _read_orbits(path, iter(fortran_records(read_lines(path))))[0]


def read_snt(path: Path, option: ValenceSpace | None) -> Contents:
    lines = read_lines(path)
    records = iter(fortran_records(lines))
    stated, listed = _read_orbits(path, records)
    space = result_space(stated, option)
    n = len(space.orbits)
    index = [space.orbits.index(orbit) + n * (at >= n) for at, orbit in enumerate(listed)]
    energies = _read_energies(path, records, index)

    header = _next(records, "the two-body rows")
    with located(path, header.line):
        count, scaling = _two_body_header(header)
    rows = parse_rows(path, lines, list(records), "a b c d J V")
    check_count(path, header.line, count, len(rows))
    renumbered = []
    for line, term, value in rows:
        with located(path, line):
            a, b, c, d = (_position(index, orbit + 1) for orbit in term[:4])
        renumbered.append(Row(line, TwoBodyTerm(a, b, c, d, term.j, 1), value))
    values = from_proton_neutron(path, space, energies, renumbered, normalised=True)
    return Contents(space, values, scaling)


def snt_lines(interaction: Interaction) -> list[str]:
    space, n = interaction.space, len(interaction.space.orbits)
    # KSHELL reads A0 as an integer, so the elements are moved to the nearest one.
    mass, power = round(interaction.scaling.reference_mass), interaction.scaling.power
    values = interaction.values * interaction.mass_factors(mass)
    elements = to_proton_neutron(space, values)
    lines = ["! model space", f"{n:4d}{n:4d}{space.core.protons:4d}{space.core.neutrons:4d}"]
    lines += [
        f"{at + 1:4d}{orbit.nodes:4d}{orbit.ell:4d}{orbit.two_j:4d}{2 * (at // n) - 1:4d}"
        f"  ! {'pn'[at // n]} {orbit_label(orbit)}"
        for at, orbit in enumerate(2 * space.orbits)
    ]
    lines += ["! single-particle energies in MeV", f"{2 * n:4d}   0"]
    lines += [f"{at + 1:4d}{at + 1:4d} {values[at % n]:16.10f}" for at in range(2 * n)]
    lines += ["! two-body elements in MeV"]
    lines += [f"{len(elements):4d}   " + (f"1  {mass}  {-power}" if power else "0")]
    lines += [
        "".join(f"{orbit + 1:4d}" for orbit in orbits) + f"{j:5d} {value:16.10f}"
        for (*orbits, j), value in elements.items()
    ]
    return lines


def _next(records: Iterator[Record], expected: str) -> Record:
    record = next(records, None)
    if record is None:
        raise InputError(f"The file is cut off before {expected}. Copy it again.")
    return record


def _integers(record: Record, layout: str) -> list[int]:
    labels = layout.split()
    return list(map(parse_integer, record.first(len(labels), layout), labels))


def _position(index: list[int], number: int) -> int:
    if not 1 <= number <= len(index):
        raise InputError(
            f"There is no orbit {number}: the file lists {len(index)}. Correct the row."
        )
    return index[number - 1]


def _read_orbits(path: Path, records: Iterator[Record]) -> tuple[ValenceSpace, list[Orbit]]:
    """The space in the protons' order, and all the orbits as listed."""
    header = _next(records, "the model space")
    with located(path, header.line):
        n, neutron_orbits, core, neutron_core = _integers(header, "np nn Zcore Ncore")
        if (n, core) != (neutron_orbits, neutron_core):
            raise InputError(_SYMMETRY)
    orbits = []
    for at in range(2 * n):
        record = _next(records, "the end of the orbits")
        with located(path, record.line):
            number, nodes, ell, two_j, two_tz = _integers(record, "index n l 2j 2tz")
            if (number, two_tz) != (at + 1, 2 * (at // n) - 1):
                raise InputError(
                    f"Expected orbit {at + 1} with 2tz = {2 * (at // n) - 1}. Number the orbits "
                    "from 1, protons first."
                )
            orbits.append(Orbit(nodes, ell, two_j))
    if set(orbits[:n]) != set(orbits[n:]):
        raise error_at(path, header.line, _SYMMETRY)
    return build_space(orbits[:n], core, path), orbits


def _read_energies(path: Path, records: Iterator[Record], index: list[int]) -> list[float]:
    header = _next(records, "the one-body rows")
    with located(path, header.line):
        count, method = _integers(header, "count method")
        if method != 0:
            raise InputError(f"One-body method {method} is not supported. Give method 0.")
    energies: dict[int, float] = {}
    for _ in range(count):
        record = _next(records, "the end of the one-body rows")
        with located(path, record.line):
            *numbers, word = record.first(3, "i j e")
            bra, ket = (_position(index, parse_integer(text, "The orbit")) for text in numbers)
            energy = require_mev(parse_number(word, "The energy"))
            if bra != ket and energy:
                raise InputError("One-body rows must have i = j. Check the row, and their count.")
            if bra == ket and energies.setdefault(bra, energy) != energy:
                raise InputError("This duplicate contradicts an earlier row. Delete the wrong one.")
    return [energies.get(position, 0.0) for position in range(len(index))]


def _two_body_header(header: Record) -> tuple[int, MassScaling]:
    count, method = _integers(header, "count method")
    if method == 0:
        return count, NO_SCALING
    if method != 1:
        raise InputError(
            f"Two-body method {method} is not supported. Give 0 (no scaling) or 1 (mass scaling), "
            "and check the count of one-body rows."
        )
    *_, mass, power = header.first(4, "count 1 A0 power")
    # KSHELL's factor is (A/A0)^power, the inverse of ours.
    return count, mass_scaling(parse_number(mass, "A0"), -parse_number(power, "The power"))
