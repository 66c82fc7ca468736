"""Array types. Docstrings give the shapes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Booleans = NDArray[np.bool_]
Record = dict[str, np.ndarray]
"""Named arrays: the form in which results are cached."""
