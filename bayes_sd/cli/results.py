"""Values and predictions, for a physicist to read."""

import sys
from collections.abc import Iterable
from math import floor, log10
from typing import TYPE_CHECKING

from bayes_sd.cli.console import print_json, print_table

if TYPE_CHECKING:
    from bayes_sd.observables import Estimate, Prediction, Value
    from bayes_sd.observables.statistics import Band
    from bayes_sd.study.run import Run


def print_values(values: "list[Value]", json: bool) -> None:
    _warn(values)
    if json:
        print_json({"observables": [value.to_dict() for value in values]})
        return
    print_table(
        ("Observable", "Value", "Unit"),
        (
            (v.name, f"{v.value:.7g}" if v.unit == "MeV" else f"{v.value:.4g}", v.unit)
            for v in values
        ),
        (0, 2),
    )
    _print_notes({value.name: value.notes for value in values})


def print_prediction(
    prediction: "Prediction", run: "Run", source: str | None, json: bool, *, explain: bool
) -> None:
    _warn(prediction)
    source, model = source or run.preferred_source(), run.model
    if json:
        print_json(prediction.to_dict() | {"model": model.name, "posterior": source})
        return
    print(
        f"From {len(prediction[0].draws):,} {source} draws of {model.name}. {model.settings.note}\n"
    )
    parts = {"Interaction": "parameter", "Theory": "theory", "Constants": "from_constants"}
    parts = {title: key for title, key in parts.items() if any(getattr(e, key) for e in prediction)}

    def row(estimate: "Estimate") -> list[str]:
        spread = estimate.band.half_width
        digits = min(max(1 - floor(log10(spread)), 0), 8) if spread > 0 else 4

        def errors(band: "Band | None") -> str:
            return (
                f"+{band.p84 - band.median:.{digits}f} -{band.median - band.p16:.{digits}f}"
                if band
                else ""
            )

        ends = [f"{value:.{digits}f}" for value in (estimate.median, estimate.p16, estimate.p84)]
        return [
            estimate.name,
            *ends,
            estimate.unit,
            *(errors(getattr(estimate, key)) for key in parts.values()),
        ]

    print_table(
        ("Observable", "Median", "16%", "84%", "Unit", *parts), map(row, prediction), (0, 4)
    )
    _print_notes({e.name: e.notes + (_explanation(e) if explain else []) for e in prediction})
    if explain and len(prediction) > 1:
        print("\nCorrelations:")
        numbers = [str(k + 1) for k in range(len(prediction))]
        rows = zip(numbers, prediction, prediction.correlation, strict=True)
        print_table(
            ("", *numbers), ((f"{k} {e.name}", *(f"{c:+.2f}" for c in line)) for k, e, line in rows)
        )


def _explanation(estimate: "Estimate") -> list[str]:
    lines = []
    if drivers := estimate.drivers:
        leading = sorted(enumerate(drivers.components, 1), key=lambda pair: -pair[1])[:3]
        components = ", ".join(f"{number} ({share:.0%})" for number, share in leading)
        elements = list(drivers.matrix_elements.items())[:3]
        lines.append(f"Share of variance by principal component: {components}.")
        lines.append(
            "Squared correlation with matrix elements: "
            f"{', '.join(f'{name} {share:.0%}' for name, share in elements)}."
        )
    if (check := estimate.emulator) and estimate.method == "emulator":
        lines.append(
            f"The emulator is within {check.max_error:.1g} {estimate.unit} of {check.draws} exact "
            "solves."
        )
    return lines


def _print_notes(notes: dict[str, list[str]]) -> None:
    """A note that holds for every observable is printed once."""
    shared = [
        note for note in next(iter(notes.values())) if all(note in own for own in notes.values())
    ]
    print()
    for note in shared:
        print(note)
    for name, own in notes.items():
        if rest := [note for note in own if note not in shared]:
            print(f"{name}:", *rest, sep="\n  ")


def _warn(results: "Iterable[Estimate | Value]") -> None:
    for result in results:
        for warning in result.warnings:
            print(f"Warning: {result.name}: {warning}", file=sys.stderr)
