"""The results as tables: rounded ones to read, and complete ones for CSV files."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from math import floor, log10

import numpy as np

from bayes_sd.formats.predictions import as_text
from bayes_sd.observables.statistics import Band
from bayes_sd.paper.analysis import Analysis
from bayes_sd.paper.published import Bound, Publication
from bayes_sd.paper.rows import Number, Row, observable_rows, scalar_rows, sigma_of, step_label
from bayes_sd.shellmodel.nucleus import format_spin
from bayes_sd.validation.normality import normal_quantiles

_METHODS = ("Published", "Laplace", "MCMC")


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    cells: Sequence[Sequence[str]]


def reading_tables(analysis: Analysis, publication: Publication) -> dict[str, Table]:
    """Energies are in keV here, as in the paper."""
    scalars = [
        [row.name + " (keV)" * bool(row.unit), *_three(row, 1e3 if row.unit else 1)]
        for row in scalar_rows(analysis, publication)
    ]
    return {
        "scalars": Table("Numbers in the text", ("Quantity", *_METHODS), scalars),
        "components": _components(analysis, publication),
        "corrected": _corrected(analysis, publication),
        "levels": _levels(analysis, publication),
        "observables": _observables(observable_rows(analysis, publication)),
    }


def show(number: Number, factor: float = 1.0, digits: int = 4) -> str:
    """A number to so many significant `digits`, or a band to two digits of its narrower side."""
    if number is None:
        return "–"
    if isinstance(number, Bound):
        return f"{number.relation} {show(number.limit, factor, digits)}"
    if isinstance(number, Band):
        above, below = number.p84 - number.median, number.median - number.p16
        places = max(0, 1 - floor(log10(min(above, below) or 1) + 1e-9))
        return f"{number.median:.{places}f} +{above:.{places}f} −{below:.{places}f}"
    return f"{float(f'{factor * number:.{digits}g}'):,.12g}".replace("-", "−")


def csv_files(analysis: Analysis, rows: Sequence[Row]) -> dict[str, bytes]:
    """By name without the suffix: the comparison, and what each figure and table is made from."""
    laplace, mcmc, table = analysis.laplace, analysis.mcmc, analysis.fit.model.table
    components = {
        "component": np.arange(1, len(laplace.eigenvalues) + 1),
        "laplace [1/MeV^2]": laplace.eigenvalues,
        **{f"corrected, {step_label(s)} [1/MeV^2]": v for s, v in analysis.corrected.items()},
        "laplace at the mode [1/MeV^2]": analysis.fit.laplace.eigenvalues,
        "mcmc [1/MeV^2]": mcmc.eigenvalues,
    }
    levels = {
        "nucleus": np.array([str(state.nucleus) for state in table.states]),
        "J": np.array([state.two_j / 2 for state in table.states]),
        "T": np.array([state.host.lowest_two_t / 2 for state in table.states]),
        "n": np.array([state.rank for state in table.states]),
        "experiment [MeV]": table.energies,
        "error [MeV]": laplace.errors,
    }
    quantiles = {"normal": normal_quantiles(len(table))}
    files = {"rows": _rows_file(rows), "eigenvalues": _columns(components)}
    for name, each in (("laplace", laplace), ("mcmc", mcmc)):
        levels[f"{name} experiment - model [MeV]"] = each.residuals
        levels[f"{name} sigma [MeV]"] = each.sigmas
        quantiles[name] = np.sort(each.normalised)
        files[f"draws_{name}"] = _columns(
            {f"{e.name} [{e.unit}]" if e.unit else e.name: e.draws for e in each.prediction}
        )
    for name, test in laplace.tests.items():
        quantiles |= {f"{name} lower": test.lower, f"{name} upper": test.upper}
    widest_first = np.argsort(-laplace.sigmas)
    return files | {
        "quantiles": _columns(quantiles),
        "levels": _columns({name: column[widest_first] for name, column in levels.items()}),
        "ground_states": _columns({name: c[table.references] for name, c in levels.items()}),
    }


def _three(row: Row, factor: float = 1.0) -> list[str]:
    return [show(number, factor) for number in (row.published, row.laplace, row.mcmc)]


def _with_sigma(eigenvalue: float) -> str:
    return f"{show(eigenvalue)} ({show(sigma_of(eigenvalue), 1e3, 3)})"


def _components(analysis: Analysis, publication: Publication) -> Table:
    spectra = (analysis.laplace, analysis.fit.laplace, analysis.mcmc)
    cells = [
        [
            str(number),
            f"{show(printed.eigenvalue, digits=6)} ({show(printed.sigma)})",
            *(_with_sigma(each.eigenvalues[number - 1]) for each in spectra),
        ]
        for number, printed in publication.components.items()
    ]
    return Table(
        "Table 1, approximate Hessian: eigenvalue in MeV⁻² (σ in keV)",
        ("Component", "Published", "Laplace", "Laplace at the mode", "MCMC"),
        cells,
    )


def _corrected(analysis: Analysis, publication: Publication) -> Table:
    cells = [
        [
            str(number),
            f"{show(printed.corrected_eigenvalue, digits=6)} ({show(printed.corrected_sigma)})",
            *(_with_sigma(values[number - 1]) for values in analysis.corrected.values()),
        ]
        for number, printed in publication.components.items()
    ]
    negative = [str(np.count_nonzero(values < 0)) for values in analysis.corrected.values()]
    return Table(
        "Table 1, numerically corrected: eigenvalue in MeV⁻² (σ in keV)",
        ("Component", "Published", *(f"Ours, {step_label(step)}" for step in analysis.corrected)),
        [*cells, ["Negative ones", show(None), *negative]],
    )


def _levels(analysis: Analysis, publication: Publication) -> Table:
    cells = []
    for state, printed in publication.levels.items():
        index = analysis.fit.model.table.states.index(state)
        ours = [
            f"{1e3 * each.residuals[index]:.1f} ({1e3 * each.sigmas[index]:.0f})".replace("-", "−")
            for each in (analysis.laplace, analysis.mcmc)
        ]
        level = f"{state.nucleus} {format_spin(state.two_j)}_{state.rank}"
        cells.append([level, f"{show(printed.residual)} ({show(printed.sigma)})", *ours])
    return Table("Table 2: experiment − model (σ), in keV", ("Level", *_METHODS), cells)


def _observables(rows: Sequence[Row]) -> Table:
    cells = []
    for row in rows:
        printed, ours = row.published, row.laplace
        assert isinstance(printed, Band)
        assert isinstance(ours, Band)
        inside = "yes" if printed.p16 <= ours.median <= printed.p84 else "no"
        ratio = f"{ours.half_width / printed.half_width:.2f}"
        cells.append([row.name, *_three(row), show(row.usdb), inside, ratio])
    return Table(
        "Figs. 5 to 11: medians, with the distances to the 84th and 16th percentiles",
        ("Observable", *_METHODS, "USDB", "In band", "Width ratio"),
        cells,
    )


def _rows_file(rows: Sequence[Row]) -> bytes:
    def spread(number: Number) -> tuple[float | None, ...]:
        if isinstance(number, Band):
            return astuple(number)
        return (number.limit if isinstance(number, Bound) else number), None, None

    parts = [f"{method.lower()}{part}" for method in _METHODS for part in ("", " p16", " p84")]
    return _csv(
        ["name", "unit", *parts, "published is", "usdb", "remarks"],
        (
            [
                row.name,
                row.unit,
                *spread(row.published),
                *spread(row.laplace),
                *spread(row.mcmc),
                {"<": "an upper limit", ">": "a lower limit"}.get(row.to_dict()["relation"]),
                row.usdb,
                " ".join(row.remarks),
            ]
            for row in rows
        ),
    )


def _columns(columns: dict[str, np.ndarray]) -> bytes:
    return _csv(list(columns), zip(*(c.tolist() for c in columns.values()), strict=True))


def _csv(headings: Sequence[str], lines: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_text, headings))
    writer.writerows(lines)
    return text.getvalue().encode()
