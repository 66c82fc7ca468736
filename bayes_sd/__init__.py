"""Bayesian error bars for the nuclear shell model."""

import importlib.util
from typing import TYPE_CHECKING, Any

from bayes_sd.errors import ConvergenceError, InputError
from bayes_sd.version import __version__

if TYPE_CHECKING:
    from bayes_sd.api import *  # noqa: F403

__all__ = ["ConvergenceError", "InputError", "__version__"]


def __getattr__(name: str) -> Any:
    """The names of `api`, imported on first use, so that `--help` and workers start quickly."""
    if name.startswith("_") or importlib.util.find_spec(f"{__name__}.{name}"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.api"), name)
