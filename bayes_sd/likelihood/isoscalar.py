"""The part of an interaction that conserves isospin, and fits that hold most of the rest."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.shellmodel.interaction import NO_SCALING, Combinations, Interaction
from bayes_sd.shellmodel.space import ValenceSpace
from bayes_sd.shellmodel.terms import proton_neutron_terms, to_proton_neutron


def isoscalar_values(space: ValenceSpace, elements: Floats) -> Floats:
    """From the proton-neutron form to the isospin form: a T = 1 element is the mean of its pp, nn
    and pn values, and a single-particle energy that of the proton's and the neutron's."""
    weights, matrix = term_counts(space), to_proton_neutron(space)
    return (weights * elements) @ matrix / (weights @ matrix.power(2))


def term_counts(space: ValenceSpace) -> Floats:
    """2 for each term of the proton-neutron form that stands for its Hermitian partner too."""
    counts = [1 + ((a, b) != (c, d)) for _, a, b, c, d, _ in proton_neutron_terms(space)]
    return np.r_[np.ones(sum(map(len, space.by_kind))), counts]


def in_proton_neutron_form(interaction: Interaction) -> Interaction:
    """The same H, whose parameters are the terms of that form."""
    values = replace(interaction, fixed=(), scaling=NO_SCALING).elements(1)
    return replace(interaction, values=values, proton_neutron=True, combinations=None)


def with_isoscalar_parameters(interaction: Interaction) -> Interaction:
    """The same H, with the parameters of the isospin form. What breaks isospin is a fixed part."""
    space = interaction.space
    if not space.whole.is_symmetric:
        raise InputError(
            f"The {space.name} space has different orbits or cores for protons and neutrons, so "
            "its interactions have no isoscalar part. Choose what to vary by prior.combinations."
        )
    if not interaction.proton_neutron:
        return interaction
    whole = in_proton_neutron_form(replace(interaction, fixed=()))
    values = isoscalar_values(space, whole.values)
    rest = whole.with_values(whole.values - to_proton_neutron(space) @ values)
    return Interaction(space, values, interaction.scaling, (rest, *interaction.fixed))


def with_further_parameters(isoscalar: Interaction, operators: Mapping[str, Floats]) -> Interaction:
    """The same H, with a parameter at 0 for each operator, given in the proton-neutron form."""
    weights = np.column_stack([to_proton_neutron(isoscalar.space).toarray(), *operators.values()])
    if np.linalg.matrix_rank(weights) < weights.shape[1] or set(operators) & set(isoscalar.names):
        raise InputError(
            "One of prior.isospin_breaking is a sum of the others and of isoscalar terms, or has "
            "the name of such a term. Leave it out, or rename it."
        )
    return replace(
        isoscalar,
        values=np.r_[isoscalar.values, np.zeros(len(operators))],
        proton_neutron=True,
        combinations=Combinations((*isoscalar.names, *operators), weights),
    )


def parts_of(interaction: Interaction) -> list[Interaction]:
    """Its own part and then each fixed one, none of which has a fixed part."""
    held = (each for part in interaction.fixed for each in parts_of(part))
    return [replace(interaction, fixed=()), *held]
