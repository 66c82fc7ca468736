"""Tables of measured levels."""

import re
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.ground_masses import from_mass_excess, from_name
from bayes_sd.formats.isospin_ranks import ranked_over_all_isospins, require_one_meaning
from bayes_sd.formats.level_checks import check_levels, check_unit
from bayes_sd.formats.measurements import ERROR_COLUMNS, parse_measurement
from bayes_sd.formats.state_columns import (
    NUCLEUS_COLUMNS,
    parse_doubled,
    parse_parity,
    parse_spin,
    rows_with_nuclei,
)
from bayes_sd.formats.tables import Table, read_table
from bayes_sd.formats.text import error_at, format_number, located, place, quote, write_lines
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.shellmodel.counting import require_state
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State, format_parity, format_spin
from bayes_sd.shellmodel.space import ValenceSpace

_COLUMNS = {
    **NUCLEUS_COLUMNS,
    "J": ["j", "spin", "jpi", "jπ"],
    "2J": ["2j", "twoj", "2jpi", "2jπ", "jx2"],
    "T": ["t", "isospin", "isospint", "tisospin"],
    "2T": ["2t", "twot", "tx2"],
    "parity": ["parity", "pi", "π", "paritypi", "parityπ", "piparity", "πparity"],
    "n": ["n"],
    "rank": ["rank"],
    "kind": ["kind"],
    "energy": ["energy", "e"],
    "Ex": ["ex", "excitationenergy"],
    **ERROR_COLUMNS,
    "error": [*ERROR_COLUMNS["error"], "de"],
}
_REQUIRED = [list(NUCLEUS_COLUMNS), ["J", "2J"], ["kind", "Ex"], ["energy", "Ex"]]
_KINDS = {
    "absolute": "absolute",
    "excitation": "excitation",
    "ground": "ground",
    "groundstate": "ground",
    "gs": "ground",
    "massexcess": "mass excess",
}
_ANY_ISOSPIN = "any"


def read_levels(path: str | Path, interaction: Interaction) -> LevelTable:
    """Read a table. `interaction` gives the space, and the scale that energies should have.

    Where it breaks isospin, ranks count over all T, unless the table gives a T in some row.
    One that leaves this open is refused where it matters for a nucleus with N = Z.
    """
    path, space = Path(path), interaction.space
    table = read_table(path, _COLUMNS, _REQUIRED)
    # An energy of either kind needs the column kind. Without it, only Ex says what it is.
    column = "energy" if {"energy", "kind"} <= set(table.columns) else "Ex"
    units = _units(path, table, column)
    rows, isospins = (
        {},
        {own.get(k, "").lower() for own in table.rows.values() for k in ("T", "2T")},
    )
    by_isospin = interaction.conserves_isospin or bool(isospins - {"", _ANY_ISOSPIN})
    for line, nucleus, cells in rows_with_nuclei(path, table, space):
        with located(path, line):
            state = _parse_state(cells, nucleus, interaction, by_isospin=by_isospin)
            rows[line] = state, *_parse_energy(cells, column, units)
    check_unit(path, [energy for _, _, energy, _ in rows.values()], units[0])
    levels, stated = {}, [state for state, *_ in rows.values()]
    if not interaction.conserves_isospin and isospins == {""}:
        for line, state in zip(rows, stated, strict=True):
            with located(path, line):
                require_one_meaning(state, interaction)
    meant = ranked_over_all_isospins(stated, interaction)
    for state, (line, (_, kind, energy, error)) in zip(meant, rows.items(), strict=True):
        with located(path, line):
            if kind == "ground":
                energy, error = from_name(state, interaction)
            elif kind == "mass excess":
                energy, error = from_mass_excess(
                    state, energy, error, interaction, place(path, line)
                )
        levels[line] = Level(
            state, "excitation" if kind == "excitation" else "absolute", energy, error, line
        )
    check_levels(path, levels, interaction)
    return LevelTable(tuple(levels.values()))


def write_levels(table: LevelTable, path: str | Path) -> None:
    """Write a table in MeV. It has a column T only if a rank could be misread without one."""
    with_t = any(
        s.nucleus.lowest_two_t == 0 if s.two_t is None else s.two_t != s.nucleus.lowest_two_t
        for s in table.states
    )
    lines = [f"nucleus,J,{'T,' * with_t}n,kind,energy_MeV,error_MeV"]
    for level in table.levels:
        state = level.state
        spin = format_spin(state.two_j) + format_parity(state.parity) * state.signed
        isospin = f"{_ANY_ISOSPIN if state.two_t is None else format_spin(state.two_t)}," * with_t
        lines.append(
            f"{state.nucleus},{spin},{isospin}{state.rank},{level.kind},"
            f"{format_number(level.energy, 3)},{format_number(level.error, 3)}"
        )
    write_lines(Path(path), lines)


def _units(path: Path, table: Table, column: str) -> tuple[str, str]:
    """The units of the energy and the error, once nothing about them is left to guess."""
    filled = [name for name in ERROR_COLUMNS if any(row.get(name) for row in table.rows.values())]
    energy, *errors = (table.units.get(name, "mev") for name in (column, *filled))
    if len({energy, *errors}) > 1 and not {column, *filled} <= table.units.keys():
        raise error_at(
            path,
            table.header_line,
            "Only one of energy and error states its unit. End both headings in _MeV or _keV.",
        )
    if len(set(errors)) > 1:
        raise error_at(path, table.header_line, "The error columns differ in unit. Use one.")
    return energy, (errors or [energy])[0]


def _parse_energy(
    cells: dict[str, str], column: str, units: tuple[str, str]
) -> tuple[str, float, float]:
    """The kind, and the value and the error as they are written, in MeV."""
    written = cells.get("kind", "excitation")
    if (kind := _KINDS.get(re.sub(r"[\s._-]", "", written.lower()))) is None:
        raise InputError(
            f"The kind is {quote(written)}. Write excitation, ground, mass excess or absolute."
        )
    if kind != "ground":
        return kind, *parse_measurement(cells, column, *units)
    # A ground state's excitation energy, 0, is the only number that says nothing against AME2020.
    if any(re.search("[1-9]", cells.get(name, "")) for name in (column, *ERROR_COLUMNS)):
        raise InputError(
            "A `ground` row takes its mass and its error from AME2020. Leave both empty or, to "
            "give your own, write the kind `mass excess`."
        )
    return kind, 0.0, 0.0


def _parse_state(
    cells: dict[str, str], nucleus: Nucleus, interaction: Interaction, *, by_isospin: bool
) -> State:
    """With `by_isospin`, an empty T is the lowest."""
    space, (two_j, rank, sign) = interaction.space, parse_spin(cells)
    parity = parse_parity([sign, cells.get("parity", "")], nucleus, space)
    two_t = None
    if _ANY_ISOSPIN in (cells.get(name, "").lower() for name in ("T", "2T")):
        if interaction.conserves_isospin:
            raise InputError(
                "T is `any`, so this rank counts over all T, but the interaction conserves "
                "isospin. Give the state's T, and its rank within that."
            )
    elif by_isospin:
        two_t = _parse_isospin(cells, nucleus, space)
    state = space.state(nucleus, two_j, two_t, rank, parity)
    require_state(space, state)
    return state


def _parse_isospin(cells: dict[str, str], nucleus: Nucleus, space: ValenceSpace) -> int | None:
    two_t, lowest = parse_doubled(cells, "T"), nucleus.lowest_two_t
    if two_t is not None and two_t < lowest:
        raise InputError(
            f"T is {format_spin(two_t)}, but every state of {nucleus} has T ≥ |Tz| = "
            f"{format_spin(lowest)}. Correct it, or leave it empty."
        )
    if space.is_symmetric:
        return lowest if two_t is None else two_t
    if two_t not in (None, lowest):
        raise InputError(
            f"The {space} treats protons and neutrons differently, so it has no states of a "
            "higher T. Drop the row, or rank it over all T and write T as `any`."
        )
    return None
