"""Calibrations as records of named arrays."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from bayes_sd.arrays import Record
from bayes_sd.calibration.amplitudes import AMPLITUDE_FORMS, OperatorCalibration
from bayes_sd.calibration.coverage import Trials
from bayes_sd.calibration.inference import Inferred
from bayes_sd.calibration.strengths import StrengthCalibration
from bayes_sd.formats.records import pack, unpack
from bayes_sd.quantities.measured import MeasuredAmplitude
from bayes_sd.shellmodel.nucleus import Nucleus, State
from bayes_sd.shellmodel.space import ValenceSpace

_PREDICTED = ("p16", "median", "p84", "probability", "score")


def pack_inferred(prefix: str, inferred: Inferred) -> Record:
    names = {f"{prefix}/{k}": _encode(getattr(inferred, k)) for k in ("coefficients", "scales")}
    return pack(prefix, inferred) | names


def unpack_inferred(prefix: str, record: Record) -> Inferred:
    own = unpack(prefix, record)
    coefficients, scales = (tuple(_decode(own[k])) for k in ("coefficients", "scales"))
    return Inferred(coefficients, scales, own["mean"], own["covariance"])


def pack_trials(prefix: str, trials: Trials) -> Record:
    return pack(prefix, trials) | {f"{prefix}/name": _encode(trials.name.tolist())}


def unpack_trials(prefix: str, record: Record) -> Trials:
    own = unpack(prefix, record)
    return Trials(np.array(_decode(own["name"])), *(own[f.name] for f in fields(Trials)[1:]))


def pack_strengths(form: str, calibration: StrengthCalibration) -> Record:
    """The measurements go under `measured`, so that several forms can share one record."""
    rows = calibration.measured
    states = [[_numbers(row.initial), _numbers(row.final)] for row in rows]
    record = {
        "measured/name": _encode([row.name for row in rows]),
        "measured/operator": _encode([row.operator for row in rows]),
        "measured/states": np.array(states, np.int16),
    }
    for key in ("value", "error", "is_signed", "unit_factor"):
        record[f"measured/{key}"] = np.array([getattr(row, key) for row in rows])
    for key in _PREDICTED:
        record[f"{form}/left_out/{key}"] = getattr(calibration.trials, key)
    for name, own in calibration.operators.items():
        record |= pack_inferred(f"{form}/{name}", own.unknowns)
        record[f"{form}/{name}/mirror_correlation"] = np.array(own.mirror_correlation)
    return record


def unpack_strengths(form: str, record: Record, space: ValenceSpace) -> StrengthCalibration:
    own = unpack("measured", record)
    names, factors = _decode(own["name"]), own["unit_factor"]
    states = np.moveaxis(own["states"], 1, 0).tolist()
    columns = (
        names,
        _decode(own["operator"]),
        *([_state(space, *numbers) for numbers in side] for side in states),
        *(own[key].tolist() for key in ("value", "error", "is_signed", "unit_factor")),
    )
    operators = {
        name: OperatorCalibration(unpack_inferred(f"{form}/{name}", record), float(correlation))
        for name in AMPLITUDE_FORMS
        if (correlation := record.get(f"{form}/{name}/mirror_correlation")) is not None
    }
    trials = Trials(
        np.array(names),
        own["states"][:, 0, :2].sum(axis=1),
        own["value"] * factors,
        own["error"] * factors,
        *(record[f"{form}/left_out/{key}"] for key in _PREDICTED),
    )
    measured = [MeasuredAmplitude(*row) for row in zip(*columns, strict=True)]
    return StrengthCalibration(measured, operators, trials)


def _numbers(state: State) -> tuple[int, ...]:
    """No T is stored as −1, and the parity only where the space has both."""
    two_t, sign = -1 if state.two_t is None else state.two_t, [state.parity] * state.signed
    return state.nucleus.protons, state.nucleus.neutrons, state.two_j, two_t, state.rank, *sign


def _state(space: ValenceSpace, z: int, n: int, two_j: int, two_t: int, *rest: int) -> State:
    return space.state(Nucleus(z, n), two_j, None if two_t < 0 else two_t, *rest)


def _encode(texts: Sequence[str]) -> np.ndarray:
    return np.array([text.encode() for text in texts], bytes)


def _decode(array: np.ndarray) -> list[str]:
    return [text.decode() for text in array.tolist()]
