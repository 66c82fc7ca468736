"""Text files, the numbers in them, and errors that say where they arose."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import chardet
import numpy as np

from bayes_sd.errors import InputError

MAX_FILE_BYTES = 2_000_000
# The other Windows code pages agree with cp1252 on ASCII, dashes and ±: on all but notes.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_WORKBOOK = re.compile(r"(.*?\.xls[xm])(?:#(.+))?", re.IGNORECASE)
_DASHES = str.maketrans("−–‐⁄", "---/")
_SUBSCRIPT = re.compile("(?<=[0-9+⁺⁻-])(?=[₀-₉])")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([ed][+-]?\d+)?", re.ASCII | re.IGNORECASE)


class _LocatedError(InputError):
    """An error whose message already starts with its file."""


def workbook_and_sheet(path: Path) -> tuple[Path, str | None] | None:
    """The parts of `levels.xlsx` or `levels.xlsx#Sheet2`, or None for a text file."""
    match = _WORKBOOK.fullmatch(path.name)
    return (path.with_name(match[1]), match[2]) if match else None


def line_name(path: Path, line: int) -> str:
    return f"{'row' if workbook_and_sheet(path) else 'line'} {line}"


def place(path: Path, line: int | None = None) -> str:
    return f"{path}, {line_name(path, line)}" if line else str(path)


def error_at(path: Path, line: int | None, message: str) -> InputError:
    return _LocatedError(f"{place(path, line)}: {message}")


@contextmanager
def located(path: Path, line: int | None = None) -> Iterator[None]:
    """Put the file and line before the message of an `InputError` that lacks them."""
    try:
        yield
    except _LocatedError:
        raise
    except InputError as error:
        raise error_at(path, line, str(error)) from None


def plain_text(text: str) -> str:
    """Without typographic forms. 0₁⁺ becomes 0_1+, so that it is not taken for the number 01."""
    return unicodedata.normalize("NFKC", _SUBSCRIPT.sub("_", text)).translate(_DASHES)


def read_lines(
    path: Path, *, verbatim: re.Pattern[str] | None = None, max_bytes: int = MAX_FILE_BYTES
) -> list[str]:
    """The lines, with typographic forms made plain. After a final line end comes an empty one.

    What `verbatim` matches stays as it is. That pattern must be one capturing group.
    """
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise error_at(path, None, f"{error.strerror}. Check the path.") from None
    if len(data) > max_bytes:
        raise error_at(
            path,
            None,
            f"The file is over the limit of {max_bytes / 1e6:g} MB. Check the path.",
        )
    found = chardet.detect(data, max_bytes=max_bytes, include_encodings=_ENCODINGS)
    if not found["encoding"]:
        raise error_at(
            path,
            None,
            "This is not plain text. Save it as UTF-8 text or CSV. Levels and strengths may also "
            "be in a workbook whose name ends in .xlsx.",
        )
    decoded = data.decode(found["encoding"], errors="replace")
    parts = verbatim.split(decoded) if verbatim else [decoded]
    parts[::2] = map(plain_text, parts[::2])
    text = "".join(parts)
    if not text.strip():
        raise error_at(path, None, "The file is empty. Save or copy it again.")
    return re.split(r"\r\n|\r|\n", text)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    try:
        path.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    except OSError as error:
        raise error_at(path, None, f"Cannot write the file: {error.strerror}.") from None


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def quote(text: str) -> str:
    """Text from a file, short and printable enough for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def parse_number(text: str, what: str) -> float:
    """A finite number, whose exponent may be Fortran's D."""
    value = float(text.lower().replace("d", "e")) if is_number(text) else math.nan
    if not math.isfinite(value):
        found = quote(text) if text else "empty"
        raise InputError(f"{what} is {found}. Write a finite number, like -1.25.")
    return value


def parse_integer(text: str, what: str) -> int:
    value = parse_number(text, what) if is_number(text) else math.nan
    if not value.is_integer() or abs(value) > 1e9:
        raise InputError(f"{what} is {quote(text) if text else 'empty'}. Write a whole number.")
    return int(value)


def format_number(value: float, decimals: int) -> str:
    """With at least this many decimals, and all that it takes to read back the same float."""
    return np.format_float_positional(value, min_digits=decimals)


class Record(NamedTuple):
    """The words of a line that holds data."""

    line: int
    words: list[str]

    def first(self, count: int, layout: str) -> list[str]:
        if len(self.words) < count:
            raise InputError(
                f"Expected `{layout}`, but found {quote(' '.join(self.words))}. "
                "Complete the line or, if the file is cut off, copy it again."
            )
        return self.words[:count]

    def integers(self, layout: str) -> list[int]:
        labels = layout.split()
        return list(map(parse_integer, self.first(len(labels), layout), labels))


def fortran_records(lines: list[str]) -> list[Record]:
    """The lines that hold more than a comment, split as a Fortran program would."""
    records = []
    for number, line in enumerate(lines, 1):
        data = re.split("[!#]", line, maxsplit=1)[0].strip()
        # Where blanks separate the words, a comma inside one is a decimal comma, to be refused.
        words = re.split(r",?\s+" if re.search(r"\s", data) else ",", data.rstrip(","))
        if data:
            records.append(Record(number, words))
    return records
