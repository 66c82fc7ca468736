"""Posterior draws as netCDF."""

import io
import json
from importlib import metadata
from pathlib import Path

import xarray as xr

from bayes_sd.errors import InputError
from bayes_sd.formats.records import FORMAT_VERSION, require_known_format, write_atomically
from bayes_sd.version import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "emcee", "pymc", "arviz")


def versions() -> dict[str, str]:
    return {"bayes-sd": __version__} | {name: metadata.version(name) for name in _LIBRARIES}


def write_draws(path: Path, tree: xr.DataTree, model: str) -> None:
    """`model` is its TOML text."""
    about = {"format_version": FORMAT_VERSION, "model": model, "versions": json.dumps(versions())}
    tree.children["posterior"].attrs |= about
    buffer = io.BytesIO()
    tree.to_netcdf(buffer, engine="h5netcdf")
    write_atomically(path, buffer.getvalue())


def read_draws(path: Path) -> xr.DataTree:
    try:
        with xr.open_datatree(io.BytesIO(path.read_bytes()), engine="h5netcdf") as opened:
            tree = opened.load()
        version = tree.children["posterior"].attrs["format_version"]
    except (OSError, ValueError, KeyError):
        raise InputError(
            f"{path} is damaged. Delete it and run the same sampler again: its chains are kept."
        ) from None
    require_known_format(path, version)
    return tree
