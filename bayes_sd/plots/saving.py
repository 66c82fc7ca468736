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


def png_and_pdf(figure: Figure) -> tuple[bytes, bytes]:
    png = render(figure, "png")
    figure.set_layout_engine("none")  # It is laid out now, which is most of the work.
    return png, render(figure, "pdf")
