"""Mirror nuclei, which an isospin-symmetric interaction cannot tell apart."""

import warnings
from collections import Counter, defaultdict
from dataclasses import replace

from bayes_sd.errors import InputError
from bayes_sd.likelihood.levels import Level, LevelTable


def without_mirror_twins(table: LevelTable) -> LevelTable:
    """Leave out each level of a Z > N nucleus whose mirror level the table has too.

    The two share their theory error, so together they would shrink every error bar, and the
    proton-rich one carries a Coulomb shift. The nucleus keeps its other excitation energies.
    Where isospin is broken, both are kept: their difference is what fixes the breaking.
    """
    state, count = Counter(table.states).most_common(1)[0]
    if count > 1:
        raise InputError(f"The table has {state} {count} times. Give it once.")
    if not table.has_isospin:
        return table
    levels = {level.state: level for level in table.levels}
    references = {table.states[row].nucleus: table.levels[row] for row in table.references}
    for nucleus, own in references.items():
        if nucleus.protons <= nucleus.neutrons or (twin := references.get(nucleus.mirror)) is None:
            continue
        if replace(own.state, nucleus=nucleus.mirror) != twin.state:
            raise InputError(
                f"The mirrors {nucleus} and {nucleus.mirror} count from different levels. "
                "Give both the same reference level."
            )
        if own.kind == "absolute" and twin.kind != "absolute":
            levels[twin.state] = replace(own, state=twin.state)
        excited = [state for state in levels if state.nucleus == nucleus and state != own.state]
        twins = [state for state in excited if replace(state, nucleus=nucleus.mirror) in levels]
        levels[own.state] = Level(own.state, "excitation", 0.0, 0.0)
        for state in twins + [own.state] * (twins == excited):
            del levels[state]
        if count := len(twins) + (own.kind == "absolute"):
            warnings.warn(
                f"{count} of the levels of {nucleus} are left out, since the table has them in its "
                f"mirror {nucleus.mirror}.",
                stacklevel=2,
            )

    return LevelTable(tuple(levels.values()))


def warn_of_analogues(table: LevelTable) -> None:
    rows = defaultdict(list)
    for level in table.levels:
        if level.energy or level.kind == "absolute":
            rows[level.state.hosted].append(level)
    for state, own in rows.items():
        if len(own) > 1:
            named = (f"{lv.state}" + f" (line {lv.line})" * bool(lv.line) for lv in own)
            warnings.warn(
                f"{len(own)} rows are analogues of {state}: {' and '.join(named)}. They count as "
                "independent though they share their theory error. Keep one.",
                stacklevel=2,
            )
