"""The folder of a reproduction: what it holds, and when that may be replaced."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.records import write_json
from bayes_sd.likelihood.model import Model
from bayes_sd.study import claim

DEFAULT = Path("chains", "reproduction")
PAGE, DOCUMENT, FIGURES, TABLES, RUN = "paper.html", "paper.json", "figures", "tables", "mcmc"
_SETTINGS = "reproduction.json"
"""Written first, it marks the folder as ours."""
_REMEDY = "Choose another --out, or add --force to replace it."


@dataclass(frozen=True)
class Settings:
    seed: int | None
    epsilon: float | None


def take(folder: Path, model: Model, asked: Settings, *, force: bool) -> tuple[Settings, bool]:
    """Mark a locked folder as ours. Returns the settings, with the folder's own for those not
    asked for, and whether its MCMC run must start again."""
    if (folder / "run.json").exists():
        raise InputError(
            f"{folder} holds a run of `bayes-sd run`. Choose another --out. What that run computed "
            "is reused through the cache."
        )
    try:
        earlier = _earlier(folder)
    except InputError:
        if not force:
            raise
        earlier = Settings(None, None)
    for name, own in asdict(earlier).items():
        if not force and own is not None and getattr(asked, name) not in (None, own):
            raise InputError(f"{folder} holds results with --{name} {own}. {_REMEDY}")
    seed = earlier.seed if asked.seed is None else asked.seed
    try:
        run, restart = claim.resumable(folder / RUN, model, seed), False
    except InputError:
        if not force:
            raise
        run, restart = None, True
    settings = Settings(run.seed if run else seed or 0, asked.epsilon or earlier.epsilon)
    write_json(folder / _SETTINGS, asdict(settings))
    return settings, restart


def _earlier(folder: Path) -> Settings:
    path = folder / _SETTINGS
    if not path.exists():
        for name in (PAGE, DOCUMENT, FIGURES, TABLES):
            if (folder / name).exists():
                raise InputError(f"{folder / name} was not made by `bayes-sd paper`. {_REMEDY}")
        return Settings(None, None)
    try:
        document = json.loads(path.read_bytes())
        return Settings(int(document["seed"]), document["epsilon"] and float(document["epsilon"]))
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} is damaged. {_REMEDY}") from None
