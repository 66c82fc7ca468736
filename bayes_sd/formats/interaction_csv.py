"""Interactions as tables that name their orbits, for editing in a spreadsheet."""

from dataclasses import astuple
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
from bayes_sd.shellmodel.space import KINDS, SPACES, ValenceSpace
from bayes_sd.shellmodel.terms import TwoBodyTerm, parameter_names, proton_neutron_names

_COLUMNS = {name: [name.lower()] for name in "abcdJT"} | {"value": ["value", "v"]}
_SETTINGS = ("scaling_a0", "scaling_power", "core_z", "core_n")
_KINDS = "p:", "n:"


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
                    "scaling_power, core_Z or core_N."
                )
            elif singles.setdefault(name, require_mev(value)) != value:
                raise InputError(f"This duplicate contradicts an earlier {name}. Delete one.")
    if (last := max(table.rows)) == len(read_lines(path)):
        require_whole_last_number(path, last, [table.rows[line]["value"] for line in pairs] or [""])

    settings = {name: singles.pop(name) for name in _SETTINGS if name in singles}
    if not singles:
        raise InputError("The table has no single-particle rows. Add one for each orbit.")
    # Protons first, as the form numbers them.
    labels = sorted(singles, key=lambda label: label.startswith("n:"))
    form = _listed_form(path, labels, settings, option)
    index = {label: at for own in (labels, _labels(form)) for at, label in enumerate(own)}
    rows = []
    for line, value in pairs.items():
        with located(path, line):
            rows.append(Row(line, _parse_term(table.rows[line], index, form), value))
    # A table has no count, so only this shows that it is cut off.
    if missing := omitted(form, rows):
        names = (proton_neutron_names if form.proton_neutron else parameter_names)(form.space)
        raise InputError(
            f"No row gives {names[missing[0]]}; {len(missing)} missing in all. "
            "List every element, zeros too, or copy the file again if it is cut off."
        )
    return Contents(form, [singles[label] for label in labels], rows, _scaling(settings))


def csv_lines(interaction: Interaction) -> list[str]:
    space, (mass, power) = interaction.space.whole, interaction.scaling
    form, values = Form(space, interaction.proton_neutron), interaction.values.tolist()
    singles = {"scaling_A0": mass} if power else {}
    singles["scaling_power"] = power
    named = space in SPACES.values()
    if not named:
        singles["core_Z"] = space.core.protons
    if not named and form.proton_neutron:
        singles["core_N"] = space.core.neutrons
    singles.update(zip(_labels(form, with_nodes=not named), values, strict=False))
    lines = ["a,b,c,d,J,T,value_MeV", *(f"{name},,,,,,{value}" for name, value in singles.items())]
    labels = _labels(form)
    for term, value in zip(form.terms, values[len(labels) :], strict=True):
        orbits = ",".join(labels[position] for position in term[:4])
        isospin = "" if form.proton_neutron else term.t
        lines.append(f"{orbits},{term.j},{isospin},{format_number(value, 4)}")
    return lines


def _labels(form: Form, *, with_nodes: bool = False) -> list[str]:
    name = orbit_label if with_nodes else str
    return [_KINDS[kind] * form.proton_neutron + name(orbit) for kind, orbit in form.orbits]


def _listed_form(
    path: Path, labels: list[str], settings: dict[str, float], option: ValenceSpace | None
) -> Form:
    """That of the single-particle rows, with the orbits in their order."""
    core = [parse_integer(str(settings[key]), key) for key in _SETTINGS[2:] if key in settings]
    if "core_n" in settings and "core_z" not in settings:
        raise InputError("The table has a core_N row. Add one for core_Z.")
    has_kinds = all(label.startswith(_KINDS) for label in labels)
    kinds = [
        [label[2:] for label in labels if label.startswith(kind)] if has_kinds else labels
        for kind in _KINDS
    ]
    if all(label[:1].isdigit() for own in kinds for label in own):
        protons, neutrons = ([parse_orbit(label) for label in own] for own in kinds)
        return Form(build_space(protons, neutrons, core or None, path), has_kinds)
    for space in filter(None, (option, *SPACES.values())):
        known = [{str(orbit): orbit for orbit in orbits} for orbits in space.by_kind]
        if list(map(set, known)) == list(map(set, kinds)):
            protons, neutrons = ([known[k][label] for label in kinds[k]] for k in KINDS)
            return Form(
                build_space(protons, neutrons, core or astuple(space.core), path), has_kinds
            )
    raise InputError(
        f"The single-particle rows name {quote(' '.join(labels))}, which is not the p, sd or pf "
        f"shell. Add any missing row, write the orbits like 0d5/2, or give {SPACE_OPTION}."
    )


def _parse_term(cells: dict[str, str], index: dict[str, int], form: Form) -> TwoBodyTerm:
    for column in "abcd":
        if cells[column].lower() not in index:
            raise InputError(
                f"Column {column} is {quote(cells[column])}. Write one of the orbits that have a "
                f"single-particle row: {', '.join(index)}."
            )
    if form.proton_neutron and cells["T"]:
        raise InputError("A row that names protons and neutrons has no T. Leave that cell empty.")
    a, b, c, d = (index[cells[column].lower()] for column in "abcd")
    t = 1 if form.proton_neutron else parse_integer(cells["T"], "T")
    return TwoBodyTerm(a, b, c, d, parse_integer(cells["J"], "J"), t)


def _scaling(settings: dict[str, float]) -> MassScaling | None:
    mass, power = settings.get("scaling_a0"), settings.get("scaling_power")
    if mass is None and power is None:
        return None
    if power is None or (power and mass is None):
        raise InputError("The mass scaling needs both a scaling_A0 and a scaling_power row.")
    return mass_scaling(mass or 0.0, power)
