"""Valence spaces by name, or from BIGSTICK's `.sps`, NuShellX's `.sp` and KSHELL's `.snt` files."""

import re
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.interaction_snt import read_snt_space
from bayes_sd.formats.orbits import build_space
from bayes_sd.formats.text import (
    Record,
    error_at,
    fortran_records,
    is_number,
    located,
    parse_integer,
    parse_number,
    quote,
    read_lines,
    write_lines,
)
from bayes_sd.shellmodel.space import SPACES, Orbit, ValenceSpace

_CORE_COMMENT = re.compile(r"[!#]\s*core\s*=\s*([0-9]{1,3}(?:[ ,]+[0-9]{1,3})?)\b", re.IGNORECASE)


def read_space(name_or_path: str | Path) -> ValenceSpace:
    """`p`, `sd`, `pf`, or a file's orbits in its own order, by which an `.int` numbers them."""
    if named := SPACES.get(str(name_or_path).strip().lower()):
        return named
    path = Path(name_or_path)
    reader = {".sps": _read_sps, ".sp": _read_sp, ".snt": read_snt_space}.get(path.suffix.lower())
    if reader is None:
        raise InputError(
            f"'{name_or_path}' is not a valence space. Give p, sd, pf, or a .sps, .sp or .snt file."
        )
    with located(path):
        return reader(path)


def orbit_file(space: ValenceSpace, stem: Path) -> Path:
    """Where the orbits of an `.int` go. BIGSTICK cannot run unequal spaces, and NuShellX can."""
    return stem.with_suffix(".sps" if space.whole.is_symmetric else ".sp")


def write_sps(space: ValenceSpace, path: str | Path) -> None:
    """Write the orbits in the order of the `.int` files written for this space: for BIGSTICK or,
    if the name ends in `.sp`, for NuShellX."""
    path, core = Path(path), space.core
    if path.suffix.lower() == ".sp":
        orbits = space.proton_orbits + space.neutron_orbits
        protons, neutrons = map(len, space.by_kind)
        rows = [f"{at} {o.nodes + 1} {o.ell} {o.two_j}" for at, o in enumerate(orbits, 1)]
        header = ["pn", f"{core.mass} {core.protons}", str(len(rows)), f"2 {protons} {neutrons}"]
    elif space.whole.is_symmetric:
        # Equal weights w tell BIGSTICK not to truncate.
        rows = [f"{o.nodes:3d} {o.ell:2d} {o.two_j / 2:4.1f}  1" for o in space.orbits]
        header = ["iso", f"{len(rows)}  ! core = {core.protons}"]
    else:
        raise InputError(
            f"Protons and neutrons have different orbits or cores in the {space.name} space, "
            f"which BIGSTICK cannot run. Write {path.with_suffix('.sp')} for NuShellX."
        )
    write_lines(path, header + rows)


def _read_sps(path: Path) -> ValenceSpace:
    lines = read_lines(path)
    records = fortran_records(lines)
    if len(records) < 2:
        raise InputError("Expected `iso`, the number of orbits, and a row `n l j w` for each.")
    form, size, *rows = records
    lists_kinds = _lists_kinds(path, form, {"iso": False, "pns": True, "wpn": True})
    with located(path, size.line):
        has_two = lists_kinds and len(size.words) > 1 and is_number(size.words[1])
        protons, neutrons = (parse_integer(size.words[k], "The count") for k in (0, has_two))
        _check_count(protons + neutrons * lists_kinds, rows)
    orbits = []
    for row in rows:
        with located(path, row.line):
            nodes, ell, j = row.first(3, "n l j w")
            two_j = 2 * parse_number(j, "j")
            if two_j % 2 != 1:
                raise InputError(f"j is {j}, which is not half-integer. Write 3/2 as 1.5.")
            orbits.append(Orbit(parse_integer(nodes, "n"), parse_integer(ell, "l"), int(two_j)))
    stated = _CORE_COMMENT.search("\n".join(lines))
    core = list(map(int, re.split("[ ,]+", stated[1]))) if stated else None
    return build_space(orbits[:protons], orbits[protons * lists_kinds :], core, path)


def _read_sp(path: Path) -> ValenceSpace:
    records = fortran_records(read_lines(path))
    if len(records) < 5:
        raise InputError(
            "Expected `t` or `pn`, the core's `A Z`, the number of orbits, the sizes of their "
            "groups, and a row `index n l 2j` for each."
        )
    form, core, size, groups, *rows = records
    lists_kinds = _lists_kinds(path, form, {"t": False, "pn": True})
    with located(path, core.line):
        mass, charge = core.integers("A Z")
    with located(path, size.line):
        _check_count(size.integers("count")[0], rows)
    protons = len(rows)
    if lists_kinds:
        with located(path, groups.line):
            count, *sizes = (parse_integer(word, "A group's size") for word in groups.words)
            if count % 2 or count != len(sizes) or sum(sizes) != len(rows) or min(sizes) < 0:
                raise InputError("Expected `2 np nn`: the numbers of proton and neutron orbits.")
            protons = sum(sizes[: count // 2])
    orbits = []
    for number, row in enumerate(rows, 1):
        with located(path, row.line):
            index, n, ell, two_j = row.integers("index n l 2j")
            if index != number or n < 1:
                raise InputError(f"Expected orbit {number}. Both the index and n count from 1.")
            orbits.append(Orbit(n - 1, ell, two_j))
    neutrons = orbits[protons * lists_kinds :]
    return build_space(orbits[:protons], neutrons, (charge, mass - charge), path)


def _lists_kinds(path: Path, record: Record, forms: dict[str, bool]) -> bool:
    """Whether the neutrons' orbits follow the protons', by the file's first word."""
    if (word := record.words[0].lower()) not in forms:
        expected = " or ".join(f"`{form}`" for form in forms)
        raise error_at(path, record.line, f"Expected {expected}, but found {quote(word)}.")
    return forms[word]


def _check_count(declared: int, rows: list[Record]) -> None:
    if declared != len(rows):
        raise InputError(
            f"The file declares {declared} orbits but lists {len(rows)}. Correct the count or, "
            "if the file is cut off, copy it again."
        )
