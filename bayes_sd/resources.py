"""Where the files that ship with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries the checkout's top-level data folders inside the package.
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

MODELS = _ROOT / "models"
REFERENCE_RUN = _ROOT / "chains" / "reference"
"""The posterior that predictions use by default, of the model `sd`."""
PF_RUN = _ROOT / "chains" / "reference_pf"
"""That of `pf`, which takes its place for nuclei of the pf shell."""
USDB_RUN = _ROOT / "chains" / "reference_usdb"
"""That of `usdb`. It has seen no strengths, so its calibrations are those that others borrow."""
