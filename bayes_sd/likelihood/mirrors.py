"""Mirror nuclei, which an isospin-symmetric model cannot tell apart."""

import warnings
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import fmean

from bayes_sd.errors import InputError
from bayes_sd.likelihood.levels import Level, LevelTable
from bayes_sd.shellmodel.nucleus import State


def merge_mirrors(table: LevelTable) -> LevelTable:
    """Move the levels of each Z > N nucleus into its mirror, if the table has that too.

    A level that both have becomes one, at the mean energy. They share their theory error, so as
    two measurements they would agree too well, and shrink every error bar.
    """
    reference = {
        n: table.states[row] for n, row in zip(table.nuclei, table.references, strict=True)
    }
    merged = [n for n in table.nuclei if n.protons > n.neutrons and n.mirror in reference]
    for nucleus in merged:
        if replace(reference[nucleus], nucleus=nucleus.mirror) != reference[nucleus.mirror]:
            raise InputError(
                f"The mirrors {nucleus} and {nucleus.mirror} count from different levels. "
                "Give both the same reference level."
            )
        warnings.warn(f"{nucleus} is merged into its mirror {nucleus.mirror}.", stacklevel=2)

    twins: dict[State, list[Level]] = defaultdict(list)
    for level in table.levels:
        nucleus = level.state.nucleus
        twins[
            replace(level.state, nucleus=nucleus.mirror if nucleus in merged else nucleus)
        ].append(level)
    levels = []
    for state, rows in twins.items():
        rows = [row for row in rows if row.kind == "absolute"] or rows
        levels.append(
            Level(state, rows[0].kind, fmean(r.energy for r in rows), fmean(r.error for r in rows))
        )

    for state, count in Counter(s.hosted for s in twins).items():
        if count > 1:
            warnings.warn(
                f"{count} rows are analogues of {state}, and count as independent though they "
                "share their theory error. Keep one.",
                stacklevel=2,
            )
    return LevelTable(tuple(levels))
