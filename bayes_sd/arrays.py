"""Array types, whose shapes the docstrings give, and arithmetic on runs of indices."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Booleans = NDArray[np.bool_]
Record = dict[str, np.ndarray]
"""Named arrays: the form in which results are cached."""


def ranges(starts: Integers, counts: Integers) -> tuple[Integers, Integers]:
    """Each range(start, start + count) in turn: which range an element is from, and the element."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(counts) + counts)[owner]


def starts_of(counts: Integers | Booleans) -> Integers:
    """Where each of these consecutive runs starts, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
