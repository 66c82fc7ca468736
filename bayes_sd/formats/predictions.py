"""Draws of observables as CSV or netCDF."""

import csv
import io
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.records import write_atomically
from bayes_sd.observables.prediction import Prediction


def require_draws_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".nc"):
        raise InputError(f"{path}: the name of a file of draws must end in .csv or .nc.")


def write_prediction(prediction: Prediction, path: Path) -> None:
    require_draws_suffix(path)
    dataset = prediction.to_dataset()
    if path.suffix.lower() == ".nc":
        write_atomically(path, bytes(dataset.to_netcdf(engine="h5netcdf")))
        return
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(as_text(f"{e.name} [{e.unit}]" if e.unit else e.name) for e in prediction)
    writer.writerows(dataset["value"].values.tolist())
    write_atomically(path, text.getvalue().encode())


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
