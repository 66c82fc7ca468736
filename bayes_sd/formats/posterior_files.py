"""Posterior draws as netCDF.

HDF5 can loop for ever on a damaged file. So a checksum follows the file's own end, where other
readers do not look, and is tested before anything is parsed.
"""

import io
import json
import zlib
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import h5py

from bayes_sd.arrays import Record
from bayes_sd.errors import InputError
from bayes_sd.formats.records import FORMAT_VERSION, require_known_format, write_atomically
from bayes_sd.version import __version__

if TYPE_CHECKING:
    import xarray as xr

_LIBRARIES = ("numpy", "scipy", "numba", "emcee", "pymc", "arviz")


def versions() -> dict[str, str]:
    return {"bayes-sd": __version__} | {name: metadata.version(name) for name in _LIBRARIES}


def write_draws(path: Path, tree: "xr.DataTree", model: str) -> None:
    """`model` is its TOML text."""
    about = {"format_version": FORMAT_VERSION, "model": model, "versions": json.dumps(versions())}
    tree.children["posterior"].attrs |= about
    buffer = io.BytesIO()
    tree.to_netcdf(buffer, engine="h5netcdf")
    data = buffer.getvalue()
    write_atomically(path, data + _checksum(data))


def read_draws(path: Path) -> "xr.DataTree":
    import xarray as xr

    try:
        with xr.open_datatree(_verified(path), engine="h5netcdf") as opened:
            tree = opened.load()
        version = tree.children["posterior"].attrs["format_version"]
    except (OSError, ValueError, KeyError):
        raise _damaged(path) from None
    require_known_format(path, version)
    return tree


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def _verified(path: Path) -> io.BytesIO:
    """The HDF5 file alone. Older ones have no checksum."""
    data = path.read_bytes()
    # The superblock holds the file's length, at a place that depends on its version.
    place = 40 if data[8:9] == b"\0" else 28
    length = int.from_bytes(data[place : place + 8], "little")
    whole, rest = data[:length], data[length:]
    if rest and rest != _checksum(whole):
        raise ValueError("The checksum differs.")
    return io.BytesIO(whole)


def read_sample(path: Path) -> tuple[Record, str]:
    """The posterior's variables with `mean_residual`, and the diagnostics as JSON."""
    try:
        with h5py.File(_verified(path), "r") as file:
            posterior = file["posterior"]
            require_known_format(path, posterior.attrs["format_version"].item())
            variables = {name: array[()] for name, array in posterior.items() if array.ndim > 1}
            means = file["sample_stats/mean_residual"]  # The shipped files pack them as integers.
            variables["mean_residual"] = means[()] * means.attrs.get("scale_factor", 1.0)
            return variables, posterior.attrs["diagnostics"]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError):
        raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged. Delete it and run the same sampler again: its chains are kept."
    )
