"""Taking a run folder for writing, without ever harming another run's."""

import os
import socket
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import psutil

from bayes_sd.errors import InputError
from bayes_sd.formats.models import MODEL_FILES, save_model
from bayes_sd.formats.posterior_files import versions
from bayes_sd.formats.records import FORMAT_VERSION, write_json
from bayes_sd.likelihood.model import Model
from bayes_sd.results.run import ENERGIES_FILE, Run
from bayes_sd.results.shipped import STRENGTHS_FILE
from bayes_sd.version import __version__

_FIGURES = (
    "chains_emcee",
    "chains_pymc",
    "corner",
    "components",
    "mahalanobis",
    "eigenvalues",
    "composition",
    "matrix_elements",
    "residuals",
    "coverage",
    "coverage_curves",
    "predicted",
)
CONCLUSIONS = ("report.html", "corner.png", *(f"figures/{name}.pdf" for name in _FIGURES))
_RESULTS = (
    "summary.json",
    *CONCLUSIONS,
    "laplace.h5",
    "emulator.h5",
    "coordinates.h5",
    ENERGIES_FILE,
    STRENGTHS_FILE,
    "posterior_emcee.nc",
    "posterior_pymc.nc",
    "rounds/*/emcee-*.h5",
    "rounds/*/pymc-*.h5",
)
_MODEL = tuple(f"model/{name}" for name in MODEL_FILES)
_WRITTEN = (*_RESULTS, *_MODEL)
"""With `run.json`, everything that a run writes, and so everything that --force may replace."""
_QUIET_SECONDS = 1800
"""A run on another host counts as live until it has been silent for this long."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The operating system frees the lock however the process ends."""
    if Run(folder).is_shipped:
        raise InputError(f"{folder} ships with the package, and is never changed. Work on a copy.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"Another bayes-sd is writing to {folder}. Wait for it (`bayes-sd status {folder}`), "
            "or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from None
    with held:
        for partial in (*folder.glob(".*.partial"), *folder.glob("rounds/*/.*.partial")):
            partial.unlink()
        try:
            yield
        finally:
            (folder / "progress.json").unlink(missing_ok=True)


def resumable(folder: Path, model: Model, seed: int | None) -> Run | None:
    """The same run, begun earlier; None if there is nothing to lose; an error for anything else."""
    remedy = "Choose another --out, or add --force to replace it."
    if not (folder / "run.json").exists():
        if found := _existing(folder, _WRITTEN):
            raise InputError(
                f"{folder} is not a run folder, and a run would overwrite {found[0]}. {remedy}"
            )
        return None
    run = Run.open(folder)
    ours, theirs = model.fingerprints, run.identity["fingerprints"]
    changed = [part for part in ours | theirs if ours.get(part) != theirs.get(part)]
    changed += [f"seed ({run.seed})"] * (seed not in (None, run.seed))
    if changed:
        raise InputError(f"{folder} holds a run with different {' and '.join(changed)}. {remedy}")
    return run


def continued_model(folder: Path, built_in: Model, seed: int | None) -> Model:
    """A built-in model or, if an earlier release ran that name here, what it meant then."""
    try:
        run = Run.open(folder)
        stored = run.identity
        if (
            stored["name"] != built_in.name
            or stored["fingerprints"] == built_in.fingerprints
            or stored["versions"]["bayes-sd"] == __version__
            or seed not in (None, run.seed)
        ):
            return built_in
        model = run.model
    except InputError:
        return built_in
    warnings.warn(
        f"{folder} was made by release {stored['versions']['bayes-sd']}, whose `{built_in.name}` "
        "differs from today's. Continuing with the model that the folder stores. For today's, "
        "choose another --out.",
        stacklevel=3,
    )
    return model


def begin(folder: Path, model: Model, seed: int) -> Run:
    """Replace whatever run the folder holds by an empty one."""
    remove(folder, _WRITTEN)
    identity = {"format_version": FORMAT_VERSION, "name": model.name, "seed": seed}
    write_json(
        folder / "run.json", identity | {"fingerprints": model.fingerprints, "versions": versions()}
    )
    save_model(model, folder / "model")
    return Run.open(folder)


def restart(folder: Path, model: Model) -> Run:
    """Empty the folder's run, which keeps the release that began it."""
    remove(folder, _RESULTS)
    save_model(model, folder / "model")
    return Run.open(folder)


def abandon(folder: Path) -> None:
    """Undo `begin`."""
    remove(folder, (*_WRITTEN, "run.json"))


def has_chains(folder: Path) -> bool:
    return bool(_existing(folder, ("posterior_*.nc", "rounds/*/*.h5")))


def is_unused(folder: Path) -> bool:
    return not _existing(folder, (*_WRITTEN, "run.json"))


def remove(folder: Path, patterns: Sequence[str]) -> None:
    for path in _existing(folder, patterns):
        path.unlink()


def _existing(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


class Heartbeat:
    """Keeps `progress.json` current, for `status`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "progress.json"
        self._began: tuple[str, float, float] = ("", 0, 0)
        self.diagnostics: dict[str, Any] = {}

    def __call__(self, label: str, done: float, total: float) -> None:
        now = time.time()
        if label != self._began[0] or done <= self._began[1]:
            self._began = (label, done, now)
        gained, took = done - self._began[1], now - self._began[2]
        state = {"stage": label, "done": done, "total": total, "diagnostics": self.diagnostics}
        writer = {"host": socket.gethostname(), "pid": os.getpid(), "updated": now}
        write_json(
            self._path,
            state | writer | {"seconds_left": (total - done) * took / gained if gained else None},
        )


def status(folder: str | Path) -> dict[str, Any]:
    """Where a run stands. It only reads files that are replaced whole, so it cannot disturb it."""
    run = Run.open(folder)
    progress, summary = run.document("progress.json"), run.summary
    stages = {"laplace": "laplace" in summary} | {
        name: name in summary.get("samplers", {}) for name in ("emcee", "pymc")
    }
    stages["validation"] = "validation" in summary
    state = (
        "running"
        if progress and _is_live(progress)
        else "finished"
        if all(stages.values())
        else "stopped"
    )
    if state == "running" and progress["seconds_left"]:
        progress["seconds_left"] = max(
            0, progress["seconds_left"] - (time.time() - progress["updated"])
        )
    samplers = summary.get("samplers", {}) | progress.pop("diagnostics", {})
    return {
        "name": run.identity["name"],
        "state": state,
        "stages": stages,
        "progress": progress,
        "samplers": samplers,
    }


def _is_live(progress: dict[str, Any]) -> bool:
    if progress["host"] != socket.gethostname():
        return time.time() - progress["updated"] < _QUIET_SECONDS
    try:
        process = psutil.Process(progress["pid"])
        return (
            process.status() != psutil.STATUS_ZOMBIE
            and process.create_time() < progress["updated"] + 2
        )
    except psutil.NoSuchProcess:
        return False
