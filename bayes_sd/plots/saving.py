"""Figures as the bytes of a file."""

import io

from matplotlib.figure import Figure

from bayes_sd.errors import InputError

FORMATS = ("png", "pdf", "svg")


def image_format(suffix: str) -> str:
    if (kind := suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"The name of a figure must end in .png, .pdf or .svg, not '{suffix}'.")
    return kind


def render(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind)
    return buffer.getvalue()
