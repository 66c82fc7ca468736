"""Figures of propagated observables: histograms, and level and decay schemes beside experiment."""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_sd.arrays import Floats
from bayes_sd.errors import InputError
from bayes_sd.likelihood.levels import LevelTable
from bayes_sd.observables.intruders import REMARK
from bayes_sd.observables.prediction import Estimate, Prediction
from bayes_sd.observables.rounding import band_text
from bayes_sd.observables.schemes import (
    ENERGY,
    SHARE,
    DecayScheme,
    branch_columns,
    column,
    estimates_by_run,
    final_states,
)
from bayes_sd.observables.statistics import Band, varies
from bayes_sd.plots.ladder import Rung, ladder, left_edge, run_colour
from bayes_sd.plots.style import (
    BLUE,
    GREY,
    SKY,
    VERMILION,
    new_figure,
    nucleus_label,
    plain,
    spin_label,
)
from bayes_sd.quantities.kinds import DIMENSIONLESS, Energy
from bayes_sd.quantities.labels import Ground, StateLabel
from bayes_sd.shellmodel.nucleus import State, format_spin

Measured = float | tuple[float, float]
Drawn = TypeVar("Drawn", Prediction, DecayScheme)

_UNITS = {
    **{f"e^2 fm^{n}": rf"$e^2\,\mathrm{{fm}}^{n}$" for n in (2, 4, 6)},
    "mu_N^2 fm^2": r"$\mu_N^2\,\mathrm{fm}^2$",
    "e fm^2": r"$e\,\mathrm{fm}^2$",
    "mu_N^2": r"$\mu_N^2$",
    "mu_N": r"$\mu_N$",
    "hbar^2": r"$\hbar^2$",
    "log10(s)": r"$\log_{10}(ft\,/\,\mathrm{s})$",
    DIMENSIONLESS: "",
}
_COLUMNS = 3
_DAGGER = " †"
_ZERO = Band(0.0, 0.0, 0.0)
_NEGLIGIBLE = 0.0005
"""A share that rounds to 0.0%."""


def axis_label(unit: str) -> str:
    return _UNITS.get(unit, plain(unit))


def histograms(
    prediction: Prediction | Mapping[str, Prediction],
    measured: Mapping[str, Measured] | None = None,
) -> Figure:
    """One panel for each observable. `measured` gives a value, or (value, error), by name.

    The predictions of several runs, by name, are drawn over each other.
    """
    runs = _by_run(prediction)
    asked = {tuple(estimate.name for estimate in own) for own in runs.values()}
    if len(asked) > 1:
        raise InputError("These predictions differ in their observables. Ask each run the same.")
    measured, names = measured or {}, asked.pop()
    if unknown := [name for name in measured if name not in names]:
        raise InputError(f"{unknown[0]} was not predicted. Choose from {'; '.join(names)}.")
    rows = ceil(len(names) / _COLUMNS)
    columns = ceil(len(names) / rows)
    figure = new_figure(max(3.5 * columns, 5.0), (2.4 + 0.2 * len(runs)) * rows + 0.8)
    for place, estimates in enumerate(zip(*runs.values(), strict=True), 1):
        axes, name = figure.add_subplot(rows, columns, place), estimates[0].name
        if len(runs) == 1:
            _histogram(axes, estimates[0])
        else:
            _outlines(axes, dict(zip(runs, estimates, strict=True)))
        axes.set(xlabel=axis_label(estimates[0].unit))
        axes.ticklabel_format(axis="x", useOffset=False, scilimits=(-3, 5))
        axes.locator_params(nbins=5)
        if name in measured:
            value, error, *_ = np.append(measured[name], 0.0)
            axes.axvline(value, color=VERMILION, linestyle="--", label="measured")
            axes.axvspan(value - error, value + error, color=VERMILION, alpha=0.15, linewidth=0)
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=2 * columns, frameon=False
    )
    return figure


def _by_run(drawn: Drawn | Mapping[str, Drawn]) -> dict[str, Drawn]:
    if not isinstance(drawn, Mapping):
        return {"predicted": drawn}
    if not drawn:
        raise InputError("There is nothing to draw. Give at least one run's result.")
    return {plain(name): own for name, own in drawn.items()}


def _histogram(axes: Axes, estimate: Estimate) -> None:
    draws, alone, band = estimate.draws, estimate.parameter_draws, estimate.band
    title = f"{estimate.median:.6g} in every draw"
    if varies(draws):
        edges = _edges([estimate]).tolist()
        axes.axvspan(band.p16, band.p84, color=SKY, alpha=0.3, lw=0, label="16% to 84%")
        axes.hist(draws, edges, color=BLUE, alpha=0.75, label="draws")
        if estimate.theory or estimate.from_constants:
            axes.hist(alone, edges, histtype="step", color=GREY, label="interaction only")
        title = band_text(band, math=True)
    else:
        axes.tick_params(left=False, labelleft=False)
    axes.axvline(band.median, color="black", linewidth=1.2, label="median")
    axes.set_title(f"{plain(estimate.name)}\n{title}", fontsize=10)
    axes.set(ylabel="draws")


def _outlines(axes: Axes, runs: Mapping[str, Estimate]) -> None:
    lines = [plain(next(iter(runs.values())).name)]
    for number, (name, estimate) in enumerate(runs.items()):
        colour, draws = run_colour(number), estimate.draws
        if varies(draws):
            edges = _edges(list(runs.values()))
            shares = np.histogram(draws, edges)[0] / len(draws)
            axes.stairs(shares, edges, color=colour, fill=True, alpha=0.25)
            axes.stairs(shares, edges, color=colour)
        axes.axvline(estimate.median, color=colour, linewidth=1.2, label=name)
        lines.append(f"{name}: {band_text(estimate.band, math=True)}")
    axes.set_title("\n".join(lines), fontsize=10)
    axes.set(ylabel="share of the draws")


def _edges(estimates: Sequence[Estimate]) -> Floats:
    ends = []
    for each in estimates:
        # A ratio can have tails so long that they would squeeze all else into one bin.
        reach = 8 * each.band.half_width
        ends += list(
            np.clip([each.p16 - reach, each.p84 + reach], min(each.draws), max(each.draws))
        )
    bins = int(np.clip(len(estimates[0].draws) ** 0.5, 5, 60))
    return np.linspace(min(ends), max(ends), bins + 1)


def level_scheme(
    prediction: Prediction | Mapping[str, Prediction],
    table: LevelTable | None = None,
    *,
    withheld: Sequence[State] = (),
) -> Figure:
    """The Ex observables of one nucleus with their bands, beside the measured levels.

    Those are the prediction's own and, where it has none, the `table`'s. The predictions of several
    runs, by name, stand side by side. `withheld` states are named below the figure.
    """
    found = {name: _excitations(own) for name, own in _by_run(prediction).items()}
    if len({ground.nucleus for _, ground in found.values()}) > 1:
        raise InputError("These predictions are of different nuclei. Draw each by itself.")
    runs, (first, ground) = (
        {name: own for name, (own, _) in found.items()},
        next(iter(found.values())),
    )
    levels = {state: each for own in reversed(runs.values()) for state, each in own.items()}
    measured = {s: e.measured.value for own in runs.values() for s, e in own.items() if e.measured}
    measured, heading = (
        ({ground: 0.0} | measured, "measured") if measured else _measured(table, ground, first)
    )
    states = list(dict.fromkeys([ground, *levels]))
    rungs = [
        Rung(
            _state_label(state, levels) + _mark(own.get(state) for own in runs.values()),
            [
                own[state].band if state in own else _ZERO if state == zero else None
                for own, zero in found.values()
            ],
            measured.get(state),
        )
        for state in states
    ]
    rows = {name: [own.get(state) for state in states] for name, own in runs.items()}
    remarks = _footnote(rungs)
    if withheld:
        names = ", ".join(_state_label(state, {}) for state in withheld)
        remarks.append(f"not drawn, as an intruder may displace them: {names}")
    columns = [column(ENERGY, rows, math=True)]
    figure, axes = ladder(rungs, list(runs), columns, heading, remarks=remarks)
    axes.set_title(nucleus_label(ground.nucleus))
    return figure


def decay_scheme(scheme: DecayScheme | Mapping[str, DecayScheme]) -> Figure:
    """The result of `decay`, beside what is measured. An arrow's width grows with its share.

    The schemes of several runs, by name, stand side by side.
    """
    runs = _by_run(scheme)
    finals, first = final_states(runs), next(iter(runs.values()))
    q_values, is_beta = first.q_values, first.kind == "beta"
    # Two daughters share one scale, which counts from the lower ground state.
    top = max(q_values.values(), default=0.0)
    energies = zip(*estimates_by_run(runs, ENERGY).values(), strict=True)
    rungs = []
    for state, row in zip([first.initial, *finals], energies, strict=True):
        floor = top - q_values.get(state.nucleus, top)
        bands = [e and Band(e.median + floor, e.p16 + floor, e.p84 + floor) for e in row]
        known = [e.measured.value + floor for e in row if e and e.measured]
        known += [floor for e in row if e and not e.draws.any()]
        label = f"{nucleus_label(state.nucleus)} " * is_beta + _state_label(state, {})
        rungs.append(Rung(label + _mark(row), bands, known[0] if known else None))
    if is_beta:
        tops = [max(own.q_values.values()) for own in runs.values()]
        rungs[0] = rungs[0]._replace(bands=[Band(q, q, q) for q in tops])
    columns = branch_columns(runs, math=True)
    remarks = list(dict.fromkeys(text for own in runs.values() for text in own.lifetime.remarks))
    remarks += _footnote(rungs)
    figure, axes = ladder(rungs, list(runs), columns, from_zero=True, remarks=remarks)
    for number, shares in enumerate(estimates_by_run(runs, SHARE).values()):
        places = left_edge(number) + (np.arange(len(rungs)) - 0.5) / len(finals)
        start = rungs[0].bands[number]
        for place, share, rung in zip(places, shares, rungs, strict=True):
            if start and share and (end := rung.bands[number]):
                width = 0.3 + 3.5 * share.median
                arrow = {"width": width, "headwidth": width + 3.5, "headlength": 6, "lw": 0}
                arrow_style = arrow | {"color": "black"}
                axes.annotate(
                    "", (place, end.median), (place, start.median), arrowprops=arrow_style
                )
    figure.suptitle(_decay_title(runs), fontsize=10, linespacing=1.6)
    return figure


def _mark(estimates: Iterable[Estimate | None]) -> str:
    return _DAGGER * any(each and REMARK in each.remarks for each in estimates)


def _footnote(rungs: Sequence[Rung]) -> list[str]:
    return [f"{_DAGGER.strip()} {REMARK}"] * any(_DAGGER in rung.label for rung in rungs)


def _decay_title(runs: Mapping[str, DecayScheme]) -> str:
    first = next(iter(runs.values()))
    nucleus = first.initial.nucleus
    modes = [
        (r"$\beta^-$" if daughter.protons > nucleus.protons else r"EC/$\beta^+$")
        + f" decay, $Q$ = {q:.3f} MeV"
        for daughter, q in first.q_values.items()
    ]
    lives = column("", {name: [own.lifetime] for name, own in runs.items()}, math=True)
    listed = ",  ".join(
        f"{name} {cell} {first.lifetime.unit}" for name, (cell,) in lives.cells.items()
    )
    lines = [
        f"{nucleus_label(nucleus)} {_state_label(first.initial, {})}:  "
        + ("; ".join(modes) or r"$\gamma$ decay"),
        ("$t_{1/2}$" if modes else r"$\tau_\gamma$") + f":  {listed}",
    ]
    if any(own.others.median > _NEGLIGIBLE for own in runs.values()):
        others = (f"{own.others.median:.1%}" for own in runs.values())
        lines.append(f"Other branches: {', '.join(others)}")
    return "\n".join(lines)


def _excitations(prediction: Prediction) -> tuple[dict[State, Estimate], State]:
    levels, grounds = {}, set()
    for estimate in prediction:
        match estimate.observable:
            case Energy(level=StateLabel() as level, reference=Ground() as reference):
                levels[estimate.states[level]] = estimate
                grounds.add(estimate.states[reference])
    if len(grounds) != 1:
        raise InputError(
            "A level scheme needs Ex observables of exactly one nucleus, like Ex(24Mg, 2_1). "
            f"This prediction has them for {len(grounds)}."
        )
    return levels, grounds.pop()


def _measured(
    table: LevelTable | None, ground: State, levels: Mapping[State, Estimate]
) -> tuple[dict[State, float], str]:
    """The heights of the measured levels, and their column's heading.

    A table may lack the ground state, as in 34Cl. Its lowest level is then drawn at its
    prediction, since the analogue in an isobar is only good to the Coulomb subtraction.
    """
    rows = () if table is None else zip(table.states, table.excitations.tolist(), strict=True)
    own = {state: energy for state, energy in rows if state == ground or state in levels}
    if not own:
        return {}, ""
    if ground in own:
        return {state: energy - own[ground] for state, energy in own.items()}, "measured"
    lowest = min(own, key=own.__getitem__)
    shift = levels[lowest].median - own[lowest]
    heading = f"measured,\naligned at {_state_label(lowest, levels)}"
    return {state: energy + shift for state, energy in own.items()}, heading


def _state_label(state: State, levels: Mapping[State, Estimate]) -> str:
    """J, the parity and the rank as the user counted it, with T where it is not the lowest."""
    named = levels[state].observable.labels[0] if state in levels else None
    rank = named.rank if isinstance(named, StateLabel) else state.rank
    text = spin_label(state.two_j, rank, state.parity)
    if state.two_t is None or state.two_t == state.nucleus.lowest_two_t:
        return text
    return f"{text}  T = {format_spin(state.two_t)}"
