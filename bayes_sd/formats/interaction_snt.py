"""KSHELL's `.snt` files: orbits, one-body rows and proton-neutron two-body rows."""

from collections.abc import Iterator
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.matrix_elements import (
    Contents,
    Form,
    check_count,
    mass_scaling,
    parse_rows,
    require_mev,
)
from bayes_sd.formats.orbits import build_space, orbit_label
from bayes_sd.formats.text import (
    Record,
    error_at,
    fortran_records,
    located,
    parse_integer,
    parse_number,
    read_lines,
)
from bayes_sd.quantities.one_mass import only_mass
from bayes_sd.shellmodel.interaction import NO_SCALING, Interaction, MassScaling
from bayes_sd.shellmodel.space import Orbit, ValenceSpace


def read_snt_space(path: Path) -> ValenceSpace:
    return _read_orbits(path, iter(fortran_records(read_lines(path))))


def read_snt(path: Path, _: ValenceSpace | None) -> Contents:
    lines = read_lines(path)
    records = iter(fortran_records(lines))
    form = Form(_read_orbits(path, records), proton_neutron=True)
    size = len(form.orbits)
    energies = _read_energies(path, records, size)
    header = _next(records, "the two-body rows")
    with located(path, header.line):
        count, scaling = _two_body_header(header)
    rows = parse_rows(path, lines, list(records), "a b c d J V")
    check_count(path, header.line, count, len(rows))
    for row in rows:
        if max(row.term[:4]) >= size:
            raise error_at(path, row.line, _no_orbit(max(row.term[:4]) + 1, size))
    return Contents(form, energies, rows, scaling)


def snt_lines(interaction: Interaction) -> list[str]:
    space = interaction.space
    form = Form(space, proton_neutron=True)
    # KSHELL reads A0 as an integer, so the elements are moved to the nearest one.
    mass, power = round(interaction.scaling.reference_mass), interaction.scaling.power
    values, size = interaction.elements(only_mass(interaction) or mass), len(form.orbits)
    sizes = (*map(len, space.by_kind), space.core.protons, space.core.neutrons)
    lines = ["! model space", "".join(f"{number:4d}" for number in sizes)]
    lines += [
        f"{at:4d}{orbit.nodes:4d}{orbit.ell:4d}{orbit.two_j:4d}{2 * kind - 1:4d}"
        f"  ! {'pn'[kind]} {orbit_label(orbit)}"
        for at, (kind, orbit) in enumerate(form.orbits, 1)
    ]
    lines += ["! single-particle energies in MeV", f"{size:4d}   0"]
    lines += [f"{at:4d}{at:4d} {value:16.10f}" for at, value in enumerate(values[:size], 1)]
    lines += ["! two-body elements in MeV"]
    lines += [f"{len(values) - size:4d}   " + (f"1  {mass}  {-power}" if power else "0")]
    lines += [
        "".join(f"{orbit + 1:4d}" for orbit in term[:4]) + f"{term.j:5d} {value:16.10f}"
        for term, value in zip(form.terms, values[size:], strict=True)
    ]
    return lines


def _next(records: Iterator[Record], expected: str) -> Record:
    record = next(records, None)
    if record is None:
        raise InputError(f"The file is cut off before {expected}. Copy it again.")
    return record


def _no_orbit(number: int, size: int) -> str:
    return f"There is no orbit {number}: the file lists {size}. Correct the row."


def _read_orbits(path: Path, records: Iterator[Record]) -> ValenceSpace:
    header = _next(records, "the model space")
    with located(path, header.line):
        protons, neutrons, *core = header.integers("np nn Zcore Ncore")
        if min(protons, neutrons, *core) < 0:
            raise InputError(
                "The header has a negative number. A space of holes, which KSHELL marks with a "
                "negative core, is not read: give the interaction between particles."
            )
    orbits = []
    for at in range(protons + neutrons):
        record = _next(records, "the end of the orbits")
        with located(path, record.line):
            number, nodes, ell, two_j, two_tz = record.integers("index n l 2j 2tz")
            if (number, two_tz) != (at + 1, expected := -1 if at < protons else 1):
                raise InputError(
                    f"Expected orbit {at + 1} with 2tz = {expected}. Number the orbits from 1, "
                    "protons first."
                )
            orbits.append(Orbit(nodes, ell, two_j))
    return build_space(orbits[:protons], orbits[protons:], core, path)


def _read_energies(path: Path, records: Iterator[Record], size: int) -> list[float]:
    header = _next(records, "the one-body rows")
    with located(path, header.line):
        count, method = header.integers("count method")
        # Method 1 only adds ħω to the header.
        if method not in (0, 1):
            raise InputError(f"One-body method {method} is not supported. Give method 0 or 1.")
    energies: dict[int, float] = {}
    for _ in range(count):
        record = _next(records, "the end of the one-body rows")
        with located(path, record.line):
            *numbers, word = record.first(3, "i j e")
            bra, ket = (parse_integer(text, "The orbit") for text in numbers)
            for number in {bra, ket}.difference(range(1, size + 1)):
                raise InputError(_no_orbit(number, size))
            energy = require_mev(parse_number(word, "The energy"))
            if bra != ket and energy:
                raise InputError(
                    "One-body rows must have i = j: terms between two orbits are not supported. "
                    "Check the row, and their count."
                )
            if bra == ket and energies.setdefault(bra, energy) != energy:
                raise InputError("This duplicate contradicts an earlier row. Delete the wrong one.")
    return [energies.get(position, 0.0) for position in range(1, size + 1)]


def _two_body_header(header: Record) -> tuple[int, MassScaling]:
    count, method = header.integers("count method")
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
