"""Predictions and decay schemes of one run, or of several side by side."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from bayes_sd.cli.console import print_json, print_table
from bayes_sd.cli.results import print_details, print_prediction, print_warnings
from bayes_sd.errors import InputError

if TYPE_CHECKING:
    from bayes_sd.observables import Prediction
    from bayes_sd.observables.schemes import Column, DecayScheme
    from bayes_sd.results.run import Run
    from bayes_sd.shellmodel.nucleus import State

Found = TypeVar("Found")

SHIPPED = "shipped"
_PAGE_WIDTH, _GAP = 120, 3
"""In characters: the widest decay table, and the room between two columns."""
_TITLES = {
    "Ex": "Ex (MeV)",
    "branch": "Branch (%)",
    "logft": "log ft",
    "BM1": "B(M1) (mu_N^2)",
    "BE2": "B(E2) (e^2 fm^4)",
    "BE1": "B(E1) (e^2 fm^2)",
    "BM2": "B(M2) (mu_N^2 fm^2)",
    "BE3": "B(E3) (e^2 fm^6)",
}


def open_runs(folders: Sequence[str] | None, about: str | Sequence[str]) -> dict[str, "Run"]:
    """By the folder's own name or, where those clash, by its path."""
    from bayes_sd.api.sources import named_run

    folders = folders or [SHIPPED]
    runs = [named_run(text, about) for text in folders]
    if len({run.folder.resolve() for run in runs}) < len(runs):
        raise InputError("One --run is given twice. Name each run once.")
    names = [Path(text).resolve().name for text in folders]
    if len({*names, "measured"}) <= len(names):
        names = [text if "/" in text or text == SHIPPED else f"./{text}" for text in folders]
    return dict(zip(names, runs, strict=True))


def to_draw(found: Mapping[str, Found]) -> Found | Mapping[str, Found]:
    """A figure names its runs only if there are several."""
    return found if len(found) > 1 else next(iter(found.values()))


def print_predictions(
    found: Mapping[str, "Prediction"],
    runs: Mapping[str, "Run"],
    source: str | None,
    json: bool,
    *,
    details: bool,
) -> None:
    from bayes_sd.observables.schemes import column

    first = next(iter(found.values()))
    if len(found) == 1:
        print_prediction(first, next(iter(runs.values())), source, json, details=details)
        return
    if json:
        _print_documents({name: own.to_dict() for name, own in found.items()}, found, runs, source)
        return
    estimates = {name: own.estimates for name, own in found.items()}
    cells = column("", estimates).cells
    remarks = [_remarks({n: own[k].remarks for n, own in found.items()}) for k in range(len(first))]
    names, units = [each.name for each in first], [each.unit for each in first]
    print_table(
        ["Observable", *cells, "Unit", ""],
        zip(names, *cells.values(), units, remarks, strict=True),
        (0, len(cells) + 1, len(cells) + 2),
    )
    _print_footer(found, runs, source)
    for name, own in found.items() if details else ():
        print(f"\n{name}:")
        print_details(own)


def print_decay(
    found: Mapping[str, "DecayScheme"], runs: Mapping[str, "Run"], source: str | None, json: bool
) -> None:
    from bayes_sd.observables.schemes import branch_columns, column, final_states

    finals, first = final_states(found), next(iter(found.values()))
    predictions = {name: scheme.prediction for name, scheme in found.items()}
    if json:
        _print_documents({n: own.to_dict() for n, own in found.items()}, predictions, runs, source)
        return
    named = found if len(found) > 1 else {"predicted": first}
    is_beta = first.kind == "beta"
    ends = " or".join(f" to {daughter} (Q = {q:.3f} MeV)" for daughter, q in first.q_values.items())
    lives = column("", {name: [own.lifetime] for name, own in named.items()}).cells
    listed = (f"{name} {cell} {first.lifetime.unit}" for name, (cell,) in lives.items())
    print(f"{first.kind.capitalize()} decay of {first.initial}{ends}")
    print(f"{'Beta half-life' if is_beta else 'Mean life'}: {'; '.join(listed)}")
    if remarks := _remarks({name: own.lifetime.remarks for name, own in found.items()}):
        print(textwrap.fill(f"Remarks: {remarks}", 100))

    columns = branch_columns(named)
    labels = [f"from {first.initial}", *(f"to {final}" for final in finals)][is_beta:]
    for group in _fitting_a_page(columns, max(map(len, labels))):
        headings = [
            f"{_TITLES[quantity] * (k == 0)}\n{name}"
            for quantity, cells in group
            for k, name in enumerate(cells)
        ]
        texts = (own[is_beta:] for each in group for own in each.cells.values())
        print()
        print_table(["\nState", *headings], zip(labels, *texts, strict=True))
    others = (
        f"{own.others.median:.1%}" + f" in {n}" * (len(found) > 1) for n, own in found.items()
    )
    print(f"All other branches: {', '.join(others)}")
    for final in finals:
        if remarks := _remarks(
            {name: _of_branch(own, final) for name, own in found.items() if final in own.branches}
        ):
            print(textwrap.fill(f"To {final}: {remarks}", 100, subsequent_indent="  "))
    _print_footer(predictions, runs, source)
    if is_beta and "measured" in columns[1].cells:
        print("A measured branch is the one that the measured log ft and half-life imply.")


def _fitting_a_page(columns: Sequence["Column"], label_width: int) -> list[list["Column"]]:
    """The quantities of each table. One quantity's columns stay together."""
    groups: list[list[Column]] = []
    left = 0
    for each in columns:
        texts = [[name, *cells] for name, cells in each.cells.items()]
        texts[0].append(_TITLES[each.quantity])
        width = sum(_GAP + max(map(len, own)) for own in texts)
        if width > left:
            groups.append([])
            left = _PAGE_WIDTH - label_width
        groups[-1].append(each)
        left -= width
    return groups


def _of_branch(scheme: "DecayScheme", final: "State") -> list[str]:
    """Its remarks, without those on the whole decay."""
    # Those of a share concern all the branches that it is divided by.
    own = (
        t for key, each in scheme.branches[final].items() if key != "branch" for t in each.remarks
    )
    return [text for text in dict.fromkeys(own) if text not in scheme.lifetime.remarks]


def _remarks(runs: Mapping[str, Sequence[str]]) -> str:
    """One that only some runs make names them."""
    makers: dict[str, list[str]] = {}
    for name, remarks in runs.items():
        for remark in remarks:
            makers.setdefault(remark, []).append(name)
    return "; ".join(
        text if len(names) == len(runs) else f"{text} ({', '.join(names)})"
        for text, names in makers.items()
    )


def _print_documents(
    documents: Mapping[str, dict[str, Any]],
    found: Mapping[str, "Prediction"],
    runs: Mapping[str, "Run"],
    source: str | None,
) -> None:
    whole = {
        name: documents[name]
        | {"model": run.model.name, "posterior": source or run.preferred_source()}
        for name, run in runs.items()
    }
    for prediction in found.values():
        print_warnings(prediction)
    several = {"runs": [{"run": name} | document for name, document in whole.items()]}
    print_json(several if len(runs) > 1 else next(iter(whole.values())))


def _print_footer(
    found: Mapping[str, "Prediction"], runs: Mapping[str, "Run"], source: str | None
) -> None:
    lines = ["Medians, and the distances to the 84th and 16th percentiles."]
    for name, run in runs.items():
        own, prefix = found[name], f"{name}: " * (len(runs) > 1)
        theory = "with" if any(estimate.theory for estimate in own) else "without"
        basis = (
            f"{len(own[0].draws):,} {source or run.preferred_source()} draws of {run.model.name}"
        )
        provenance = dict.fromkeys(note for estimate in own for note in estimate.provenance)
        notes = filter(None, [run.model.note.strip(), *provenance])
        lines.append(" ".join([f"{prefix}From {basis}, {theory} theory error.", *notes]))
        for warning in dict.fromkeys(text for estimate in own for text in estimate.warnings):
            concerned = [estimate.name for estimate in own if warning in estimate.warnings]
            more = f" and {len(concerned) - 1} more" * (len(concerned) > 1)
            lines.append(f"{prefix}Warning on {concerned[0]}{more}: {warning}")
    print("", *(textwrap.fill(line, 100) for line in lines), sep="\n")
