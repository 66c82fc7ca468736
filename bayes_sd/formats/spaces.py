"""Valence spaces by name, or from BIGSTICK's `.sps` and KSHELL's `.snt` files."""

import re
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.interaction_snt import read_snt_space
from bayes_sd.formats.orbits import build_space
from bayes_sd.formats.text import (
    error_at,
    fortran_records,
    located,
    parse_integer,
    parse_number,
    quote,
    read_lines,
    write_lines,
)
from bayes_sd.shellmodel.space import SPACES, Orbit, ValenceSpace

_CORE_COMMENT = re.compile(r"[!#]\s*core\s*=\s*([0-9]{1,3})\b", re.IGNORECASE)


def read_space(name_or_path: str | Path) -> ValenceSpace:
    """`p`, `sd`, `pf`, or a file's orbits in its own order, by which an `.int` numbers them."""
    if named := SPACES.get(str(name_or_path).strip().lower()):
        return named
    path = Path(name_or_path)
    reader = {".sps": _read_sps, ".snt": read_snt_space}.get(path.suffix.lower())
    if reader is None:
        raise InputError(
            f"'{name_or_path}' is not a valence space. Give p, sd, pf, or a .sps or .snt file."
        )
    with located(path):
        return reader(path)


def write_sps(space: ValenceSpace, path: str | Path) -> None:
    """Write the orbits in the order of the `.int` files written for this space."""
    # Equal weights w tell BIGSTICK not to truncate.
    rows = [f"{o.nodes:3d} {o.ell:2d} {o.two_j / 2:4.1f}  1" for o in space.orbits]
    write_lines(Path(path), ["iso", f"{len(rows)}  ! core = {space.core.protons}", *rows])


def _read_sps(path: Path) -> ValenceSpace:
    lines = read_lines(path)
    records = fortran_records(lines)
    if len(records) < 2:
        raise InputError("Expected `iso`, the number of orbits, and a row `n l j w` for each.")
    form, size, *rows = records
    if form.words[0].lower() != "iso":
        raise error_at(
            path,
            form.line,
            f"Expected `iso`, but found {quote(form.words[0])}. Protons and neutrons share their "
            "orbits, so list them once, in the `iso` form.",
        )
    with located(path, size.line):
        count = parse_integer(size.words[0], "The number of orbits")
        if count != len(rows):
            raise InputError(
                f"The file declares {count} orbits but lists {len(rows)}. Correct the count or, "
                "if the file is cut off, copy it again."
            )
    orbits = []
    for row in rows:
        with located(path, row.line):
            nodes, ell, j = row.first(3, "n l j w")
            two_j = 2 * parse_number(j, "j")
            if two_j % 2 != 1:
                raise InputError(f"j is {j}, which is not half-integer. Write 3/2 as 1.5.")
            orbits.append(Orbit(parse_integer(nodes, "n"), parse_integer(ell, "l"), int(two_j)))
    core = _CORE_COMMENT.search("\n".join(lines))
    return build_space(orbits, orbits, [int(core[1])] if core else None, path)
