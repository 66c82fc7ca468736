"""The keys of a model file, and the interaction that they name."""

import os
import re
import tomllib
from pathlib import Path

from bayes_sd.errors import InputError
from bayes_sd.formats.interactions import parse_mass_scaling, read_interaction
from bayes_sd.formats.model_schema import InteractionSection, ModelFile, validate
from bayes_sd.formats.spaces import read_space
from bayes_sd.formats.text import located, plain_text, read_lines
from bayes_sd.shellmodel.interaction import Interaction
from bayes_sd.shellmodel.space import SPACES

_STRING = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_FILE_NAME = re.compile(
    rf"(\b(?:file|space|centre|covariance|run)[ \t]*=[ \t]*{_STRING}"
    rf"|\b(?:interactions|file)[ \t]*=[ \t]*\[(?:[ \t\r\n,]*{_STRING})*)"
)


def read_settings(path: Path) -> ModelFile:
    with located(path):
        try:
            return validate(tomllib.loads("\n".join(read_lines(path, verbatim=_FILE_NAME))))
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"{error}. In TOML, text needs straight quotes, paths use /, and decimals use a "
                "point."
            ) from None


def read_start(path: Path, given: InteractionSection) -> Interaction:
    """The interaction of the model file at `path`, without its truncation."""
    space = given.space and read_space(
        given.space if given.space.lower() in SPACES else beside(path, given.space)
    )
    scaling = parse_mass_scaling(given.mass_scaling) if given.mass_scaling else None
    files = [given.file] if isinstance(given.file, str) else given.file
    return read_interaction(
        [beside(path, name) for name in files], space=space or None, scaling=scaling
    )


def beside(model: Path, name: str) -> Path:
    """The file as it is named or, if an editor made its hyphen a dash, by the plain name."""
    typed, plain = model.parent / name, model.parent / plain_text(name)
    # Unlike Path.exists, this leaves an unreadable folder for the reader to report.
    return plain if os.path.exists(plain) and not os.path.exists(typed) else typed
