"""Interactions as tables that name their orbits, for editing in a spreadsheet."""

from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.matrix_elements import (
    Contents,
    Form,
    Row,
    mass_scaling,
    omitted,
    require_mev,
    require_whole_last_number,
)
from bayes_sd.formats.orbits import (
    SPACE_OPTION,
    build_space,
    orbit_label,
    parse_orbit,
)
from bayes_sd.formats.tables import parse_energy, read_table
from bayes_sd.formats.text import (
    format_number,
    located,
    parse_integer,
    quote,
    read_lines,
)
from bayes_sd.shellmodel.interaction import Interaction, MassScaling
from bayes_sd.shellmodel.space import SPACES, ValenceSpace
from bayes_sd.shellmodel.terms import TwoBodyTerm, parameter_names, two_body_terms

_COLUMNS = {name: [name.lower()] for name in "abcdJT"} | {"value": ["value", "v"]}
_SETTINGS = ("scaling_a0", "scaling_power", "core_z")


def read_csv(path: Path, option: ValenceSpace | None) -> Contents:
    table = read_table(path, _COLUMNS)
    unit = table.units.get("value", "mev")
    singles: dict[str, float] = {}
    pairs = {}
    for line, cells in table.rows.items():
        with located(path, line):
            name = cells["a"].lower()
            value = parse_energy(cells["value"], "The value", "mev" if name in _SETTINGS else unit)
            if any(cells[column] for column in "bcdJT"):
                pairs[line] = require_mev(value)
            elif name not in _SETTINGS and not name.endswith("/2"):
                raise InputError(
                    f"Column a is {quote(name)}. Write an orbit like d5/2, or scaling_A0, "
                    "scaling_power or core_Z."
                )
            elif singles.setdefault(name, require_mev(value)) != value:
                raise InputError(f"This duplicate contradicts an earlier {name}. Delete one.")
    if (last := max(table.rows)) == len(read_lines(path)):
        require_whole_last_number(path, last, [table.rows[line]["value"] for line in pairs] or [""])

    settings = {name: singles.pop(name) for name in _SETTINGS if name in singles}
    listed = _listed_space(path, list(singles), settings.get("core_z"), option)
    space = listed
    index = {
        label: space.orbits.index(orbit)
        for written, orbit in zip(singles, listed.orbits, strict=True)
        for label in (written, str(orbit))
    }
    rows = []
    for line, value in pairs.items():
        with located(path, line):
            rows.append(Row(line, _parse_term(table.rows[line], index), value))
    energies = [singles[label] for label in sorted(singles, key=index.__getitem__)]
    form = Form(space, False)
    # A table has no count, so only this shows that it is cut off.
    if missing := omitted(form, rows):
        raise InputError(
            f"No row gives {parameter_names(space)[missing[0]]}; {len(missing)} missing in all. "
            "List every element, zeros too, or copy the file again if it is cut off."
        )
    return Contents(form, energies, rows, _scaling(settings))


def csv_lines(interaction: Interaction) -> list[str]:
    space, (mass, power) = interaction.space, interaction.scaling
    values = interaction.values.tolist()
    singles = {"scaling_A0": mass} if power else {}
    singles["scaling_power"] = power
    named = space in SPACES.values()
    if not named:
        singles["core_Z"] = space.core.protons
    singles.update(zip(map(str if named else orbit_label, space.orbits), values, strict=False))
    lines = ["a,b,c,d,J,T,value_MeV", *(f"{name},,,,,,{value}" for name, value in singles.items())]
    for term, value in zip(two_body_terms(space), values[len(space.orbits) :], strict=True):
        orbits = ",".join(str(space.orbits[position]) for position in term[:4])
        lines.append(f"{orbits},{term.j},{term.t},{format_number(value, 4)}")
    return lines


def _listed_space(
    path: Path, labels: list[str], stated_core: float | None, option: ValenceSpace | None
) -> ValenceSpace:
    """The space of the single-particle rows, in their order."""
    core = None if stated_core is None else parse_integer(str(stated_core), "core_Z")
    if labels and all(label[0].isdigit() for label in labels):
        listed = [parse_orbit(label) for label in labels]
        return build_space(listed, listed, None if core is None else [core], path)
    for space in filter(None, (option, *SPACES.values())):
        orbits = {str(orbit): orbit for orbit in space.orbits}
        if orbits.keys() == set(labels):
            listed = [orbits[label] for label in labels]
            return build_space(listed, listed, [space.core.protons if core is None else core], path)
    raise InputError(
        f"The single-particle rows name {quote(' '.join(labels))}, which is not the p, sd or pf "
        f"shell. Add any missing row, write the orbits like 0d5/2, or give {SPACE_OPTION}."
    )


def _parse_term(cells: dict[str, str], index: dict[str, int]) -> TwoBodyTerm:
    for column in "abcd":
        if cells[column].lower() not in index:
            raise InputError(
                f"Column {column} is {quote(cells[column])}. Write one of the orbits that have a "
                f"single-particle row: {', '.join(index)}."
            )
    a, b, c, d = (index[cells[column].lower()] for column in "abcd")
    return TwoBodyTerm(a, b, c, d, parse_integer(cells["J"], "J"), parse_integer(cells["T"], "T"))


def _scaling(settings: dict[str, float]) -> MassScaling | None:
    mass, power = settings.get("scaling_a0"), settings.get("scaling_power")
    if mass is None and power is None:
        return None
    if power is None or (power and mass is None):
        raise InputError("The mass scaling needs both a scaling_A0 and a scaling_power row.")
    return mass_scaling(mass or 0.0, power)
