"""A list of observables, checked and turned into the work that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.observables.measured import Measurements
from bayes_sd.quantities.composite import Composite
from bayes_sd.quantities.constants import FROM_SD_SHELL, Constant, Constants, ConstantValues
from bayes_sd.quantities.kinds import (
    Energy,
    MatrixElement,
    Observable,
    completed,
    composites,
    leaves,
    operators_of,
)
from bayes_sd.quantities.labels import Ground, Label, Resolution, resolve
from bayes_sd.quantities.names import parse_observable
from bayes_sd.quantities.setting import Setting
from bayes_sd.quantities.solution import Solution
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import PF, SD
from bayes_sd.shellmodel.transitions.targets import Isobars, Link, Solved, isobar_groups
from bayes_sd.tasks import Runner

Observables = str | Observable | Sequence[str | Observable]

ISLAND_OF_INVERSION = frozenset(Nucleus(z, n) for z in (10, 11, 12) for n in (19, 20))
_SHORE = frozenset(map(Nucleus.from_name, ("27F", "28F", "29F", "28Ne", "29Na")))
"""Intruders mix strongly into their low states."""
_G_ORBIT_FROM = 36


@dataclass(frozen=True, eq=False)
class Request:
    """Observables whose states exist and whose transitions are allowed, resolved at `centre`."""

    observables: Sequence[Observable]
    centre: Interaction
    constants: Constants
    ground_states: Mapping[Nucleus, State]
    resolution: Resolution
    groups: Sequence[Isobars]
    error_scales: Mapping[str, ConstantValues] = field(default_factory=dict)
    """By operator, those of the theory error that its amplitudes will be given."""

    @classmethod
    def prepare(
        cls,
        asked: Observables,
        centre: Interaction,
        constants: Constants,
        ground_states: Mapping[Nucleus, State],
        runner: Runner,
        measurements: Measurements | None = None,
        axes: Floats | None = None,
    ) -> Self:
        observables = parsed(asked)
        if not observables:
            raise InputError("No observable is named. Give at least one, like Ex(28Si, 2_1).")
        for observable in observables:
            for label in observable.labels:
                try:
                    label.require_exists(centre.space)
                except InputError as error:
                    raise InputError(f"{observable.name}: {error}") from None
        for element in _with_links(observables):
            element.require_allowed(centre.space)
        tables = measurements or Measurements()
        setting = Setting(centre, constants, ground_states, runner, tables, axes)
        observables = [completed(observable, setting) for observable in observables]
        labels = [label for observable in observables for label in observable.labels]
        resolution = resolve(labels, centre, ground_states, runner)
        groups = isobar_groups(resolution.states.values(), _links(observables, resolution))
        return cls(observables, centre, constants, ground_states, resolution, groups)

    def solution(
        self, solved: Mapping[Isobars, Solved], points: Floats, exact: Sequence[Isobars] = ()
    ) -> Solution:
        """The `exact` groups were solved exactly at all the points."""
        rows = dict.fromkeys(exact, range(len(points)))
        return Solution(self.centre.space, self.resolution.states, solved, points, exact_rows=rows)

    def states(self, observable: Observable) -> dict[Label, State]:
        return {label: self.resolution.states[label] for label in observable.labels}

    def groups_of(self, observables: Sequence[Observable]) -> list[Isobars]:
        """What these alone need, with all the links between the same two states, since their
        relative signs count."""
        pairs = {frozenset(link[:2]) for link in _links(observables, self.resolution)}
        links = [x for group in self.groups for x in group.links if frozenset(x[:2]) in pairs]
        states = [state for each in observables for state in self.states(each).values()]
        return isobar_groups(states, links)

    def constants_used(self, observable: Observable) -> dict[str, Constant]:
        """By name. Where two parts differ in a default, the later one is named with its part."""
        used: dict[str, Constant] = {}
        for element, operator in operators_of(observable):
            for name, constant in self.constants.used(operator.constants).items():
                clashes = used.get(name, constant) != constant
                used[f"{name} in {element.name}" if clashes else name] = constant
        return used

    def remarks(self, observable: Observable, solution: Solution) -> list[str]:
        """Those that its composite terms make, and which defaults come from another shell."""
        own = (each.remarks(solution, self.constants.values) for each in composites(observable))
        remarks = [text for texts in own for text in texts]
        defaults = [
            name
            for name, constant in self.constants_used(observable).items()
            if name in FROM_SD_SHELL and name not in self.constants.values and constant.value != 1
        ]
        if defaults and self.centre.space.whole != SD:
            remarks.append(f"sd-shell {' and '.join(defaults)}")
        return list(dict.fromkeys(remarks))

    def notes(self, observable: Observable, solution: Solution) -> list[str]:
        """What the result rests on."""
        own = (each.notes(solution, self.constants.values) for each in composites(observable))
        notes = list(dict.fromkeys(text for texts in own for text in texts))
        for label, state in self.states(observable).items():
            if isinstance(label, Ground):
                measured = label not in self.resolution.neighbours
                source = "measured ground state" if measured else "model's lowest state"
                notes.append(f"Counts from {state}, the {source}.")
            elif label.two_t is None and (
                state.rank != label.rank or state.two_t not in (None, state.nucleus.lowest_two_t)
            ):
                notes.append(f"{label} is {state.label}.")
        if used := self.constants_used(observable):
            listed = (f"{k} = {c}{' fm' * (k.split()[0] == 'b')}" for k, c in used.items())
            notes.append(f"Constants: {', '.join(listed)}.")
        return notes

    def warnings(self, observable: Observable) -> list[str]:
        """Why the result may be far from nature."""
        space = self.centre.space.whole
        nuclei = {label.nucleus for label in observable.labels}
        warnings = [
            f"{nucleus} lies {'beside' if nucleus in _SHORE else 'in'} the island of inversion, "
            "where pf-shell intruders come low and the sd space is known to fail. No error bar "
            "here covers that."
            for nucleus in sorted(nuclei & (ISLAND_OF_INVERSION | _SHORE))
            if space == SD
        ]
        if space != PF:
            return warnings
        return warnings + [
            f"{nucleus} lies toward {'N' if nucleus.neutrons >= nucleus.protons else 'Z'} = 40, "
            "where the g9/2 orbit comes low, and the pf space lacks it. No error bar here covers "
            "that."
            for nucleus in sorted(nuclei)
            if max(nucleus.protons, nucleus.neutrons) >= _G_ORBIT_FROM
        ]


def listed(asked: Observables) -> list[str | Observable]:
    """As a list, which unlike a generator can be read twice."""
    return [asked] if isinstance(asked, str | Observable) else list(asked)


def parsed(asked: Observables) -> list[Observable]:
    return [parse_observable(each) if isinstance(each, str) else each for each in listed(asked)]


def _links(observables: Sequence[Observable], resolution: Resolution) -> list[Link]:
    return [link for each in _with_links(observables) for link in each.links(resolution.states)]


def _with_links(observables: Sequence[Observable]) -> list[MatrixElement | Composite]:
    return [leaf for o in observables for leaf in leaves(o) if not isinstance(leaf, Energy)]
